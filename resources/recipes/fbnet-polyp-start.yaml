# freqseg train kvasir-seg cvc-clinicdb --recipe fbnet-polyp-start --out fbnet-polyp-start
network: fbnet
preset: compact
preprocessing: {size: 256}
epochs: 16
learning_rate: 1.5e-3
encoder_rate: 0.5
weight_decay: 0.05
weight_decay_scope: all
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 180
  zoom: [0.75, 1.4]
  stretch: 0.25
  shift: 0.1
  brightness: 0.25
  contrast: 0.25
  saturation: 0.3
  tint: 0.1
card:
  title: Polyps in colonoscopy
  intended_use: Outlines polyps in white-light colonoscopy frames, for a person to review.
  limits: >-
    Every training image shows a polyp, so it may mark folds in frames that have none. It can miss
    flat and very small polyps, and it has not been tested on narrow-band imaging.
