"""How numba compiles our loops.

numba refreshes a cached function only when its own file changes, so a compiled function calls only
compiled functions of the same file.
"""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def inlined(function: Function) -> Function:
    """A helper that only compiled functions call. It needs no wrapper for Python, and so compiles faster."""
    return register_jitable(forceinline=True, error_model="numpy")(function)


def compiled(function: Function) -> Function:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable folder for its cache
        warnings.warn(
            "compiled code cannot be cached, so each start is slow; set NUMBA_CACHE_DIR to a writable folder",
            stacklevel=1,
        )
        return cast(Function, numba.njit(**options)(function))
