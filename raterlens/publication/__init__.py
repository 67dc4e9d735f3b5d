"""The release gate, and the immutable release files that teachers and deans read."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
