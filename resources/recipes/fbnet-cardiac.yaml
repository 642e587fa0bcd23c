# freqseg train camus --recipe fbnet-cardiac --out fbnet-cardiac
extends: fbnet-cardiac-gpu
distillation: null
preprocessing: {size: 192}
epochs: 10
batch_size: 8
first_size: 128
learning_rate: 3.0e-3
frozen: [encoder.body.conv_stem, encoder.body.bn1, encoder.body.blocks.0, encoder.body.blocks.1]
stochastic_depth: 0
warmup: 0.02
averaging: 0.99
sampling: {epoch_size: null}
augmentation: {rotation: 10, zoom: [0.85, 1.2], stretch: 0.15, warp: 0, crops: 0.02, blur: null, doppler: 0, annotations: 0.1, tint: 0}
weight_bits: 8
