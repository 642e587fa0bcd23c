"""Image spectra, band filters, and sweeps that remove one band at a time from a model's input."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
