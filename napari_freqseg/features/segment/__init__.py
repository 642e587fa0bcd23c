"""The Segment dock: image and model selection, thresholds, overlays, stacks and slides."""
