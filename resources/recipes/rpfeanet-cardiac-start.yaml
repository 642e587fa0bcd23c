# freqseg train camus --recipe rpfeanet-cardiac-start --out rpfeanet-cardiac-start
network: rpfeanet
preset: compact
preprocessing: {size: 224}
outputs: {exclusive: false}
epochs: 16
batch_size: 4
learning_rate: 2.0e-3
encoder_rate: 0.5
frozen: [encoder.adapters.0., encoder.adapters.1., encoder.adapters.2., encoder.adapters.3.]
weight_decay: 0.01
weight_decay_scope: all
gradient_clip: 1.0
augmentation:
  rotation: 12
  zoom: [0.85, 1.2]
  stretch: 0.15
  shift: 0.05
  brightness: 0.25
  contrast: 0.2
  gamma: 0.25
card:
  title: Left heart in echocardiography
  intended_use: >-
    Outlines the left ventricle, its myocardium and the left atrium in apical two- and four-chamber
    views, for a person to review.
  limits: >-
    Trained on end-diastolic and end-systolic frames from one hospital, with the apex at the top.
    It marks a heart in any other view too, and the myocardium is its least exact class.
