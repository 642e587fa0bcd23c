"""Tables that give each file a group, a pixel spacing or a number, and CSV output."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
