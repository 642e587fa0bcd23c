# freqseg train ddti --recipe rpfeanet-thyroid-start --out rpfeanet-thyroid-start
network: rpfeanet
preset: compact
preprocessing: {size: 224}
epochs: 18
batch_size: 4
learning_rate: 2.0e-3
encoder_rate: 0.5
frozen: [encoder.adapters.0., encoder.adapters.1., encoder.adapters.2., encoder.adapters.3.]
weight_decay: 0.01
weight_decay_scope: all
gradient_clip: 1.0
augmentation:
  horizontal_flip: true
  rotation: 15
  zoom: [0.75, 1.35]
  stretch: 0.25
  shift: 0.1
  crops: 0.06
  brightness: 0.25
  contrast: 0.25
  gamma: 0.25
card:
  title: Thyroid nodules in ultrasound
  intended_use: Outlines a nodule in a B-mode image of the thyroid, for a person to review.
  limits: >-
    Trained on a few hundred images from one source, each with a nodule. It often misjudges nodules
    that are as bright as the gland, and may mark vessels. It says nothing about malignancy.
