"""Compiled kernels.

They release the interpreter lock and run on short-lived threads. Unlike numba's parallel layers,
that is safe beside torch's OpenMP and in a process that forks.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, and keep the code on disk if any folder is writable."""
    # Reordered sums are what lets the compiler vectorise a reduction.
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"},
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(**options)(function)
