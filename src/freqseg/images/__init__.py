"""Image and mask files: readers, calibration, geometry, discovery, hashing and mask decoding."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
