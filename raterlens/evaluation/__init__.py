"""Evaluations: the scores of all scales for one term, from that term and the terms before it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
