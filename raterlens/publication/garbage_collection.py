"""Suspend the cyclic garbage collector while a release allocates millions of objects that stay alive."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Disable the collector for the whole process, and restore its state on exit. Its passes would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
