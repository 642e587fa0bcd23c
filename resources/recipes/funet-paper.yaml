# The protocol of the FUNet paper, section 4, which names no augmentation.
# For another of its nine variants, copy this file and change the preset.
network: funet
preset: paper
preprocessing: {size: 512}
epochs: 200
patience: 20
batch_size: 4
optimizer: adam
learning_rate: 1.0e-3
weight_decay: 0
schedule: constant
warmup: 0
averaging: 0
