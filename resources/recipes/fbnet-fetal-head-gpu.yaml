# freqseg train hc18 --recipe fbnet-fetal-head-gpu --out fbnet-fetal-head
network: fbnet
preset: compact
preprocessing: {size: 352, crop_to_field: true, inpaint_overlays: true}
epochs: 60
batch_size: 24
learning_rate: 2.0e-3
encoder_rate: 0.5
weight_decay: 0.05
stochastic_depth: 0.1
warmup: 0.06
averaging: 0.995
sampling: {epoch_size: 2400}
augmentation:
  horizontal_flip: true
  rotation: 25
  zoom: [0.7, 1.35]
  stretch: 0.35
  shift: 0.08
  crops: 0.05
  brightness: 0.3
  contrast: 0.25
  gamma: 0.3
  tint: 0.05
  blur: [0.1, 1.0]
  noise: 0.04
  doppler: 0.2
  annotations: 0.25
  blank: 0.01
card:
  title: Fetal head in ultrasound
  intended_use: >-
    Outlines the fetal skull in the standard plane for head circumference, for a person to review.
  limits: >-
    Trained on normal pregnancies from one hospital. It does not check that the plane is the right
    one, and it is least exact on the small heads of the first trimester.
