# The named data sets. entry.py says what each key means, and docs/catalogue.md gives the reasons.

flapping-wing:
  credit: >-
    Bayiz and Cheng, J. R. Soc. Interface 2021, doi:10.1098/rsif.2021.0222
    (data: doi:10.5061/dryad.zgmsbccbs)
  source: &wing Hadar933/AdaptiveSpectrumLayer/fe3773ecac83fcd79ad4717d8527bf9729458312/ML/Data
  reader: wing
  rate_hz: 25
  files:
    kinematics_prssm.pt: 59ebbee09f48f204b9122fadda8d2ecd3e2746d6
    forces_prssm.pt: 83e7cf240a637583180c5d6b3907e42f39bcfbe9

flapping-wing-5khz:
  credit: Sharvit, Karl and Beatus, ICLR 2025
  source: *wing
  reader: wing
  rate_hz: 5000
  files:
    kinematics_clean.pt: 3ab6f0e96bbf83300da11fc3430617260545f559
    forces_clean.pt: a32cd0aeaccb75eb5895cd34f5649933ad41bcd3

osu-airfoils:
  credit: >-
    Hoffmann, Reuss Ramsay and Gregorek, Ohio State University, for NREL
    (NACA 4415: NREL/TP-442-7815)
  source: luizpancini/DSmodel/f1b38ddde9e02f68cb5bb7103e620dbd9c9ccc93/OSU Data
  reader: osu
  suggested: {history: 48, horizons: [16], tasks: [forward]}
  files:
    n4415.zip: ba887900fd7919cf3cbdc906763fbcd36836017c
    s801.zip: ecb42e380ab81554629c534c6cccac1eae57ca53
    s809.zip: a4234b3cdf0374d4fafd67f36210515424aa1f9a

silverbox:
  credit: the Silverbox benchmark of nonlinearbenchmark.org
  source: biaslab/nsi-silverbox/728f07e4539d4f7da76a4778b52a756260b488ac/data/Silverbox
  reader: benchmark
  rate_hz: 610.35
  signals: [V1, V2]
  ranges:
    train: {train: [40650, 96000]}
    validation: {validation: [96000, 105712]}
    test:
      multisine: [105712, 127400]
      arrow: [100, 40575]
      arrow-no-extrapolation: [100, 32100]
  free_run_start: 50
  suggested: {history: 192, horizons: [1], tasks: [forward+future, forward+future+feedback]}
  files:
    SNLS80mV.mat: 1fbb5fd21c3a290855bdb83d7c4100ba39c6d75e

wiener-hammerstein:
  credit: the Wiener-Hammerstein benchmark of nonlinearbenchmark.org
  source: daniel-om-weber/tsfast/76f0f8287ce66cbe4107b27b98bd9bb68aedae90/test_data/WienerHammerstein
  reader: benchmark
  rate_hz: 51200
  signals: [u, y]
  ranges:
    train: {train: [5200, 90200]}
    validation: {validation: [90200, 105200]}
    test: {test: [105200, 184000]}
  free_run_start: 50
  suggested: {history: 96, horizons: [1], tasks: [forward+future, forward+future+feedback]}
  files:
    WienerHammerstein_train.hdf5: fbafe979febbe80fdcd923d4dcf9688c13fd6030
    WienerHammerstein_valid.hdf5: cf653d1e25532be6f7c9abe6d80d02123d9be1a8
    WienerHammerstein_test.hdf5: a42f065cb6b3b754784ee2131fba1e63bd2fa394
  paths:
    WienerHammerstein_train.hdf5: train/WienerHammerstein_train.hdf5
    WienerHammerstein_valid.hdf5: valid/WienerHammerstein_valid.hdf5
    WienerHammerstein_test.hdf5: test/WienerHammerstein_test.hdf5

