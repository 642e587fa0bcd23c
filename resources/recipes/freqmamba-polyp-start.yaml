# freqseg train kvasir-seg cvc-clinicdb --recipe freqmamba-polyp-start --out freqmamba-polyp-start
network: freqmamba
preset: compact
settings: {shape_ramp: [56, 72]}
preprocessing: {size: 160}
epochs: 80
first_size: 128
learning_rate: 2.5e-3
weight_decay: 0.05
weight_decay_scope: all
gradient_clip: 1.0
averaging: 0.995
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 180
  zoom: [0.8, 1.35]
  stretch: 0.2
  shift: 0.1
  crops: 0.06
  brightness: 0.2
  contrast: 0.2
  saturation: 0.2
  tint: 0.05
card:
  title: Polyps in colonoscopy, with FreqMamba-Net
  intended_use: >-
    For studying FreqMamba-Net and as a second opinion. For review, fbnet-polyp is more accurate.
  limits: >-
    Trained from random weights on about a thousand frames, not on the paper's private images of
    inflamed bowel. It misses small and flat polyps, and marks folds in frames that have none.
