# freqseg train isic2017 --recipe fbnet-skin --start-from fbnet-skin-start --out fbnet-skin
extends: fbnet-skin-start
epochs: 19
first_size: null
learning_rate: 8.0e-4
augmentation: {crops: 0.1, warp: 0.02}
