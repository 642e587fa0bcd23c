"""Fine-tuning on a study's verified masks, and the comparison of the old model with the new."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
