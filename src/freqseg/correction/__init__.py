"""Mask corrections: pure functions from a mask to a mask, and the click-driven refiner."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
