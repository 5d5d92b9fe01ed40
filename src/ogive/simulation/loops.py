"""The steps of sampling that depend on the one before. They are compiled once that pays."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

# Loading the compiler takes half a second, which a few short loops would never win back.
_MOST_INTERPRETED = 100_000
_steps_so_far = 0


def run(loop: Callable[..., int], steps: int, *arguments: Any) -> int:
    """Call one of the loops below, which work on arrays in place, for about so many steps."""
    global _steps_so_far
    if (_steps_so_far := _steps_so_far + steps) > _MOST_INTERPRETED:
        return _compiled(loop)(*arguments)
    # Python reads single numbers much faster from a memoryview.
    return loop(*(it.data if isinstance(it, np.ndarray) else it for it in arguments))


@cache
def _compiled(loop: Callable[..., int]) -> Callable[..., int]:
    from ogive.numerics.jit import kernel

    return kernel(loop)


def shuffle(pool: Any, left: Any, stop: int, mask: int, halves: Any) -> int:
    """Swap each value drawn with the last of the `left[0]` in the pool, until `stop` are left.

    A draw is made of one random 16-bit number or two. Gives how many of those were used.
    """
    size, used, last = left[0], 0, len(halves) - 1
    while size > stop and used < last:
        at = halves[used]
        used += 1
        if mask >> 15:
            at = at << 16 | halves[used]
            used += 1
        at &= mask
        if at < size:
            size -= 1
            pool[at], pool[size] = pool[size], pool[at]
            if size - 1 <= mask >> 1:
                mask >>= 1
    left[0] = size
    return used


def heap_sort(chances: Any, order: Any) -> int:
    """Sort both by falling chance. Equal chances fall as in R only under Williams' heapsort."""
    size = len(order)
    for turn in range(size + size // 2 - 1, 0, -1):
        at, end = max(turn - size, 0), min(turn, size)
        taken = at if turn >= size else end  # first the heap is built, and then it is emptied
        chance, position = chances[taken], order[taken]
        chances[taken], order[taken] = chances[at], order[at]
        while 2 * at + 1 < end:
            child = 2 * at + 1
            if child + 1 < end and chances[child + 1] < chances[child]:
                child += 1
            if chances[child] >= chance:
                break
            chances[at], order[at], at = chances[child], order[child], child
        chances[at], order[at] = chance, position
    return size


def draw_by_chance(chances: Any, draws: Any, chosen: Any) -> int:
    """Invert each uniform draw. What it falls on has no chance left in the draws that follow."""
    mass = 1.0
    for turn in range(len(draws)):
        target, total, found = mass * draws[turn], 0.0, 0
        for at in range(len(chances)):
            if chances[at]:
                total, found = total + chances[at], at
                if target <= total:
                    break
        mass -= chances[found]
        chosen[turn], chances[found] = found, 0.0
    return len(draws)
