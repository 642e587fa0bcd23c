"""Running a model: on one image, on batches, stacks and slides, in a worker or on a cluster."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
