# freqseg train kvasir-seg cvc-clinicdb polypgen --recipe fbnet-polyp-dinov2 --out fbnet-polyp-dinov2
extends: fbnet-polyp-gpu-start
settings: {encoder: vit_small_patch14_dinov2.lvd142m, widths: [96, 96, 96, 128]}
preprocessing: {size: 392}
epochs: 60
learning_rate: 1.0e-3
encoder_rate: 0.035
stochastic_depth: 0.1
gradient_clip: 1.0
card: {title: "Polyps in colonoscopy, large"}
