"""The test of no correlation, and an interval for the correlation."""

import math
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.data.tables import Table, one_row
from ogive.description.correlation import METHODS, check_lengths, pair_correlation, standardised
from ogive.description.covariances import complete, rank_covariances, ranked
from ogive.description.inputs import Columns, library_for, numbers
from ogive.description.ranks import Ranks
from ogive.errors import OgiveError, check_choice, check_level

# Fisher's z of a correlation has the variance a / (n - b): Fieller, Hartley and Pearson (1957).
_Z_VARIANCE = {"pearson": (1.0, 3), "spearman": (1.06, 3), "kendall": (0.437, 4)}
_MOST_FOR_PERMUTATIONS, _MOST_FOR_SERIES, _MOST_FOR_EXACT_KENDALL = 9, 1290, 49


class _Test(NamedTuple):
    """`below` and `above` are the chances of a correlation this low, and this high."""

    statistic: float
    df: float
    below: float
    above: float


_UNKNOWN = _Test(math.nan, math.nan, math.nan, math.nan)


def cor_test(
    x: Any, y: Any, method: str = "pearson", *, alternative: str = "two.sided", level: float = 0.95
) -> Table:
    """Test that two columns are uncorrelated, on the rows in which neither is missing.

    Gives one row: `estimate statistic df p_value conf_low conf_high n`. The statistics and
    p-values are R's. The interval comes from Fisher's z.

    >>> test = cor_test([1, 2, 3, 4, 5], [2, 1, 4, 3, 7])
    >>> round(test["estimate"][0], 3), round(test["p_value"][0], 3)
    (0.824, 0.086)
    """
    check_choice("method", method, METHODS)
    check_choice("alternative", alternative, ("two.sided", "two-sided", "less", "greater"))
    check_level(level)
    given = numbers(x, "x"), numbers(y, "y")
    check_lengths(*given)
    pair = complete(given)
    if (size := pair.shape[1]) < 3:
        raise OgiveError(f"A correlation test needs 3 rows with both values, but there are {size}.")
    estimate, test = _tested(pair, method)
    sides = {"less": test.below, "greater": test.above}
    low, high = _interval(estimate, size, method, alternative, level)
    row = {"estimate": estimate, "statistic": test.statistic, "df": test.df}
    row["p_value"] = sides.get(alternative, min(2 * min(sides.values()), 1.0))
    return one_row({**row, "conf_low": low, "conf_high": high, "n": size}, library_for(x))


def _tested(pair: Floats, method: str) -> tuple[float, _Test]:
    if method == "pearson":
        r = pair_correlation(Columns(["x", "y"], list(pair)), method)
        return r, _UNKNOWN if math.isnan(r) else _pearson(r, pair.shape[1])
    ranks = ranked(pair)
    (xx, xy), (_, yy) = rank_covariances(ranks, method).tolist()
    r = standardised(xy, xx, yy, ["x", "y"])
    test = _spearman if method == "spearman" else _kendall
    return r, _UNKNOWN if math.isnan(r) else test(r, *ranks)


def _interval(estimate: float, size: int, method: str, side: str, level: float) -> list[float]:
    from scipy.special import ndtri

    factor, lost = _Z_VARIANCE[method]
    if size <= lost:
        return [math.nan, math.nan]
    margin = float(ndtri(level if side in ("less", "greater") else (1 + level) / 2))
    margin *= math.sqrt(factor / (size - lost))
    z = math.atanh(estimate) if abs(estimate) < 1 else estimate * math.inf
    low, high = math.tanh(z - margin), math.tanh(z + margin)
    return [-1.0 if side == "less" else low, 1.0 if side == "greater" else high]


def _pearson(r: float, size: int) -> _Test:
    from scipy.special import stdtr

    df = size - 2.0
    t = r * math.sqrt(df / (1 - r * r)) if abs(r) < 1 else r * math.inf
    return _Test(t, df, float(stdtr(df, t)), float(stdtr(df, -t)))


def _spearman(rho: float, x: Ranks, y: Ranks) -> _Test:
    size = len(x.values)
    middle = (size**3 - size) / 6
    squares = middle * (1 - rho)  # of the differences between ranks
    if size > _MOST_FOR_SERIES or len(x.ties) or len(y.ties):
        return _pearson(rho, size)._replace(statistic=squares, df=math.nan)
    squares = round(squares)
    tails = (_squares_at_least(least, size) for least in (squares, round(2 * middle) - squares))
    return _Test(float(squares), math.nan, *tails)


def _squares_at_least(least: int, size: int) -> float:
    """By enumeration, or by the Edgeworth series of Best and Roberts (1975)."""
    if size <= _MOST_FOR_PERMUTATIONS:
        return float(_chances_of_squares(size)[least:].sum())
    b = 1 / size
    x = (6 * (least - 1) / (size**3 - size) - 1) * math.sqrt(size - 1)
    by_power_of_x_squared = [
        0.2274 + 0.2531 * b + 0.1745 * b * b,
        -0.0758 + 0.1033 * b + 0.3932 * b * b,
        -0.0879 * b - 0.0151 * b * b,
        0.0072 * b - 0.0831 * b * b,
        0.0131 * b * b,
        -0.00046 * b * b,
    ]
    series = x * b * sum(c * x ** (2 * k) for k, c in enumerate(by_power_of_x_squared))
    return min(max(math.erfc(x / math.sqrt(2)) / 2 + series * math.exp(-x * x / 2), 0.0), 1.0)


@cache
def _chances_of_squares(size: int) -> Floats:
    """Of each sum of squares, built up place by place for each set of the ranks used so far."""
    most, sets = (size**3 - size) // 3 + 1, np.arange(2**size)
    ways = np.zeros((len(sets), most))
    ways[0, 0] = 1
    for place, rank in product(range(size), repeat=2):
        free = sets[(np.bitwise_count(sets) == place) & (sets >> rank & 1 == 0)]
        square = (place - rank) ** 2
        ways[free | 1 << rank, square:] += ways[free, : most - square]
    return ways[-1] / math.factorial(size)


def _kendall(tau: float, x: Ranks, y: Ranks) -> _Test:
    n, t, u = len(x.values), x.ties, y.ties
    pairs = n * (n - 1)
    if n <= _MOST_FOR_EXACT_KENDALL and not len(t) and not len(u):
        chances = np.ones(1)
        for k in range(2, n + 1):  # the k-th row agrees with 0 to k - 1 before it, at equal odds
            chances = np.convolve(chances, np.full(k, 1 / k))
        agreed = round((tau + 1) * pairs / 4)
        below, above = chances[: agreed + 1].sum(), chances[agreed:].sum()
        return _Test(float(agreed), math.nan, min(float(below), 1.0), min(float(above), 1.0))
    # The variance under ties is that of Kendall (1970).
    variance = (pairs * (2 * n + 5) - sum(k * (k - 1) @ (2 * k + 5) for k in (t, u))) / 18
    variance += x.tied_pairs * y.tied_pairs / (2 * pairs)
    variance += (t * (t - 1) @ (t - 2)) * (u * (u - 1) @ (u - 2)) / (9 * pairs * (n - 2))
    z = tau * math.sqrt((pairs - x.tied_pairs) * (pairs - y.tied_pairs) / variance) / 2
    return _Test(z, math.nan, math.erfc(-z / math.sqrt(2)) / 2, math.erfc(z / math.sqrt(2)) / 2)
