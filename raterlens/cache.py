"""Location of the cache for the toolchain, the compiled Stan programs and the Numba kernels."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def get_cache_directory() -> Path:
    """Return the absolute path of `RATERLENS_CACHE_DIR`, or else of the platform's user cache directory."""
    return Path(os.environ.get("RATERLENS_CACHE_DIR") or user_cache_path("raterlens")).absolute()
