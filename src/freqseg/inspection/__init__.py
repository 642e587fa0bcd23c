"""Experiments on a trained model: band removal, knock-outs, activations and Seg-Grad-CAM."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
