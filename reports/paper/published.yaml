# What the paper reports on the measured wing data. No other file holds a published figure.
citation: >-
  Haichuan Li, “Bounded Channel-Adaptive Spectral Learning for Forward-Consistent Inverse
  Flapping-Wing Aerodynamics”, arXiv:2609.38730v1

# A claim says that every model in `lower` has a lower error than every other one in `than` and a
# higher one than those in `behind`, or it names a check. `source` is where the errors come from, if
# not from the study itself. Absolute errors belong under `figures`: claims are shown on any data.
claims:
  benchmark:
    - claim: "H = 32: BCS-GRU lowest in MSE, MAE and P95"
      published: lowest of ten
      lower: [BCS-GRU]
      than: [GRU, Seq2Seq, Seq2Seq+ASL, TCN, TimesNet, iTransformer, PatchTST, DLinear, NLinear]
      metrics: [mse, mae, p95]
    - {claim: "H = 32: MSE below GRU’s", published: 10.59%, than: [GRU]}
    - {claim: "H = 32: MAE below GRU’s", published: 2.84%, than: [GRU], metrics: [mae]}
    - {claim: "H = 32: P95 below GRU’s", published: 6.48%, than: [GRU], metrics: [p95]}
    - {claim: "H = 32: MSE below TCN’s", published: about 42.5%, than: [TCN]}
    - {claim: "H = 32: MAE below TCN’s", published: about 26.5%, than: [TCN], metrics: [mae]}
    - {claim: "H = 32: P95 below TCN’s", published: about 22.5%, than: [TCN], metrics: [p95]}
    - {claim: "H = 32: beats GRU in some seeds, not all", published: 2 of 3 seeds, than: [GRU], test: some-seeds}
    - {claim: "H = 32: beats Seq2Seq+ASL in every seed", published: 3 of 3 seeds, than: [Seq2Seq+ASL], test: every-seed}
    - claim: "Added models: TCN lowest in MSE and P95"
      published: at every horizon
      lower: [TCN]
      than: &added [TCN, TimesNet, iTransformer, PatchTST, DLinear, NLinear]
      horizons: [1, 16, 32]
      metrics: [mse, p95]
    - claim: "Added models: TimesNet second in MSE"
      published: second of six
      lower: [TimesNet]
      behind: [TCN]
      than: [iTransformer, PatchTST, DLinear, NLinear]
      horizons: [1, 16, 32]
    - {claim: "Added models: TimesNet lowest in MAE", published: at H = 32, lower: [TimesNet], than: *added, metrics: [mae]}
    - claim: "Added models: linear and patch ones weakest"
      published: substantially
      lower: [TCN, TimesNet, iTransformer]
      than: [PatchTST, DLinear, NLinear]
      horizons: [1, 16, 32]
    - claim: "Added models: TCN best forward"
      published: at every horizon
      lower: [TCN]
      than: *added
      task: forward
      horizons: [1, 16, 32]
    - claim: "Forward, H = 1: GRU’s MSE below TCN’s"
      published: lower
      lower: [GRU]
      than: [TCN]
      task: forward
      horizons: [1]
  seeds:
    - {claim: "Seed 42, H = 1: MSE below GRU’s", published: 3.7%, than: [GRU], horizons: [1], seed: 42, test: episodes}
    - {claim: "Seed 42, H = 16: MSE below GRU’s", published: 7.3%, than: [GRU], horizons: [16], seed: 42, test: episodes}
    - {claim: "Seed 42, H = 32: MSE below GRU’s", published: "21.5%, P(gain) 98.13%", than: [GRU], seed: 42, test: episodes}
    - {claim: "Seed 42, H = 32: MAE below GRU’s", published: "5.1%, P(gain) 88.50%", than: [GRU], metrics: [mae], seed: 42, test: episodes}
    - {claim: "Seed 42, H = 32: P95 below GRU’s", published: 13.2%, than: [GRU], metrics: [p95], seed: 42, test: episodes}
    - {claim: "Seed 42, H = 16: GRU’s P95 is lower", published: slightly, lower: [GRU], than: [BCS-GRU], horizons: [16], metrics: [p95], seed: 42, test: episodes}
    - {claim: "Seed 42, H = 32: mean gain, median loss", published: wins 25 of 55, than: [GRU], seed: 42, test: concentrated}
    - {claim: "More seeds, H = 1: MSE below GRU’s", published: clearest gain, than: [GRU], horizons: [1]}
    - {claim: "More seeds, H = 16: MSE close to GRU’s", published: close, than: [GRU], horizons: [16], test: close}
    - {claim: "More seeds, H = 32: MSE close to GRU’s", published: nearly the same, than: [GRU], test: close}
  ablation:
    - claim: No variant matches BCS-GRU
      published: none of four
      than: [Unrestricted fusion, Unbounded residual, Multi-band, Two layers]
      horizons: [1]
    - {claim: Unrestricted fusion is worse than GRU, published: worse, lower: [GRU], than: [Unrestricted fusion], horizons: [1]}
    - {claim: The unbounded residual is close to GRU, published: near, lower: [Unbounded residual], than: [GRU], horizons: [1], test: close}
    - {claim: Two layers are worse than one, published: worse, than: [Two layers], horizons: [1]}
  consistency:
    - &force
      claim: "λF = 0.05: force MSE below the control’s"
      published: 6.12%
      source: surrogate
      lower: [λF = 0.05]
      than: [λF = 0]
      horizons: [1]
    - {<<: *force, claim: "λF = 0.05: force MAE below the control’s", published: 2.74%, metrics: [mae]}
    - {<<: *force, claim: "λF = 0.05: force P95 below the control’s", published: 5.10%, metrics: [p95]}
    - {<<: *force, claim: "λF = 0.05: force MSE lower in every seed", published: 3 of 3 seeds, test: every-seed}
    - {<<: *force, claim: "λF = 0.05: kinematic MSE below the control’s", published: slightly, source: kinematics}
    - {<<: *force, claim: "λF = 0.05: kinematic P95 above the control’s", published: 1.43% higher, source: kinematics, lower: [λF = 0], than: [λF = 0.05], metrics: [p95]}
    - {<<: *force, claim: "Control: kinematic MSE below the pretrained", published: lower, source: kinematics, lower: [λF = 0], than: [Pretrained]}
    - {<<: *force, claim: "Control: force MSE below the pretrained", published: slightly, lower: [λF = 0], than: [Pretrained]}
    - {claim: The oracle has the surrogate’s own error, published: close, check: oracle}
  diagnostics:
    - {claim: Base + correction is the output, published: within 1e-5, check: additive}
    - {claim: The correction lowers the base’s MSE, published: lower, check: helpful}
    - {claim: The correction points toward the target, published: throughout, check: aligned}
    - {claim: The correction’s share grows with the step, published: generally, check: growing}
    - {claim: "Last step: pitch gets the largest correction", published: largest, check: pitch}
  efficiency:  # on an AMD MI250X
    - {claim: "GPU, batch one: latency near GRU’s", published: 6.3% to 7.2% higher, check: latency}
    - {claim: "GPU, batch 512: throughput near GRU’s", published: 4.5% to 4.9% lower, check: throughput}
    - {claim: "GPU, batch 512: little memory", published: under 243 MiB, check: memory}

