# U-Net with attention with the encoder and the training of fbnet-compact, for a fair comparison.
extends: fbnet-compact
network: attention-unet
