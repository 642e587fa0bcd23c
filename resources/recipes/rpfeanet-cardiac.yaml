# freqseg train camus --recipe rpfeanet-cardiac --start-from rpfeanet-cardiac-start --out rpfeanet-cardiac
extends: rpfeanet-cardiac-start
epochs: 11
learning_rate: 1.2e-3
augmentation: {crops: 0.06, warp: 0.01}
