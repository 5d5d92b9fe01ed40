"""Compile loops that BLAS cannot express. Import a module of kernels only when it is needed."""

from collections.abc import Callable
from typing import Any, overload

import numba


@overload
def kernel[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def kernel[F: Callable[..., Any]](
    *, reorder: bool = False, allocates: bool = True
) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, *, reorder: bool = False, allocates: bool = True) -> Any:
    """Compile on first call, free of the GIL, and cache the code if some folder is writable.

    Division by zero gives inf or NaN, as in NumPy. `reorder=True` lets sums be regrouped, which
    is what allows a reduction to use vector instructions; NaN and inf keep their meaning.
    With `allocates=False` it cannot make arrays, and need not count references to them.
    """
    fastmath = {"reassoc", "contract", "nsz"} if reorder else False
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "_nrt": allocates}
    options |= {"no_cfunc_wrapper": True}

    def compile_lazily(function: Any) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba found nowhere to write its cache
            return numba.njit(**options)(function)

    return compile_lazily if function is None else compile_lazily(function)