double-pendulum:
  credit: Wiebe et al. 2024, doi:10.1109/MRA.2023.3341257 (BSD 3-Clause)
  source: dfki-ric-underactuated-lab/double_pendulum
  reader: tables
  description:
    time: time
    rate_hz: 500
    kinematics: [pos_meas1, pos_meas2, vel_meas1, vel_meas2]
    loads: [tau_meas1, tau_meas2]
    units:
      {pos_meas1: rad, pos_meas2: rad, vel_meas1: rad/s, vel_meas2: rad/s, tau_meas1: N·m, tau_meas2: N·m}
    keep_together: [[20230629-154220, 20230629-154548]] # they follow one desired trajectory
  suggested: {history: 64, horizons: [16], tasks: [forward+future]}
  files:
    20230629-143339.csv: c73c4827a94dc572746ac6ea1c49add0e24ee4a8
    20230629-143524.csv: 0303ff2b081ab0c407e7464afcad29579d884a4e
    20230629-143601.csv: 7155457ed3674907cea7c1ccd8ee84090f275e0f
    20230629-143704.csv: c14ca60ef24ee53ebd0f898a2cd1f0afa63b4f75
    20230629-143747.csv: 9c0a4dff718855f30f40c5009065382e0593cd1a
    20230629-143906.csv: 55ec2fcd726f55b1ef1139742610c8a78655bc39
    20230629-144003.csv: f9bd41255ca1ad61961d2a888693194f58469897
    20230629-144115.csv: ff6c10e76fa450128ff9252288c135301f16a339
    20230629-154220.csv: 0aaa423d5f7a53db6c9bfedfe37ee34bb88be2d1
    20230629-154548.csv: eea95ba9f018f0c7e240db85d4ab754d703023a2
  paths: # the repository has moved these files, so each has a commit of its own
    20230629-143339.csv: d7d3cc80e1fe1414e48e5e72a396ea49157366f4/data/experiment_records/design_C.1/20230629/sysid/20230629-143339/trajectory.csv
    20230629-143524.csv: 2b055e76caac222322a30384ce61024e0743d0ca/data/experiment_records/design_C.1/sys_id/20230629/20230629-143524/trajectory.csv
    20230629-143601.csv: d7d3cc80e1fe1414e48e5e72a396ea49157366f4/data/experiment_records/design_C.1/20230629/sysid/20230629-143601/trajectory.csv
    20230629-143704.csv: 2ff9b9b834fb009ac1a2386e87643d5694ec5245/data/experiment_records/design_C.1/20230629/sysid/20230629-143704/trajectory.csv
    20230629-143747.csv: 951376611d7c6af7ba61629cd7e8cb5812b63cfb/data/experiment_records/design_C.1/sys_id/20230629/20230629-143747/trajectory.csv
    20230629-143906.csv: 2b055e76caac222322a30384ce61024e0743d0ca/data/experiment_records/design_C.1/sys_id/20230629/20230629-143906/trajectory.csv
    20230629-144003.csv: 252bfbec3f8e9ce2128055bc2daa5ed8b067be5d/data/experiment_records/design_C.1/20230629/sysid/20230629-144003/trajectory.csv
    20230629-144115.csv: d7d3cc80e1fe1414e48e5e72a396ea49157366f4/data/experiment_records/design_C.1/20230629/sysid/20230629-144115/trajectory.csv
    20230629-154220.csv: 252bfbec3f8e9ce2128055bc2daa5ed8b067be5d/data/experiment_records/design_C.1/20230629/sysid/20230629-154220/trajectory.csv
    20230629-154548.csv: 2b055e76caac222322a30384ce61024e0743d0ca/data/experiment_records/design_C.1/sys_id/20230629/20230629-154548/trajectory.csv

