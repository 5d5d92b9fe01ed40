"""The test of no correlation, and an interval for the correlation."""

from __future__ import annotations

import math
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.data.tables import Table, one_row
from ogive.description.correlation import METHODS, check_lengths, pair_correlation
from ogive.description.covariances import complete
from ogive.description.inputs import Columns, library_for, numbers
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
    pair = [numbers(x, "x"), numbers(y, "y")]
    check_lengths(*pair)
    pair = complete(pair)
    size = len(pair[0])
    if size < 3:
        raise OgiveError(f"A correlation test needs 3 rows with both values, but there are {size}.")
    estimate = pair_correlation(Columns(["x", "y"], pair), method)
    test = _Test(*[math.nan] * 4) if math.isnan(estimate) else _TESTS[method](estimate, pair)
    sides = {"less": test.below, "greater": test.above}
    low, high = _interval(estimate, size, method, alternative, level)
    row = {"estimate": estimate, "statistic": test.statistic, "df": test.df}
    row["p_value"] = sides.get(alternative, min(2 * min(sides.values()), 1.0))
    return one_row({**row, "conf_low": low, "conf_high": high, "n": size}, library_for(x))


def _interval(estimate: float, size: int, method: str, side: str, level: float) -> list[float]:
    from scipy.special import ndtri

    factor, lost = _Z_VARIANCE[method]
    if size <= lost:
        return [math.nan, math.nan]
    margin = ndtri(level if side in ("less", "greater") else (1 + level) / 2)
    margin *= math.sqrt(factor / (size - lost))
    with np.errstate(divide="ignore"):
        low, high = np.tanh(np.arctanh(estimate) + np.array([-margin, margin])).tolist()
    return [-1.0 if side == "less" else low, 1.0 if side == "greater" else high]


def _pearson(r: float, pair: list[Floats]) -> _Test:
    from scipy.special import stdtr

    df = len(pair[0]) - 2.0
    t = r * math.sqrt(df / (1 - r * r)) if abs(r) < 1 else r * math.inf
    return _Test(t, df, float(stdtr(df, t)), float(stdtr(df, -t)))


def _has_ties(pair: list[Floats]) -> bool:
    return any(len(np.unique(values)) < len(values) for values in pair)


def _spearman(rho: float, pair: list[Floats]) -> _Test:
    size = len(pair[0])
    middle = (size**3 - size) / 6
    squares = middle * (1 - rho)  # of the differences between ranks
    if size > _MOST_FOR_SERIES or _has_ties(pair):
        return _pearson(rho, pair)._replace(statistic=squares, df=math.nan)
    squares = round(squares)
    tails = (_squares_at_least(least, size) for least in (squares, 2 * middle - squares))
    return _Test(float(squares), math.nan, *tails)


def _squares_at_least(least: float, size: int) -> float:
    """By enumeration, or by the Edgeworth series of Best and Roberts (1975)."""
    if size <= _MOST_FOR_PERMUTATIONS:
        orders = np.array(list(permutations(range(size))), np.int8) - np.arange(size, dtype=np.int8)
        return float(np.mean((orders * orders).sum(axis=1) >= least))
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


def _kendall(tau: float, pair: list[Floats]) -> _Test:
    from scipy.stats import kendalltau

    n = len(pair[0])
    if n <= _MOST_FOR_EXACT_KENDALL and not _has_ties(pair):
        sides = ("less", "greater")
        tails = (float(kendalltau(*pair, method="exact", alternative=it).pvalue) for it in sides)
        return _Test(float(round((tau + 1) * n * (n - 1) / 4)), math.nan, *tails)
    # SciPy gives no z, so it comes from the variance under ties of Kendall (1970).
    t, u = (np.unique(values, return_counts=True)[1].astype(float) for values in pair)
    pairs = n * (n - 1)
    variance = (pairs * (2 * n + 5) - sum(k * (k - 1) @ (2 * k + 5) for k in (t, u))) / 18
    variance += (t @ (t - 1)) * (u @ (u - 1)) / (2 * pairs)
    variance += (t * (t - 1) @ (t - 2)) * (u * (u - 1) @ (u - 2)) / (9 * pairs * (n - 2))
    z = tau * math.sqrt((pairs - t @ (t - 1)) * (pairs - u @ (u - 1)) / variance) / 2
    return _Test(z, math.nan, math.erfc(-z / math.sqrt(2)) / 2, math.erfc(z / math.sqrt(2)) / 2)


_TESTS = {"pearson": _pearson, "spearman": _spearman, "kendall": _kendall}
