# freqseg train ddti --recipe rpfeanet-thyroid --start-from rpfeanet-thyroid-start --out rpfeanet-thyroid
extends: rpfeanet-thyroid-start
settings: {pptb: false}
preprocessing: {crop_to_field: true, inpaint_overlays: true}
epochs: 2
batch_size: 6
learning_rate: 7.0e-4
frozen: [encoder.]
weight_decay_scope: kernels
augmentation: {crops: 0.02, blank: 0.01, annotations: 0.15}
