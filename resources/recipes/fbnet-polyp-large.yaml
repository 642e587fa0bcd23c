# freqseg train kvasir-seg cvc-clinicdb polypgen --recipe fbnet-polyp-large --out fbnet-polyp-large
extends: fbnet-polyp-gpu-start
settings: {encoder: convnext_tiny.fb_in22k_ft_in1k, widths: [48, 64, 96, 128]}
epochs: 60
learning_rate: 1.5e-3
encoder_rate: 0.12
card: {title: "Polyps in colonoscopy, large"}
