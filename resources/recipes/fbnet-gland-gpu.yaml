# freqseg train glas --recipe fbnet-gland-gpu --out fbnet-gland
network: fbnet
preset: compact
# A typical GlaS image is 775 x 522 pixels of 0.62 micrometres.
preprocessing: {size: 352, microns_per_pixel: 1.12}
outputs: {boundary: true}
epochs: 50
batch_size: 16
learning_rate: 2.0e-3
encoder_rate: 0.5
weight_decay: 0.05
stochastic_depth: 0.2
warmup: 0.06
averaging: 0.995
sampling: {epoch_size: 1600}
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 180
  zoom: [0.65, 1.6]
  stretch: 0.5
  shift: 0.2
  warp: 0.025
  border: reflection
  brightness: 0.2
  contrast: 0.35
  saturation: 0.5
  gamma: 0.25
  tint: 0.1
  shuffle_channels: 0.35
  grey: 0.1
  blur: [0.1, 0.9]
  glass: 0.06
  blank: 0.03
card:
  title: Glands in colon histology
  intended_use: >-
    Outlines glands in stained colon tissue, in fields about half a millimetre wide, and separates
    those that touch, for a person to review.
  limits: >-
    Trained on H&E images from a few patients of one hospital. It may split or merge malignant
    glands, and other stains and magnifications are less reliable.
