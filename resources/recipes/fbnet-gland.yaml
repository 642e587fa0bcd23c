# freqseg train glas --recipe fbnet-gland --start-from fbnet-gland-start --out fbnet-gland
extends: fbnet-gland-gpu
preprocessing: {size: 256, microns_per_pixel: 1.54}
outputs: {min_object_fraction: 0.002, extra_views: [{flip: horizontal, size: 320}]}
epochs: 8
batch_size: 8
learning_rate: 2.0e-3
encoder_rate: 0.3
frozen: [encoder.body.conv_stem, encoder.body.bn1, encoder.body.blocks.0, encoder.body.blocks.1]
stochastic_depth: 0
warmup: 0.04
averaging: 0.98
sampling: {epoch_size: 400}
augmentation: {blur: null, glass: 0.1, blank: 0.02, shuffle_channels: 0.4, zoom: [0.7, 1.7]}
weight_bits: 8
