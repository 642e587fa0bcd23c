# U-Net++ with the encoder and the training of fbnet-compact, for a fair comparison.
extends: fbnet-compact
network: unetplusplus
