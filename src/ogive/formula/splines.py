"""Regression splines: `bs`, natural `ns`, and `periodic`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.formula.learners import (
    Argument,
    Learner,
    column,
    constant,
    finite,
    finite_constants,
    summary_of,
)
from ogive.formula.values import Columns, Misuse, Value, flag, mark_undefined, numbers, whole_number
from ogive.numerics.order import quantiles

MOST_DF = 500

State = dict[str, Any]


def _learn_bs(
    x: Argument,
    df: Argument = None,
    knots: Argument = None,
    degree: Argument = 3.0,
    intercept: Argument = False,
    boundary_knots: Argument = None,
) -> State:
    order = whole_number(constant(degree, "degree"), "degree", 1, 10)
    return _learn(column(x), df, knots, intercept, boundary_knots, order) | {"degree": order}


def _learn_ns(
    x: Argument,
    df: Argument = None,
    knots: Argument = None,
    intercept: Argument = False,
    boundary_knots: Argument = None,
) -> State:
    return _learn(column(x), df, knots, intercept, boundary_knots, 1) | {"degree": 3}


def _learn(
    x: Blocks[Value], df: Argument, knots: Argument, intercept: Argument, ends: Argument, least: int
) -> State:
    """The knots of a spline that has `least` columns without interior knots or an intercept."""
    whole = flag(constant(intercept, "intercept"), "intercept")
    boundary = summary_of(x)[-2:] if ends is None else finite_constants(ends, "Boundary.knots")
    if len(boundary) != 2 or boundary[0] == boundary[1]:
        raise Misuse("it needs two different boundary knots, or a column that is not constant.")
    low, high = sorted(boundary)
    interior: list[float] = []
    if knots is not None:
        interior = sorted(finite_constants(knots, "knots"))
        if len(interior) > MOST_DF or not all(low <= knot <= high for knot in interior):
            raise Misuse(f"it takes at most {MOST_DF} knots, all between {low:g} and {high:g}.")
    elif df is not None:
        count = whole_number(constant(df, "df"), "df", least + whole, MOST_DF) - least - whole
        inside = finite(x).map(lambda v: v if ends is None else v[(low <= v) & (v <= high)])
        interior = _off_the_ends(quantiles(inside, np.linspace(0, 1, count + 2)[1:-1]), low, high)
    return {"interior": interior, "boundary": [low, high], "intercept": whole}


def _off_the_ends(knots: Floats, low: float, high: float) -> list[float]:
    """Ties can put a quantile on the boundary. As in R, it moves an eighth of the way inwards."""
    if not len(knots):
        return []
    if not (knots[-1] > low and knots[0] < high):
        raise Misuse("ties put all of its knots on the boundary. Give knots = c(...) instead.")
    knots[knots == low] = low + (knots[knots > low][0] - low) / 8
    knots[knots == high] = high - (high - knots[knots < high][-1]) / 8
    return knots.tolist()


def _spline(knots: Floats, weights: Floats, degree: int) -> Any:
    """One spline for each column of `weights`, which combines the B-splines on the knots."""
    from scipy.interpolate import BSpline

    return BSpline.construct_fast(knots, np.ascontiguousarray(weights), degree)


def _b_splines(state: State) -> Any:
    degree, (low, high) = state["degree"], state["boundary"]
    knots = np.array([low] * (degree + 1) + state["interior"] + [high] * (degree + 1), float)
    first = 0 if state["intercept"] else 1
    return _spline(knots, np.eye(len(knots) - degree - 1)[:, first:], degree)


def _as_columns(evaluate: Callable[[Floats], Floats]) -> Callable[[Value], Value]:
    def apply(x: Value) -> Value:
        values = numbers(x)
        with np.errstate(all="ignore"):
            basis = mark_undefined(evaluate(values).T, values)
        return Columns(basis, tuple(str(place + 1) for place in range(len(basis))))

    return apply


def _build_ns(state: State) -> Callable[[Value], Value]:
    splines, (low, high) = _b_splines(state), state["boundary"]
    # The combinations with no curvature at either end; the QR's choice among them is also R's.
    free = np.linalg.qr(splines([low, high], nu=2).T, "complete").Q[:, 2:]
    natural = _spline(splines.t, splines.c @ free, 3)
    slopes = natural([low, high], nu=1)

    def evaluate(values: Floats) -> Floats:
        inside = np.clip(values, low, high)
        basis, beyond = natural(inside), np.flatnonzero(inside != values)
        distance = values[beyond] - inside[beyond]
        basis[beyond] += distance[:, None] * slopes[(distance > 0).astype(np.intp)]
        return basis

    return _as_columns(evaluate)


def _learn_periodic(x: Argument, period: Argument, df: Argument = 6.0) -> State:
    column(x)
    length = finite_constants(period, "period")[0]
    if length <= 0:
        raise Misuse("period must be above zero, such as 12 for months.")
    return {"period": length, "df": whole_number(constant(df, "df"), "df", 3, MOST_DF)}


def _build_periodic(state: State) -> Callable[[Value], Value]:
    """Cubic B-splines on evenly spaced knots, wrapped around, less one for the intercept."""
    count, period = state["df"] + 1, state["period"]
    wrapped = np.eye(count)[np.arange(count + 3) % count, 1:]
    splines = _spline(np.arange(-3, count + 4) * period / count, wrapped, 3)
    return _as_columns(lambda values: splines(values % period))


SPLINES = {
    "bs": Learner(_learn_bs, lambda state: _as_columns(_b_splines(state))),
    "ns": Learner(_learn_ns, _build_ns),
    "periodic": Learner(_learn_periodic, _build_periodic),
}
