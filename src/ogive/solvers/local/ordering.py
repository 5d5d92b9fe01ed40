"""Sorting and moving many rows, on several threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers
from ogive.data.cpus import get_threads
from ogive.data.threads import parallel_map

# Moving fewer rows than this takes less time than starting a thread.
_ROWS_A_TASK = 1 << 18
_MOST_FOR_ARGSORT = 1 << 16


def in_parts(count: int, work: Callable[[slice], object], each: int = _ROWS_A_TASK) -> None:
    """Do some work on each stretch of `count` rows."""
    if count <= each:
        work(slice(0, count))
    else:
        list(parallel_map(work, even_slices(count, each)))


def sort_order(values: Floats) -> Integers:
    """An order that sorts finite values; for many of them, several times faster than argsort."""
    if len(values) < _MOST_FOR_ARGSORT:
        return values.argsort()
    # Plain integers sort fastest, so each gets a coarse value above its position.
    bits, low, keys = len(values).bit_length(), values.min(), np.empty(len(values), np.int64)
    scale = 2.0 ** (62 - bits) / max(values.max() - low, 1e-280)

    def fill(part: slice) -> None:
        keys[part] = (values[part] - low) * scale
        keys[part] <<= bits
        keys[part] |= np.arange(part.start, part.stop)

    in_parts(len(keys), fill)
    if len(keys) > _ROWS_A_TASK and get_threads() > 1:
        keys.partition(middle := len(keys) // 2)
        list(parallel_map(np.ndarray.sort, [keys[:middle], keys[middle:]]))
    else:
        keys.sort()
    # Only rows with the same coarse value can be out of order.
    is_tied = np.zeros(len(keys) + 1, bool)

    def find_ties(part: slice) -> None:
        some = keys[part.start : part.stop + 1]
        is_tied[part.start + 1 : part.start + len(some)] = some[1:] ^ some[:-1] < 1 << bits

    in_parts(len(keys), find_ties)
    keys &= (1 << bits) - 1
    tied = np.flatnonzero(is_tied[1:] | is_tied[:-1])
    rows = keys[tied]
    keys[tied] = rows[taken(values, rows).argsort(kind="stable")]
    return keys


def taken(values: Any, order: Integers) -> Any:
    """The values, or each row of them, in an order."""
    if len(order) <= _ROWS_A_TASK:
        return values.take(order, axis=-1)
    result = np.empty((*values.shape[:-1], len(order)), values.dtype)

    def fill(part: slice) -> None:
        for given, row in zip(np.atleast_2d(values), np.atleast_2d(result), strict=True):
            given.take(order[part], out=row[part], mode="clip")

    in_parts(len(order), fill)
    return result


def put_back(values: Any, order: Integers) -> Any:
    """Undo `taken`, along the first axis."""
    result = np.empty_like(values)
    in_parts(len(order), lambda part: result.__setitem__(order[part], values[part]))
    return result
