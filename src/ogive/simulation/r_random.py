"""The random numbers that R (from version 3.6) gives after `set.seed`, with its default methods."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError, check_count
from ogive.simulation import loops

MOST_DRAWS = 2**31 - 1
_STATE_WORDS, _WARM_UP = 624, 51
_MOST_SHUFFLED = 10**7  # from a larger population R redraws repeats instead
_MOST_WEIGHTED = 200  # with more likely values than this R uses an alias table
_DRAWS_A_TASK = 1 << 16

# The Mersenne Twister's state is filled by repeating x -> 69069 x + 1, modulo 2^32.
_POWERS = np.full(_WARM_UP + _STATE_WORDS, 69069, np.uint32).cumprod(dtype=np.uint32)
_OFFSETS = 1 + _POWERS.cumsum(dtype=np.uint32) - _POWERS


class _NoSeed(ISeedSequence):
    """Spares NumPy the work of filling a state that is about to be replaced."""

    def generate_state(self, n_words: int, dtype: Any = None) -> Any:
        return [0] * n_words


class RRandom:
    """A stream of random numbers equal to R's after `set.seed(seed)`.

    >>> random = RRandom(42)
    >>> random.runif(2).round(7).tolist()
    [0.914806, 0.9370754]
    """

    def __init__(self, seed: int) -> None:
        seed = check_count("seed", seed, -MOST_DRAWS, MOST_DRAWS) % 2**32
        key = (_POWERS * seed + _OFFSETS)[_WARM_UP:].tolist()
        self._bits: Any = np.random.MT19937(_NoSeed())  # type: ignore[arg-type]
        self._bits.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": _STATE_WORDS}}
        self._unused: Integers = np.empty(0, np.int64)  # drawn ahead, and next in the stream

    def _words(self, count: int) -> Integers:
        """The next 32-bit numbers of the stream."""
        early, self._unused = self._unused[:count], self._unused[count:]
        words = self._bits.random_raw(count - len(early)).view(np.int64)
        return np.concatenate([early, words]) if len(early) else words

    def _put_back(self, words: Integers) -> None:
        self._unused = np.concatenate([words, self._unused])

    def _uniform(self, count: int) -> Floats:
        return self._drawn(count, 1, _as_uniform)

    def _normal(self, count: int) -> Floats:
        """By inversion. One uniform number has too few digits for the tails, so it takes two."""
        from scipy.special import ndtri

        def invert(words: Integers) -> Floats:
            return ndtri(((words[::2] >> 5) + _as_uniform(words[1::2])) * 2.0**-27)

        return self._drawn(count, 2, invert)

    def _drawn(self, count: int, words_each: int, convert: Callable[[Integers], Floats]) -> Floats:
        if count <= _DRAWS_A_TASK:
            return convert(self._words(words_each * count))
        slices = even_slices(count, _DRAWS_A_TASK)
        parts = (self._words(words_each * (at.stop - at.start)) for at in slices)
        values = np.empty(count)
        for at, part in zip(slices, parallel_map(convert, parts), strict=True):
            values[at] = part
        return values

    def runif(self, n: int, min: Any = 0.0, max: Any = 1.0) -> Floats:
        """`n` uniform numbers. `min` and `max` may be lists, which are repeated as needed.

        >>> RRandom(1).runif(1, 10, 20).round(5).tolist()
        [12.65509]
        """
        n = check_count("n", n, 0, MOST_DRAWS)
        low, high = _recycled("min", min, n), _recycled("max", max, n)
        if np.count_nonzero(high < low):
            raise OgiveError("min= is above max=. Give the lower end first.")
        return _shifted(self._uniform, n, low, high - low)

    def rnorm(self, n: int, mean: Any = 0.0, sd: Any = 1.0) -> Floats:
        """`n` normal numbers. `mean` and `sd` may be lists, which are repeated as needed.

        >>> RRandom(1).rnorm(2).round(7).tolist()
        [-0.6264538, 0.1836433]
        """
        n = check_count("n", n, 0, MOST_DRAWS)
        centre, spread = _recycled("mean", mean, n), _recycled("sd", sd, n)
        if np.count_nonzero(spread < 0):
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

    def _below(self, total: int, size: int) -> Integers:
        """By rejection, of numbers made from the upper 16 bits of one random word or two."""
        bits = (total - 1).bit_length()
        found, done, words_each = np.empty(size, np.int64), 0, bits // 16 + 1
        while done < size:
            tries = min(int((size - done) * 1.05 * 2**bits / total) + 30, _DRAWS_A_TASK)
            words = self._words(words_each * tries)
            drawn = words[::2] & 0xFFFF0000 | words[1::2] >> 16 if bits >= 16 else words >> 16
            drawn &= 2**bits - 1
            kept = (drawn < total).nonzero()[0][: size - done]
            found[done : done + len(kept)] = drawn[kept]
            if (done := done + len(kept)) == size:
                self._put_back(words[words_each * (kept[-1] + 1) :])
        return found

    def _distinct(self, total: int, size: int) -> Integers:
        found: dict[int, None] = {}
        while len(found) < size:
            found |= dict.fromkeys(self._below(total, size - len(found)).tolist())
        return np.array(list(found), np.int64)

    def _shuffled(self, total: int, size: int) -> Integers:
        pool, left, stop = np.arange(total, dtype=np.int32), np.array([total]), total - size
        while (remaining := int(left[0])) > stop:
            bits = (remaining - 1).bit_length()
            tries = min((remaining - stop) * 3 // 2 + 30, _DRAWS_A_TASK)
            words = self._words(tries * (bits // 16 + 1))
            used = loops.run(loops.shuffle, size, pool, left, stop, 2**bits - 1, words >> 16)
            self._put_back(words[used:])
        return pool[stop:][::-1].astype(np.int64)

    def _weighted(self, chances: Floats, size: int, replace: bool) -> Integers:
        """By inversion, with the likeliest values first."""
        if replace and np.count_nonzero(len(chances) * chances > 0.1) > _MOST_WEIGHTED:
            raise OgiveError(
                f"R's stream is matched for prob= with replacement on up to {_MOST_WEIGHTED} "
                "values. For more, use numpy.random.Generator.choice."
            )
        order, draws = np.arange(len(chances)), self._uniform(size)
        loops.run(loops.heap_sort, 10 * len(order), chances, order)
        if replace:
            return order.take(_how_many_below(chances.cumsum()[:-1], draws))
        chosen = np.empty(size, np.int64)
        loops.run(loops.draw_by_chance, size * len(order) // 4, chances, draws, chosen)
        return order.take(chosen)


def _how_many_below(edges: Floats, draws: Floats) -> Integers:
    if len(edges) > 16:
        return edges.searchsorted(draws)
    return (edges[:, None] < draws).sum(axis=0, dtype=np.int8)  # which has no branches to miss


def _as_uniform(words: Integers) -> Floats:
    """Strictly between 0 and 1."""
    values = words.astype(np.float64)
    if np.count_nonzero(words) < len(words):
        values[words == 0] = 2**31 / (2**32 - 1)
    values *= 2.0**-32
    return values


def _shifted(draw: Callable[[int], Floats], n: int, start: Any, scale: Any) -> Floats:
    """`start` plus `scale` times a draw. R spends no random number on a certain value."""
    if not np.count_nonzero(scale == 0):
        values = draw(n)
    else:
        values, varies = np.zeros(n), np.broadcast_to(scale > 0, n)
        values[varies] = draw(int(varies.sum()))
    values *= scale
    values += start
    return values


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
    return chances / chances.sum()


def _recycled(argument: str, values: Any, n: int) -> Floats | float:
    """`n` values, or a single one that stands for them all."""
    if isinstance(values, (float, int)) and abs(values) < 1e308:
        return float(values)
    given = finite_numbers(argument, values)
    return np.tile(given, -(-n // len(given)))[:n]


def finite_numbers(argument: str, values: Any) -> Floats:
    """One or more finite numbers."""
    try:
        found = np.array(values, np.float64).ravel()
    except TypeError, ValueError:
        found = np.empty(0)
    if not found.size or not np.isfinite(found).all():
        raise OgiveError(f"{argument}= must be a finite number, or a list of them.")
    return found
