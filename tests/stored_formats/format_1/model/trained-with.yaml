network: funet
preset: tiny
settings:
  widths:
  - 8
  - 16
preprocessing:
  size: 32
pretrained: false
epochs: 30
batch_size: 4
learning_rate: 0.01
precision: 32-true
