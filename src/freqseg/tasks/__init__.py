"""Entry points of the worker processes, and their names for `Worker.submit`.

Arguments and return values can be unpickled without torch. Importing a name loads no torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
