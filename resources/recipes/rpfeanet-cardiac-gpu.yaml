# freqseg train camus --recipe rpfeanet-cardiac-gpu --out rpfeanet-cardiac
extends: fbnet-cardiac-gpu
network: rpfeanet
# Without the CLIP branch, which a constant prompt replaced at no loss.
settings: {pptb: false, adapter_width: 48, width: 64}
preprocessing: {size: 224}
epochs: 40
batch_size: 24
weight_decay: 0.02
stochastic_depth: 0.1
gradient_clip: 1.0
sampling: {epoch_size: 2400}
card: {title: "Left heart in echocardiography, with RPFeaNet"}
