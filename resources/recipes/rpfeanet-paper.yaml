# The protocol of the RPFeaNet paper, section 4.1. It names no schedule or weight decay, so the
# rate is constant and the decay is AdamW's usual one.
network: rpfeanet
preset: paper
preprocessing: {size: 256}
epochs: 70
batch_size: 12
learning_rate: 1.0e-4
weight_decay: 0.01
schedule: constant
warmup: 0
averaging: 0
augmentation:
  horizontal_flip: true
  vertical_flip: true
