"""The FUNet paper's occlusion benchmark: find a pencil among ten moving objects. No torch."""
