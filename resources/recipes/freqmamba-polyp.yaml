# freqseg train kvasir-seg cvc-clinicdb --recipe freqmamba-polyp --start-from freqmamba-polyp-start --out freqmamba-polyp
extends: freqmamba-polyp-start
epochs: 18
first_size: null
learning_rate: 1.0e-3
augmentation: {crops: 0.1, warp: 0.015}
