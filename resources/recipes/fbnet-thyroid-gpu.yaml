# freqseg train ddti --recipe fbnet-thyroid-gpu --out fbnet-thyroid
network: fbnet
preset: compact
preprocessing: {size: 256, crop_to_field: true, inpaint_overlays: true}
distillation: {teachers: [fbnet-multitask]}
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
  rotation: 20
  zoom: [0.7, 1.45]
  stretch: 0.4
  shift: 0.12
  warp: 0.025
  crops: 0.08
  brightness: 0.3
  contrast: 0.3
  gamma: 0.3
  tint: 0.05
  blur: [0.1, 0.9]
  noise: 0.03
  doppler: 0.15
  annotations: 0.25
  blank: 0.01
card:
  title: Thyroid nodules in ultrasound
  intended_use: Outlines a nodule in a B-mode image of the thyroid, for a person to review.
  limits: >-
    Trained on a few hundred images from one source, each with a nodule. It often misjudges nodules
    that are as bright as the gland, and may mark vessels. It says nothing about malignancy.
