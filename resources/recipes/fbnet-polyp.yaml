# freqseg train kvasir-seg cvc-clinicdb --recipe fbnet-polyp --start-from fbnet-polyp-start --out fbnet-polyp
extends: fbnet-polyp-start
epochs: 26
first_size: 192
learning_rate: 1.2e-3
frozen: [encoder.body.conv_stem, encoder.body.bn1, encoder.body.blocks.0, encoder.body.blocks.1]
averaging: 0.997
augmentation: {crops: 0.1, warp: 0.02, zoom: [0.65, 1.5], gamma: 0.2}
