# freqseg train glas --recipe fbnet-gland-start --out fbnet-gland-start
network: fbnet
preset: compact
# A typical GlaS image is 775 x 522 pixels of 0.62 micrometres.
preprocessing: {size: 256, microns_per_pixel: 1.54}
epochs: 45
learning_rate: 2.0e-3
encoder_rate: 0.5
weight_decay: 0.05
weight_decay_scope: all
averaging: 0.97
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 180
  zoom: [0.7, 1.8]
  stretch: 0.4
  shift: 0.2
  border: reflection
  brightness: 0.2
  contrast: 0.35
  saturation: 0.5
  tint: 0.1
  shuffle_channels: 0.5
  grey: 0.15
card:
  title: Glands in colon histology
  intended_use: >-
    Outlines glands in stained colon tissue, in fields about half a millimetre wide, for a person
    to review.
  limits: >-
    Trained on H&E images from a few patients of one hospital. Touching glands come out as one
    object, and other stains and magnifications are less reliable.
