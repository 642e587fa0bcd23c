"""Scoring of mask files, object measurements, pixel spacing and frequency sensitivity."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
