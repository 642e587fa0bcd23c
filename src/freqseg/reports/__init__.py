"""Measurement tables, HTML reports, score correlation and frequency figures."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
