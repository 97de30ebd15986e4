# Every model finds its learning rate on this data, and trains until that stops helping.
split:
  folds: auto
train:
  schedule: auto
  max_steps: 12000
  batch_size: 64
  warmup: 0.01
  validations: 32
  validation_windows: 1024
finetune:
  steps: 3000
