"""How numba compiles our loops.

numba refreshes a cached function only when its own file changes, so a compiled function calls only
compiled functions of the same file.
"""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "forceinline": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable folder for its cache
        warnings.warn(
            "compiled code cannot be cached, so each start is slow; set NUMBA_CACHE_DIR to a writable folder",
            stacklevel=1,
        )
        return cast(Function, numba.njit(**options)(function))
