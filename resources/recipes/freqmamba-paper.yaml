# The protocol of the FreqMamba-Net paper. Its patience is longer than its run, as stated there.
network: freqmamba
preset: paper
preprocessing: {size: 352}
epochs: 100
patience: 150
batch_size: 4
learning_rate: 1.0e-4
weight_decay: 1.0e-4
schedule: cosine
warmup: 0.05
gradient_clip: 1.0
averaging: 0
seed: 42
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 15
  zoom: [0.9, 1.1]
  brightness: 0.2
  contrast: 0.2
  gamma: 0.2
  blur: [0.1, 1.5]
