"""Quantiles, hinges and box plots."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import restarting
from ogive.description.inputs import Columns, blocks_of, labelled, numbers
from ogive.errors import OgiveError, check_choice
from ogive.numerics.order import Ordered

# The k-th of n values stands at the probability (k - a) / (n + 1 - a - b).
_PLOTTING_POSITIONS = {
    4: (0, 1),
    5: (1 / 2, 1 / 2),
    6: (0, 0),
    8: (1 / 3, 1 / 3),
    9: (3 / 8, 3 / 8),
}
_ROUNDING = 4 * 2.0**-52


@restarting
def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), type: int = 7) -> Any:
    """Sample quantiles of one of the nine types of Hyndman and Fan (1996), numbered as in R.

    Missing values are left out. One probability gives a number and several an array; a table or
    matrix gives a row for each probability.

    >>> quantile([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72], [0.25, 0.75]).tolist()
    [41.5, 64.5]
    """
    check_choice("type", type, range(1, 10))
    is_one = isinstance(probs, Real) or getattr(probs, "ndim", 1) == 0
    given = numbers(np.ravel(probs) if is_one else probs, "probs")
    if np.count_nonzero(np.abs(given - 0.5) <= 0.5 + 1e-14) < len(given):
        raise OgiveError("probs must be between 0 and 1. For the 25th percentile give 0.25.")
    columns, shares = Columns.of(x), np.minimum(np.maximum(given, 0), 1)
    found = np.array(columns.each(lambda blocks: _quantiles(Ordered(blocks), shares, type))).T
    if columns.source is not None:
        return labelled(found, "prob", shares.tolist(), columns.names, columns.source.library)
    if columns.is_single:
        return float(found[0, 0]) if is_one else found[:, 0]
    return found[0] if is_one else found


def _quantiles(ordered: Ordered, shares: Floats, kind: int) -> Floats:
    last = ordered.count - 1
    if kind == 7:
        return ordered.at(shares * last)
    return ordered.at(np.minimum(np.maximum(_ranks(shares, ordered.count, kind) - 1, 0), last))


def _ranks(shares: Floats, count: int, kind: int) -> Floats:
    """Where the quantiles stand, counted from 1."""
    if kind <= 3:
        position = count * shares - (0.5 if kind == 3 else 0)
        whole = np.floor(position * (1 + _ROUNDING))
        if kind == 3:  # the nearest rank, and on a tie the even one
            return whole + np.where(position == whole, whole % 2, 1.0)
        return whole + np.where(position > whole, 1.0, 0.5 if kind == 2 else 0.0)
    a, b = _PLOTTING_POSITIONS[kind]
    position = a + shares * (count + 1 - a - b)
    whole = np.floor(position + _ROUNDING)
    return np.where(position - whole < _ROUNDING, whole, position)


def fivenum(x: Any) -> Floats:
    """Tukey's minimum, lower hinge, median, upper hinge and maximum, without missing values.

    >>> fivenum([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72]).tolist()
    [21.0, 40.0, 53.0, 65.0, 72.0]
    """
    return _five_numbers(numbers(x))[0]


def _five_numbers(values: Floats) -> tuple[Floats, int]:
    ordered = Ordered(blocks_of(values))
    last = ordered.count - 1
    hinge = last // 2 / 2
    return ordered.at(np.array([0, hinge, last / 2, last - hinge, last])), ordered.count


class BoxplotStats(NamedTuple):
    """Whisker, hinge, median, hinge and whisker; the count; the notch; the values beyond."""

    stats: Floats
    n: int
    conf: Floats
    out: Floats


def boxplot_stats(x: Any, coef: float = 1.5) -> BoxplotStats:
    """What a box plot draws, without missing values.

    Whiskers reach the last values within `coef` box lengths of the box; with 0, the extremes.

    >>> box = boxplot_stats([1, 2, 3, 4, 50])
    >>> box.stats.tolist(), box.out.tolist()
    ([1.0, 2.0, 3.0, 4.0, 4.0], [50.0])
    """
    if not isinstance(coef, Real) or not coef >= 0:
        raise OgiveError(f"coef={coef!r} must be a number from 0, such as 1.5.")
    values = numbers(x)
    stats, count = _five_numbers(values)
    _, lower, median, upper, _ = stats.tolist()
    notch = 1.58 * (upper - lower) / math.sqrt(max(count, 1))
    low, high = lower - coef * (upper - lower), upper + coef * (upper - lower)
    out = values[(values < low) | (values > high)] if coef else np.empty(0)
    if out.size:
        inside = values[(values >= low) & (values <= high)]
        stats[0], stats[-1] = inside.min(), inside.max()
    return BoxplotStats(stats, count, np.array([median - notch, median + notch]), out)
