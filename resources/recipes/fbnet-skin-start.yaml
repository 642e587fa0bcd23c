# freqseg train isic2017 --recipe fbnet-skin-start --out fbnet-skin-start
network: fbnet
preset: compact
preprocessing: {size: 224}
epochs: 40
first_size: 160
learning_rate: 1.5e-3
encoder_rate: 0.5
frozen: [encoder.body.conv_stem, encoder.body.bn1, encoder.body.blocks.0, encoder.body.blocks.1]
weight_decay: 0.05
weight_decay_scope: all
averaging: 0.995
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 180
  zoom: [0.7, 1.4]
  stretch: 0.3
  shift: 0.1
  crops: 0.08
  border: reflection
  brightness: 0.25
  contrast: 0.3
  saturation: 0.3
  gamma: 0.2
  tint: 0.12
card:
  title: Skin lesions in dermoscopy
  intended_use: Outlines the lesion in a dermoscopy image, for a person to review.
  limits: >-
    Trained on small copies of images of mostly light skin. Faint lesions and those that fill the
    frame are often outlined too tightly. It says nothing about malignancy, and has not been tested
    on ordinary photographs.
