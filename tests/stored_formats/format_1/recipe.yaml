network: funet
preset: tiny
settings: {widths: [8, 16]}
preprocessing: {size: 32}
pretrained: false
precision: 32-true
epochs: 2
batch_size: 4
learning_rate: 0.001
