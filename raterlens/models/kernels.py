"""Decorators that compile the inner loops with Numba, and arithmetic with which those loops vectorise."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from raterlens.arrays import Floats
from raterlens.cache import get_cache_directory

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's own cache does not detect a change in a function that is inlined from another file, and fails on a
# renamed type. So every version of these files gets a separate cache directory.
_SOURCES = (
    "models/kernels.py",
    "models/responses.py",
    "inference/nested/cell_kernels.py",
    "inference/nested/cholesky.py",
    "inference/quadrature/modes.py",
    "inference/quadrature/integrals.py",
)
_DIGEST = sha256(b"".join((Path(__file__).parents[1] / name).read_bytes() for name in _SOURCES)).hexdigest()

# Keeps exp() finite, so that a zero coefficient times a power is zero. Probabilities saturate at 0 or 1 at far smaller
# exponents.
MAX_EXPONENT = 150.0
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
# Adding this rounds a number to an integer, and leaves that integer plus the exponent bias in the lowest bits.
_ROUNDING_OFFSET = 1.5 * 2**52 + 1023

# Division by zero gives infinity, as in NumPy; the check for it would stop loops from vectorising.
# A multiplication and an addition may be fused.
_SETTINGS = {"error_model": "numpy", "fastmath": {"contract"}}


def compile_kernel(function: Function) -> Function:
    """Compile `function` with Numba, cached on disk under a digest of the kernels' sources."""
    previous_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(get_cache_directory() / "kernels" / _DIGEST[:12])
    try:
        return cast(Function, numba.njit(cache=True, **_SETTINGS)(function))
    finally:
        numba.config.CACHE_DIR = previous_directory


def compile_inline(function: Function) -> Function:
    """Compile a kernel's helper for inlining. It must not allocate: reference counting would double the run time."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_SETTINGS)(function))


@compile_kernel
def allocate_aligned(shape: tuple[int, ...]) -> Floats:
    """Allocate an uninitialised array that starts on a 64-byte cache line.

    Numba's arrays may be unaligned, in which case every vector load or store touches two lines.
    """
    size = np.prod(np.array(shape))
    buffer = np.empty(size + 7)
    padding = -np.int64(buffer.ctypes.data) // 8 % 8
    return buffer[padding : padding + size].reshape(shape)


@compile_inline
def approximate_exp(x: float) -> float:
    """Return exp(x) to a relative error of 1e-8, with `x` clamped to ±MAX_EXPONENT.

    Unlike the library's exp, it lets the calling loop vectorise.
    """
    x = min(max(x, -MAX_EXPONENT), MAX_EXPONENT)
    rounded = x * (1 / np.log(2.0)) + _ROUNDING_OFFSET
    r = x - (rounded - _ROUNDING_OFFSET) * np.log(2.0)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))))
    return float(series * np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64))


@compile_inline
def approximate_log(x: float) -> float:
    """Return the log of a positive `x` to within 1e-10, or NaN if `x` is not finite.

    It uses the binary exponent and a series in the mantissa.
    """
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    series = 2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11)))))
    return float(exponent * np.log(2.0) + s * series + 0 * x)
