"""Per-row results are NumPy arrays or, for a Dask frame, lazy Dask arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ogive.data.frames import library_of


def is_lazy(*values: Any) -> bool:
    """Whether any of these is a Dask array or series."""
    return any(library_of(value) == "dask" for value in values)


def by_rows(function: Callable[..., Any], *values: Any) -> Any:
    """`function(*values)`, lazily and a chunk at a time if any of them is lazy.

    Each of `values` is a single value, or an array whose first axis is the rows, as the result's
    is. Like a step, the function must not refer to a fit or its data.
    """
    if not is_lazy(*values):
        return function(*values)
    import dask.array as da

    arrays = [v.to_dask_array(lengths=True) if hasattr(v, "to_dask_array") else v for v in values]
    chunks = next(array.chunks[0] for array in arrays if is_lazy(array))
    operands, missing = [], []
    for place, value in enumerate(arrays):
        if not is_lazy(value) and np.size(value) == 1:
            operands += [value, None]
            missing.append(value)
        else:
            array = da.asarray(value).rechunk({0: chunks})
            operands += [array, ("row", *(f"{place} {axis}" for axis in range(1, array.ndim)))]
            missing.append(np.full((1, *array.shape[1:]), np.nan))
    blank = function(*missing)[:0]  # a row that was left out shows the shape of the result
    axes = {f"axis {axis}": length for axis, length in enumerate(blank.shape[1:])}

    def chunk(*pieces: Any) -> Any:
        is_empty = any(np.shape(piece)[:1] == (0,) for piece in pieces)
        return blank if is_empty else function(*pieces)

    indices = ("row", *axes)
    return da.blockwise(chunk, indices, *operands, new_axes=axes, concatenate=True, meta=blank)


def row_numbers(like: Any) -> Any:
    """The position of each row of a lazy array, in the same chunks."""
    import dask.array as da

    return da.arange(len(like), chunks=like.chunks[:1])
