# The teacher of the skin, thyroid, breast and cardiac models. It is not bundled.
# freqseg train isic2017 ddti busi camus --recipe fbnet-multitask --out fbnet-multitask
network: fbnet
preset: compact
settings: {encoder: convnext_tiny.fb_in22k_ft_in1k, widths: [48, 64, 96, 128]}
preprocessing: {size: 256, crop_to_field: true}
multitask: true
epochs: 60
batch_size: 32
learning_rate: 1.5e-3
encoder_rate: 0.15
weight_decay: 0.05
stochastic_depth: 0.2
warmup: 0.06
averaging: 0.995
sampling:
  weights: {ISIC 2017: 0.8, DDTI: 3, BUSI: 2.3, CAMUS: 0.8}
  epoch_size: 6400
augmentation:
  horizontal_flip: true
  rotation: 20
  zoom: [0.7, 1.45]
  stretch: 0.4
  shift: 0.12
  warp: 0.02
  crops: 0.06
  brightness: 0.3
  contrast: 0.3
  saturation: 0.3
  gamma: 0.3
  tint: 0.05
  blur: [0.1, 0.9]
  noise: 0.03
  doppler: 0.1
  annotations: 0.2
  blank: 0.01
