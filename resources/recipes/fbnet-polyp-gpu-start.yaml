# freqseg train kvasir-seg cvc-clinicdb polypgen --recipe fbnet-polyp-gpu-start --out fbnet-polyp-gpu-start
network: fbnet
preset: compact
preprocessing: {size: 352, crop_to_field: true}
epochs: 60
batch_size: 32
learning_rate: 2.0e-3
encoder_rate: 0.5
weight_decay: 0.05
stochastic_depth: 0.2
warmup: 0.06
averaging: 0.995
sampling:
  weights: {Kvasir-SEG: 2.5, CVC-ClinicDB: 1.4, PolypGen: 0.6}
  group_balance: 0.7
  negative_fraction: 0.1
  epoch_size: 4096
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 180
  zoom: [0.6, 1.5]
  stretch: 0.4
  shift: 0.15
  warp: 0.02
  crops: 0.1
  brightness: 0.35
  contrast: 0.3
  saturation: 0.45
  gamma: 0.3
  tint: 0.12
  colour_transfer: 0.4
  shuffle_channels: 0.08
  grey: 0.04
  blur: [0.1, 1.1]
  noise: 0.025
  annotations: 0.05
  blank: 0.01
card:
  title: Polyps in colonoscopy
  intended_use: Outlines polyps in colonoscopy frames, for a person to review.
  limits: >-
    It can miss flat, blurred and very small polyps, and it marks folds or debris in some frames
    that have none. It has not been tested on narrow-band imaging as such.
