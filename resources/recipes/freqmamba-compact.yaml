# The laptop-sized FreqMamba-Net on any data. It has no pretrained encoder, so it needs more
# epochs than the other networks.
network: freqmamba
preset: compact
# As in the paper, the shape losses come in from a fifth to two fifths of the way through.
settings: {shape_ramp: [12, 24]}
preprocessing: {size: 192}
epochs: 60
learning_rate: 2.0e-3
weight_decay: 0.01
gradient_clip: 1.0
augmentation:
  horizontal_flip: true
  rotation: 20
  zoom: [0.8, 1.3]
  stretch: 0.2
  shift: 0.1
  brightness: 0.2
  contrast: 0.2
  saturation: 0.2
