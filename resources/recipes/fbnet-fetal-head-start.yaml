# freqseg train hc18 --recipe fbnet-fetal-head-start --out fbnet-fetal-head-start
network: fbnet
preset: compact
preprocessing: {size: 256}
epochs: 20
first_size: 160
learning_rate: 2.0e-3
encoder_rate: 0.5
frozen: [encoder.body.conv_stem, encoder.body.bn1, encoder.body.blocks.0, encoder.body.blocks.1]
weight_decay: 0.05
weight_decay_scope: all
augmentation:
  horizontal_flip: true
  rotation: 20
  zoom: [0.8, 1.2]
  stretch: 0.2
  shift: 0.08
  crops: 0.06
  brightness: 0.3
  contrast: 0.2
  gamma: 0.3
card:
  title: Fetal head in ultrasound
  intended_use: >-
    Outlines the fetal skull in the standard plane for head circumference, for a person to review.
  limits: >-
    Trained on normal pregnancies from one hospital. It does not check that the plane is the right
    one, and it is least exact on the small heads of the first trimester.