# Absolute figures. `source` is as above; `grid` and `bound` are read from the diagnostics.
figures:
  benchmark:
    - {figure: "BCS-GRU, inverse, H = 32: MSE", value: 0.072, spread: 0.011}
    - {figure: "BCS-GRU, inverse, H = 32: MAE", value: 0.184, spread: 0.009, metric: mae}
    - {figure: "BCS-GRU, inverse, H = 32: P95", value: 0.568, spread: 0.029, metric: p95}
    - &forward {figure: "GRU, forward, H = 1: MSE", value: 0.019, spread: 0.001, label: GRU, task: forward, horizon: 1}
    - {<<: *forward, figure: "GRU, forward, H = 1: MAE", value: 0.103, spread: 0.003, metric: mae}
    - {<<: *forward, figure: "TCN, forward, H = 1: MSE", value: 0.026, spread: 0.001, label: TCN}
  consistency:
    - {figure: "Oracle: MSE", value: 0.018, source: surrogate, label: Oracle, task: forward, horizon: 1}
    - {figure: "Oracle: MAE", value: 0.102, source: surrogate, label: Oracle, task: forward, horizon: 1, metric: mae}
  ablation:
    - {figure: "BCS-GRU, H = 1, seed 42: MSE", value: 0.060, horizon: 1, seed: 42}
    - {figure: "Two layers, H = 1, seed 42: MSE", value: 0.211, label: Two layers, horizon: 1, seed: 42}
  diagnostics:
    - {figure: "Step 32, pitch: scale", value: 0.86, grid: scale, channel: 2}
    - {figure: "Step 32, pitch: mean gate", value: 0.80, grid: gate, channel: 2}
    - {figure: "Step 32, pitch: mean absolute correction", value: 0.31, grid: correction, channel: 2}
    - {figure: "Step 32, stroke: mean absolute correction", value: 0.17, grid: correction, channel: 0}
    - {figure: "Step 32, deviation: mean absolute correction", value: 0.17, grid: correction, channel: 1}
    - {figure: Lowest gate, value: 0.007, bound: [gate_range, 0]}
    - {figure: Highest gate, value: 1.000, bound: [gate_range, 1]}
    - {figure: Lowest correction, value: -0.852, bound: [correction_range, 0]}
    - {figure: Highest correction, value: 0.856, bound: [correction_range, 1]}
