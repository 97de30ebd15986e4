# Published free-run RMSEs on the catalogue's benchmarks, as the citation tables them.
citation: Champneys et al., arXiv:2405.10779
benchmarks:
  silverbox:
    unit: mV
    per_data_unit: 1000  # the data is in V
    episodes: [multisine, arrow, arrow-no-extrapolation]
    scores:
      Linear ARX: [6.95, 14.2, 6.59]
      GRU: [1.49, 2.80, 0.947]
      LSTM: [1.50, 2.68, 0.960]
      Best earlier result: [0.36, 0.26, 0.32]  # by different models
  wiener-hammerstein:
    unit: mV
    per_data_unit: 1000
    episodes: [test]
    scores:
      Linear ARX: [43.4]
      GRU: [3.97]
      LSTM: [4.45]
      Best earlier result: [0.241]
