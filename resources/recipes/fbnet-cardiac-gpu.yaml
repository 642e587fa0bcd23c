# freqseg train camus --recipe fbnet-cardiac-gpu --out fbnet-cardiac
extends: fbnet-thyroid-gpu
distillation: {weight: 0.3}
epochs: 40
stochastic_depth: 0.1
augmentation:
  horizontal_flip: false
  rotation: 15
  zoom: [0.8, 1.25]
  stretch: 0.25
  shift: 0.06
  warp: 0.012
  crops: 0.04
card:
  title: Left heart in echocardiography
  intended_use: >-
    Outlines the left ventricle, its myocardium and the left atrium in apical two- and four-chamber
    views, for a person to review.
  limits: >-
    Trained on end-diastolic and end-systolic frames from one hospital, with the apex at the top.
    It marks a heart in any other view too, and the myocardium is its least exact class.
