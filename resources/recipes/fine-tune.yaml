# What `freqseg fine-tune` uses on a model that already finds the study's classes. The network and
# its size come from that model, and so does the augmentation where the model records one.
network: fbnet
preprocessing: {size: 256}
# In fine-tuning an epoch is 16 batches. On a CPU the time budget usually ends the run first.
epochs: 50
learning_rate: 3.0e-4
encoder_rate: 0.7
weight_decay: 0
warmup: 0.05
augmentation:
  horizontal_flip: true
  rotation: 20
  zoom: [0.8, 1.3]
  stretch: 0.2
  shift: 0.1
  brightness: 0.25
  contrast: 0.25
  saturation: 0.3
