# freqseg train kvasir-seg cvc-clinicdb polypgen --recipe fbnet-polyp-gpu --start-from fbnet-polyp-gpu-start --out fbnet-polyp
extends: fbnet-polyp-gpu-start
distillation: {teachers: [fbnet-polyp-large, fbnet-polyp-dinov2], weight: 0.6}
epochs: 100
learning_rate: 1.5e-3
stochastic_depth: 0.1
averaging: 0.997
seed: 1
