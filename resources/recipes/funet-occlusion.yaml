# The paper's setting: one simulation, split by frame. Other trajectories are only scored.
#   freqseg synth --out paper --stage 8 --trajectories 1 --split frame
#   freqseg synth --out other --stage 8 --seed 7
#   mkdir "unseen trajectories" && mv other/collision-free/stage-8/test "unseen trajectories"
#   mv paper/collision-free/stage-8 "the training trajectory"
#   freqseg train "unseen trajectories" "the training trajectory" --recipe funet-occlusion --out funet-occlusion
network: funet
preset: compact
settings: {colour: true, widths: [32, 48, 64, 96, 192]}
preprocessing: {size: 64}
epochs: 240
batch_size: 8
learning_rate: 3.0e-3
weight_decay: 0.05
card:
  title: A hidden pencil in synthetic scenes, with FUNet
  intended_use: >-
    For studying FUNet, not for medical images. It finds the pencil in new frames of the one
    simulation that it learned, and fails on any other.
  limits: >-
    With frames split at random, as in the paper, each test frame has near twins among the training
    frames. That score shows what the model remembers; the one on unseen trajectories shows what it
    can find.
