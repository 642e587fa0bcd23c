# The laptop-sized RPFeaNet on any data. It downloads its two frozen encoders once, 755 MB.
network: rpfeanet
preset: compact
# Hiera's attention windows tile 224 px exactly; at 256 px most of them are padding.
preprocessing: {size: 224}
epochs: 10
batch_size: 4
learning_rate: 2.0e-3
encoder_rate: 0.5
weight_decay: 0.01
gradient_clip: 1.0
augmentation:
  horizontal_flip: true
  rotation: 15
  zoom: [0.85, 1.2]
  shift: 0.05
  brightness: 0.2
  contrast: 0.2