pneumatic-friction:
  credit: Eva Zillen, Heike Vallery and Gerwin Smit, TU Delft (CC0)
  source: EvaZillen/3D-printed-pneumatic-actuator/6e0bcb46/results_pneumatic-actuator/data/friction
  reader: tables
  description:
    columns: [time, volts_1, volts_2, volts_3, position, pressure, force]
    time: time
    time_unit: ms
    rate_hz: 100
    kinematics: [position, pressure]
    loads: [force]
    units: {position: mm, pressure: bar, force: N}
  tags: (?P<seal>.+)_(?P<pressure>\d)bar
  suggested: {history: 64, horizons: [16], tasks: [forward]}
  files:
    Circle_1bar.csv: 814676793af30586e4279b452b1164e80a1a03d5
    Circle_2bar.csv: 4037760ed134a7227b9e0d43e86750c86a60771c
    Circle_3bar.csv: 04f644b8442dcf38f0465d91a7b7ce5f2e20b746
    Circle_4bar.csv: df21f46c13a0128ba4e839372bb7e40c6394ed2e
    Circle_5bar.csv: 68fc39a481f10f310b2de5d6b42b1d660e73346c
    Circle_6bar.csv: dc2e72b449c4a4d08fda0f2c409e570f43a9e883
    Circle_7bar.csv: c16f195af119352cbfa881b8052ffe890be10b2d
    KDN_1bar.csv: 2d48cc9558517ae6c6bdb41bd6622a8de7f6a11d
    KDN_3bar.csv: f32ebfe2d8db0826eb83bc7eb9997978833df653
    KDN_5bar.csv: c207c9c4da7b7de9688334914594f85a2f0c769d
    KDN_7bar.csv: f4f6d7a4b37d49af98b4464533834e64389de2d8
    Kidney_1bar.csv: d283910ef3a1e0a3c5856921c37079a5b58e59fb
    Kidney_2bar.csv: cc9daa363b6ea8acc99046175325b361d0a93c7b
    Kidney_2bar_tweederun.csv: d2ca0c318312734c2546b602c5f6247cfedd7810
    Kidney_3bar.csv: 578061ad72ce3748b1e13b5dd6c80ee29cd6a1cf
    Kidney_4bar.csv: 41f601af59377b918de4fad3eed6a9ecc2dbc9e8
    Kidney_lc_1bar.csv: f57509e3d697f0dd0089d45df53ee0e6700ee20d
    Kidney_lc_2bar.csv: 87399f55171c1b12390bb517db3f8142818bab7a
    Kidney_lc_3bar.csv: 4154fe1c844dc1a88c066a69677aa154048fc0ec
    Kidney_lc_4bar.csv: 49ab00811dea0ec05610b5fd054ba6922ae284b5
    Kidney_lc_5bar.csv: 0c802fdfdbdbdb632c0d61f03a4db6bb71a41f98
    Kidney_lc_6bar.csv: d50b7b26405eb9c8380d143f56c2ddec8c5fec3f
    Kidney_lc_7bar.csv: bfb2278dc31a46462346caf9d4fd263ab35c918d
    NAP310_1bar.csv: 6c84d335cd1b1976df2c65b5715d19ded77a3f94
    NAP310_3bar.csv: 372c35023e538eddce553977c836fc0a08f414e9
    NAP310_5bar.csv: 82d738ebd69d58b3237952ced74f4c1623b9bcd4
    NAP310_7bar.csv: 33ca9577b153d9f2471c08b861c09811ae67703a
    NAPN_1bar.csv: 9565c73b32548b9be1117d09495528d447dc08da
    NAPN_3bar.csv: e5ce98d696c07e7ae17ebf50df01f532951472f9
    NAPN_5bar.csv: e4cd199ea045f47e842dd478c12f75eb65f8e9e2
    NAPN_7bar.csv: b6178d529b8aa6bb13245b6c7126a0e2772939d3
    O-ring257_1bar.csv: 8ebb5fbe1c5d44489e70d57eba77c5f89f32067e
    O-ring257_3bar.csv: c420877232b7a5346a601c69a80585dc5b06dd58
    O-ring257_5bar.csv: e7b1b5e00826e67b888d58b940974915eddf90d6
    O-ring257_7bar.csv: 7f4a75a8156b8b77b32d4df2096c4175227f53af
    O-ring_1bar.csv: 814676793af30586e4279b452b1164e80a1a03d5
    O-ring_3bar.csv: 04f644b8442dcf38f0465d91a7b7ce5f2e20b746
    O-ring_5bar.csv: 68fc39a481f10f310b2de5d6b42b1d660e73346c
    O-ring_7bar.csv: c16f195af119352cbfa881b8052ffe890be10b2d
    PK_1bar.csv: 533f690587d48f58e3de97cbc75ee49128b4741c
    PK_3bar.csv: 56242e3f7a5d2309870e49b33185afff081a4a23
    PK_5bar.csv: 4345d9611f74b8ad9bfc66676b3e04c1842cf14c
    PK_7bar.csv: c39bc88a35978e9fbc533c484bf3454e0c2275b5
    Stadium_1bar.csv: 287a6603aa052f50337186119fb98a4114a65d9f
    Stadium_2bar.csv: ce1bdcabf62e331635e69ad51c84c362197de38b
    Stadium_3bar.csv: 6ef67eb140ebb1598b8898891cd3c2416caa2887
    Stadium_lc_1bar.csv: ef4a586b4a5e8bdf112a95dc6f25ad7ad1b74b0e
    Stadium_lc_2bar.csv: d3ec9dcf93cb7b02abccf8515e6165bd77103a0d
    Stadium_lc_3bar.csv: 8191a76c0b5b779209b8c60709514a9677a835b0
    Stadium_lc_4bar.csv: 0f74d864feefd18ae6968609d2c69158a460c870
    Stadium_lc_5bar.csv: 3ca8808cb653b042cfc669726dd39207795ba6f0
    X-ring257_1bar.csv: f492209830139eb1f798f8fadbc92e7723273d04
    X-ring257_3bar.csv: 20b1c431fc1f9dcc98f32e287b481bf5eb9e413c
    X-ring257_5bar.csv: 07c35e7549264a9b2aa7796c87c5fb5d42ff653f
    X-ring257_7bar.csv: defae0b164d76d5e781d257f42700108e8a4f639
