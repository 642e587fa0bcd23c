"""FreqMamba-Net: a state-space stream and a frequency stream, with boundary-aware refinement."""
