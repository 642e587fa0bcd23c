# freqseg train isic2017 --recipe fbnet-skin-gpu --out fbnet-skin
network: fbnet
preset: compact
preprocessing: {size: 224, crop_to_field: true}
distillation: {teachers: [fbnet-multitask], weight: 0.4}
epochs: 40
batch_size: 32
learning_rate: 2.0e-3
encoder_rate: 0.5
weight_decay: 0.05
stochastic_depth: 0.2
warmup: 0.06
averaging: 0.995
sampling: {epoch_size: 3200}
augmentation:
  horizontal_flip: true
  vertical_flip: true
  rotation: 180
  zoom: [0.7, 1.4]
  stretch: 0.3
  shift: 0.1
  warp: 0.02
  crops: 0.06
  border: reflection
  brightness: 0.25
  contrast: 0.3
  saturation: 0.3
  gamma: 0.2
  tint: 0.1
  annotations: 0.05
  blank: 0.01
card:
  title: Skin lesions in dermoscopy
  intended_use: Outlines the lesion in a dermoscopy image, for a person to review.
  limits: >-
    Trained on small copies of images of mostly light skin. Faint lesions and those that fill the
    frame are often outlined too tightly. It says nothing about malignancy, and has not been tested
    on ordinary photographs.
