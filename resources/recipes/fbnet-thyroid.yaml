# freqseg train ddti --recipe fbnet-thyroid --out fbnet-thyroid
extends: fbnet-thyroid-gpu
distillation: null
preprocessing: {size: 224, inpaint_overlays: false}
epochs: 16
batch_size: 8
first_size: 160
frozen: [encoder.body.conv_stem, encoder.body.bn1, encoder.body.blocks.0, encoder.body.blocks.1]
averaging: 0.99
sampling: {epoch_size: 480}
weight_bits: 8
