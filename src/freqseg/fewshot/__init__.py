"""Learning a model from a few masks or scribbles, and updating it as a study is reviewed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
