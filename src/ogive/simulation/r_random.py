"""The random numbers that R (from version 3.6) gives after `set.seed`, with its default methods."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError, check_count

MOST_DRAWS = 2**31 - 1
_STATE_WORDS, _WARM_UP = 624, 51
_MOST_SHUFFLED = 10**7  # from a larger population R redraws repeats instead
_MOST_WEIGHTED = 200  # with more likely values than this R uses an alias table
_MOST_INTERPRETED = 2000  # a shuffle up to this size is not worth loading the compiler
_DRAWS_A_TASK = 1 << 16


class RRandom:
    """A stream of random numbers equal to R's after `set.seed(seed)`.

    >>> random = RRandom(42)
    >>> random.runif(2).round(7).tolist()
    [0.914806, 0.9370754]
    """

    def __init__(self, seed: int) -> None:
        seed = check_count("seed", seed, -MOST_DRAWS, MOST_DRAWS) % 2**32
        # The Mersenne Twister's state is filled by repeating x -> 69069 x + 1, modulo 2^32.
        powers = np.full(_WARM_UP + _STATE_WORDS, 69069, np.uint32).cumprod(dtype=np.uint32)
        words = powers * seed + (1 + powers.cumsum(dtype=np.uint32) - powers)
        bits = np.random.MT19937(0)
        state = {"key": words[_WARM_UP:].tolist(), "pos": _STATE_WORDS}
        bits.state = {"bit_generator": "MT19937", "state": state}  # type: ignore[typeddict-item]
        self._generator = np.random.Generator(bits)

    def _uniform(self, count: int) -> Floats:
        return _as_uniform(self._words(count))

    def _words(self, count: int) -> NDArray[np.uint32]:
        return self._generator.integers(2**32, size=count, dtype=np.uint32)

    def _normal(self, count: int) -> Floats:
        """By inversion. One uniform number has too few digits for the tails, so it takes two."""
        from scipy.special import ndtri

        def invert(words: NDArray[np.uint32]) -> Floats:
            return ndtri(((words[::2] >> 5) + _as_uniform(words[1::2])) * 2.0**-27)

        parts = (self._words(2 * (at.stop - at.start)) for at in even_slices(count, _DRAWS_A_TASK))
        return np.concatenate(list(parallel_map(invert, parts)))

    def runif(self, n: int, min: Any = 0.0, max: Any = 1.0) -> Floats:
        """`n` uniform numbers. `min` and `max` may be lists, which are repeated as needed.

        >>> RRandom(1).runif(1, 10, 20).round(5).tolist()
        [12.65509]
        """
        n = check_count("n", n, 0, MOST_DRAWS)
        low, high = _recycled("min", min, n), _recycled("max", max, n)
        if (high < low).any():
            raise OgiveError("min= is above max=. Give the lower end first.")
        return _shifted(self._uniform, n, low, high - low)

    def rnorm(self, n: int, mean: Any = 0.0, sd: Any = 1.0) -> Floats:
        """`n` normal numbers. `mean` and `sd` may be lists, which are repeated as needed.

        >>> RRandom(1).rnorm(2).round(7).tolist()
        [-0.6264538, 0.1836433]
        """
        n = check_count("n", n, 0, MOST_DRAWS)
        centre, spread = _recycled("mean", mean, n), _recycled("sd", sd, n)
        if (spread < 0).any():
            raise OgiveError("sd= is negative. Give a standard deviation from 0.")
        return _shifted(self._normal, n, centre, spread)

    def sample(
        self, x: Any, size: int | None = None, replace: bool = False, prob: Any = None
    ) -> NDArray[Any]:
        """`size` of the values in `x` (by default all, shuffled), with equal chances or `prob`.

        As in R, a number `x` stands for 1, 2, ... x. Subtract 1 to index with the result.

        >>> RRandom(1).sample(10, 4).tolist()
        [9, 4, 7, 1]
        """
        values = None if isinstance(x, Real) else _population(x)
        total = check_count("x", x, 1, MOST_DRAWS) if values is None else len(values)
        size = total if size is None else check_count("size", size, 0, MOST_DRAWS)
        if size > total and not (replace and total):
            raise OgiveError(f"{size:,} of {total:,} values cannot be drawn. Give replace=True.")
        if prob is not None:
            chosen = self._weighted(_chances(prob, total, 1 if replace else size), size, replace)
        elif replace:
            chosen = self._below(total, size)
        elif total > _MOST_SHUFFLED and size <= total / 2:
            chosen = self._distinct(total, size)
        else:
            chosen = self._shuffled(total, size)
        return chosen + 1 if values is None else values[chosen]

    def _candidates(self, bits: int, count: int) -> NDArray[np.uint32]:
        """Numbers of so many bits, made from the upper 16 of each random word."""
        pieces = self._words(count * (bits // 16 + 1)) >> 16
        return (pieces[::2] << 16 | pieces[1::2] if bits >= 16 else pieces) & (2**bits - 1)

    def _below(self, total: int, size: int) -> Integers:
        """By rejection. No candidate is drawn that goes unused."""
        found, done = np.empty(size, np.int64), 0
        while done < size:
            drawn = self._candidates((total - 1).bit_length(), min(size - done, _DRAWS_A_TASK))
            kept = drawn.compress(drawn < total)
            found[done : done + len(kept)] = kept
            done += len(kept)
        return found

    def _distinct(self, total: int, size: int) -> Integers:
        found: dict[int, None] = {}
        while len(found) < size:
            found |= dict.fromkeys(self._below(total, size - len(found)).tolist())
        return np.array(list(found), np.int64)

    def _shuffled(self, total: int, size: int) -> Integers:
        draw = _draw_from if size <= _MOST_INTERPRETED else _compiled_draw_from()
        pool, left, stop = np.arange(total, dtype=np.int32), total, total - size
        while left > stop:
            # Each is accepted at most once, so none goes unused or changes the words that it takes.
            bits = (left - 1).bit_length()
            count = min(left - max(stop, 2**15 if bits > 15 else 0), _DRAWS_A_TASK)
            left = draw(pool, left, 2**bits - 1, self._candidates(bits, count))
        return pool[stop:][::-1].astype(np.int64)

    def _weighted(self, chances: Floats, size: int, replace: bool) -> Integers:
        """By inversion, with the likeliest values first."""
        if replace and (len(chances) * chances > 0.1).sum() > _MOST_WEIGHTED:
            raise OgiveError(
                f"R's stream is matched for prob= with replacement on up to {_MOST_WEIGHTED} "
                "values. For more, use numpy.random.Generator.choice."
            )
        order = np.array(_heap_order(chances.tolist()), np.int64)
        draws = self._uniform(size)
        if replace:
            return order[chances[order].cumsum()[:-1].searchsorted(draws)]
        chosen, mass = np.empty(size, np.int64), 1.0
        for turn, draw in enumerate(draws):
            at = chances[order].cumsum()[:-1].searchsorted(mass * draw)
            chosen[turn], order = order[at], np.delete(order, at)
            mass -= chances[chosen[turn]]
        return chosen


def _as_uniform(words: NDArray[np.uint32]) -> Floats:
    """Strictly between 0 and 1."""
    values = np.multiply(words, 2.0**-32, dtype=np.float64)
    values[words == 0] = 0.5 / (2**32 - 1)
    return values


def _shifted(draw: Callable[[int], Floats], n: int, start: Floats, scale: Floats) -> Floats:
    """`start` plus `scale` times a draw. R spends no random number on a certain value."""
    if scale.all():
        values = draw(n)
    else:
        values, varies = np.zeros(n), np.broadcast_to(scale > 0, n)
        values[varies] = draw(int(varies.sum()))
    values *= scale
    values += start
    return values


def _draw_from(pool: NDArray[np.int32], left: int, mask: int, draws: NDArray[np.uint32]) -> int:
    """Swap each value drawn with the last of the `left` still in the pool; give how many remain."""
    for draw in draws:
        at = draw & mask
        if at < left:
            left -= 1
            pool[at], pool[left] = pool[left], pool[at]
            if left - 1 <= mask >> 1:
                mask >>= 1
    return left


@cache
def _compiled_draw_from() -> Callable[..., int]:
    from ogive.numerics.jit import kernel

    return kernel(_draw_from)


def _heap_order(chances: list[float]) -> list[int]:
    """Positions by falling chance. Equal chances fall as in R only under Williams' heapsort."""
    heap = list(range(len(chances)))

    def sink(at: int, end: int) -> None:
        while (child := 2 * at + 1) < end:
            child += child + 1 < end and chances[heap[child + 1]] < chances[heap[child]]
            if chances[heap[child]] >= chances[heap[at]]:
                return
            heap[at], heap[child], at = heap[child], heap[at], child

    for at in reversed(range(len(heap) // 2)):
        sink(at, len(heap))
    for end in reversed(range(1, len(heap))):
        heap[0], heap[end] = heap[end], heap[0]
        sink(0, end)
    return heap


def _population(x: Any) -> NDArray[Any]:
    with suppress(ValueError):  # from lists of unequal length
        if (values := np.asarray(x)).ndim == 1:
            return values
    raise OgiveError("x must be a list of values, or a whole number for 1, 2, ... x.")


def _chances(prob: Any, total: int, needed: int) -> Floats:
    chances = finite_numbers("prob", prob)
    if len(chances) != total or chances.min() < 0 or np.count_nonzero(chances) < needed:
        raise OgiveError(
            f"prob= needs a weight from 0 for each of the {total:,} values, and at least "
            f"{needed:,} above 0."
        )
    return chances / math.fsum(chances)


def _recycled(argument: str, values: Any, n: int) -> Floats:
    """`n` values, or a single one that stands for them all."""
    given = finite_numbers(argument, values)
    return given if len(given) == 1 else np.tile(given, -(-n // len(given)))[:n]


def finite_numbers(argument: str, values: Any) -> Floats:
    """One or more finite numbers."""
    try:
        found = np.array(values, np.float64).ravel()
    except (TypeError, ValueError):
        found = np.empty(0)
    if not found.size or not np.isfinite(found).all():
        raise OgiveError(f"{argument}= must be a finite number, or a list of them.")
    return found
