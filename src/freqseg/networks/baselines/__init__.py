"""Well-known networks from segmentation_models_pytorch, to compare the others with."""
