# freqseg train kvasir-seg cvc-clinicdb polypgen --recipe freqmamba-polyp-gpu --out freqmamba-polyp
network: freqmamba
preset: compact
settings: {widths: [32, 64, 128, 192], shape_losses: false}
preprocessing: {size: 192, crop_to_field: true}
epochs: 150
batch_size: 48
learning_rate: 3.0e-3
weight_decay: 0.08
gradient_clip: 1.0
warmup: 0.06
averaging: 0.997
sampling:
  weights: {Kvasir-SEG: 3, CVC-ClinicDB: 1.4, PolypGen: 0.5}
  group_balance: 0.7
  negative_fraction: 0.07
  epoch_size: 9600
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 180
  zoom: [0.7, 1.5]
  stretch: 0.4
  shift: 0.12
  warp: 0.025
  crops: 0.08
  brightness: 0.3
  contrast: 0.25
  saturation: 0.3
  gamma: 0.2
  tint: 0.08
  colour_transfer: 0.3
  blank: 0.01
card:
  title: Polyps in colonoscopy, with FreqMamba-Net
  intended_use: >-
    For studying FreqMamba-Net and as a second opinion. For review, fbnet-polyp is more accurate.
  limits: >-
    Trained from random weights on public polyp frames, not on the paper's private images of
    inflamed bowel. It misses small and flat polyps, and marks folds in some frames that have none.
