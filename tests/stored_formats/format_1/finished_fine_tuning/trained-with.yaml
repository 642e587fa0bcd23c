network: funet
preset: tiny
settings:
  widths:
  - 8
  - 16
preprocessing:
  size: 32
pretrained: false
epochs: 2
minutes: 10000.0
batch_size: 4
precision: 32-true
