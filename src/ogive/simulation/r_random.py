"""The random numbers that R (from version 3.6) gives after `set.seed`, with its default methods."""

from __future__ import annotations

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive.data.columns import Floats, Integers
from ogive.errors import OgiveError, check_count

MOST_DRAWS = 2**31 - 1
_STATE_WORDS, _WARM_UP = 624, 51
_MOST_SHUFFLED = 10**7  # from a larger population R redraws repeats instead
_MOST_WEIGHTED = 200  # with more likely values than this R uses an alias table


class RRandom:
    """A stream of random numbers equal to R's after `set.seed(seed)`.

    >>> random = RRandom(42)
    >>> random.runif(2).round(7).tolist()
    [0.914806, 0.9370754]
    """

    def __init__(self, seed: int) -> None:
        word = check_count("seed", seed, -MOST_DRAWS, MOST_DRAWS) % 2**32
        # The Mersenne Twister's state is filled by a congruential generator.
        words = [word := (69069 * word + 1) % 2**32 for _ in range(_WARM_UP + _STATE_WORDS)]
        self._bits = np.random.MT19937()
        state = {"key": np.array(words[_WARM_UP:], np.uint32), "pos": _STATE_WORDS}
        self._bits.state = {"bit_generator": "MT19937", "state": state}  # type: ignore[typeddict-item]

    def _uniform(self, count: int) -> Floats:
        """Strictly between 0 and 1."""
        return np.maximum(self._bits.random_raw(count) * 2.0**-32, 0.5 / (2**32 - 1))

    def runif(self, n: int, min: Any = 0.0, max: Any = 1.0) -> Floats:
        """`n` uniform numbers. `min` and `max` may be lists, which are repeated as needed.

        >>> RRandom(1).runif(1, 10, 20).round(5).tolist()
        [12.65509]
        """
        low, high = _recycled("min", min, n), _recycled("max", max, n)
        if (high < low).any():
            raise OgiveError("min= is above max=. Give the lower end first.")
        varies = high > low  # R spends no random number on a certain value
        low[varies] += (high - low)[varies] * self._uniform(int(varies.sum()))
        return low

    def rnorm(self, n: int, mean: Any = 0.0, sd: Any = 1.0) -> Floats:
        """`n` normal numbers. `mean` and `sd` may be lists, which are repeated as needed.

        >>> RRandom(1).rnorm(2).round(7).tolist()
        [-0.6264538, 0.1836433]
        """
        from scipy.special import ndtri

        values, spread = _recycled("mean", mean, n), _recycled("sd", sd, n)
        if (spread < 0).any():
            raise OgiveError("sd= is negative. Give a standard deviation from 0.")
        varies = spread > 0
        # One uniform number has too few digits for the tails, so a second refines it.
        coarse, fine = self._uniform(2 * int(varies.sum())).reshape(-1, 2).T
        values[varies] += spread[varies] * ndtri((np.floor(coarse * 2**27) + fine) / 2**27)
        return values

    def sample(
        self, x: Any, size: int | None = None, replace: bool = False, prob: Any = None
    ) -> NDArray[Any]:
        """`size` of the values in `x` (by default all, shuffled), with equal chances or `prob`.

        As in R, a number `x` stands for 1, 2, ... x. Subtract 1 to index with the result.

        >>> RRandom(1).sample(10, 4).tolist()
        [9, 4, 7, 1]
        """
        values = None if isinstance(x, Real) else np.asarray(x)
        if values is not None and values.ndim != 1:
            raise OgiveError("x must be a list of values, or a whole number for 1, 2, ... x.")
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
            chosen = np.fromiter(self._shuffled(total, size), np.int64, size)
        return chosen + 1 if values is None else values[chosen]

    def _below(self, total: int, size: int) -> Integers:
        """By rejection, from 16 bits of each random number. None is drawn that goes unused."""
        bits = (total - 1).bit_length()
        found = np.empty(0, np.int64)
        while len(found) < size:
            pieces = self._bits.random_raw((size - len(found), bits // 16 + 1)) >> 16
            drawn = (pieces[:, 0] << 16 | pieces[:, 1] if bits >= 16 else pieces[:, 0]) % 2**bits
            found = np.append(found, drawn[drawn < total].astype(np.int64))
        return found

    def _distinct(self, total: int, size: int) -> Integers:
        found: dict[int, None] = {}
        while len(found) < size:
            found |= dict.fromkeys(self._below(total, size - len(found)).tolist())
        return np.array(list(found), np.int64)

    def _shuffled(self, total: int, size: int) -> Iterator[int]:
        """The last value left takes the place of each one drawn."""
        moved: dict[int, int] = {}
        stop = total - size
        while total > stop:
            # Each of these is accepted at most once, so the number of bits holds for them all.
            bits = (total - 1).bit_length()
            for at in self._below(2**bits, total - max(stop, 2**bits // 2)).tolist():
                if at < total:
                    total -= 1
                    yield moved.get(at, at)
                    moved[at] = moved.pop(total, total)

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


def _chances(prob: Any, total: int, needed: int) -> Floats:
    chances = finite_numbers("prob", prob)
    if len(chances) != total or chances.min() < 0 or np.count_nonzero(chances) < needed:
        raise OgiveError(
            f"prob= needs a weight from 0 for each of the {total:,} values, and at least "
            f"{needed:,} above 0."
        )
    return chances / math.fsum(chances)


def _recycled(argument: str, values: Any, n: int) -> Floats:
    given, count = finite_numbers(argument, values), check_count("n", n, 0, MOST_DRAWS)
    return np.tile(given, -(-count // len(given)))[:count]


def finite_numbers(argument: str, values: Any) -> Floats:
    """One or more finite numbers."""
    try:
        found = np.array(values, np.float64).ravel()
    except (TypeError, ValueError):
        found = np.empty(0)
    if not found.size or not np.isfinite(found).all():
        raise OgiveError(f"{argument}= must be a finite number, or a list of them.")
    return found
