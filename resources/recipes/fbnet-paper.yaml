# The protocol of the FBNet paper, section 4.1, which uses 512 px for GlaS.
# It names the kinds of augmentation but not their strength.
network: fbnet
preset: paper
preprocessing: {size: 384}
epochs: 200
batch_size: 8
optimizer: adam
learning_rate: 1.0e-4
weight_decay: 1.0e-4
schedule: constant
warmup: 0
averaging: 0
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 90
  brightness: 0.2
  contrast: 0.2
  saturation: 0.2
