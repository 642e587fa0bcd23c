# freqseg train hc18 --recipe fbnet-fetal-head --start-from fbnet-fetal-head-start --out fbnet-fetal-head
extends: fbnet-fetal-head-start
epochs: 24
first_size: null
learning_rate: 1.0e-3
averaging: 0.995
augmentation: {crops: 0.1, rotation: 15}
