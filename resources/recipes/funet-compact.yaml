# A narrow FUNet that trains in minutes on a laptop. It reads only 32 x 32 frequencies,
# which a 128 px copy of the image still holds.
network: funet
preset: compact
preprocessing: {size: 128}
epochs: 36
learning_rate: 3.0e-3
