"""Functions that learn from all the rows, and the simplest of them: summaries and `scale`.

A learner gets each column argument as `Blocks` and returns a state of plain lists and numbers.
The state is kept in the design, so that one new row is encoded as it would be among many.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.formula.values import Constant, Misuse, Value, elementwise, numbers, vector
from ogive.numerics.moments import Moments, block_moments, moments
from ogive.numerics.order import quantiles

type Argument = Blocks[Value] | Constant


class Learner(NamedTuple):
    """`learn(*arguments)` gives a state; `build(state)` gives a function of the column arguments.

    Without `build`, the state is itself the value of the call.
    """

    learn: Callable[..., Any]
    build: Callable[[Any], Callable[..., Value]] | None = None


def column(x: Argument) -> Blocks[Value]:
    """An argument that must have a value for each row."""
    if not isinstance(x, Blocks):
        raise Misuse("it needs a column, not a constant.")
    return x


def constant(value: Argument, argument: str) -> Constant:
    """An argument that must not depend on the row."""
    if isinstance(value, Blocks):
        raise Misuse(f"{argument} must be a constant, not a column.")
    return value


def finite_constants(value: Argument, argument: str) -> list[float]:
    """An argument that must be finite numbers."""
    values = numbers(vector(constant(value, argument)))
    if not np.isfinite(values).all():
        raise Misuse(f"{argument} must be finite.")
    return values.tolist()


def finite(x: Argument) -> Blocks[Floats]:
    """The finite values of a column. The others are left out or refused when rows are encoded."""

    def step(value: Value) -> Floats:
        values = numbers(value)
        usable = np.isfinite(values)
        return values if usable.all() else values[usable]

    return column(x).map(step)


def summary_of(x: Argument) -> Moments:
    """The moments of a column that has some values."""
    found = moments(finite(x)) if isinstance(x, Blocks) else block_moments(numbers(vector(x)))
    if not found.size:
        raise Misuse("all of its values are missing.")
    return found


def _summary(pick: Callable[[Moments], float]) -> Learner:
    return Learner(lambda x, *, na_rm=True: pick(summary_of(x)))


def _extreme(pick: Callable[..., float], field: str) -> Learner:
    def learn(x: Argument, *others: Argument, na_rm: Argument = True) -> float:
        return pick(getattr(summary_of(value), field) for value in (x, *others))

    return Learner(learn)


def _quantile(
    x: Argument, probs: Argument = (0.0, 0.25, 0.5, 0.75, 1.0), *, na_rm: Argument = True
) -> Any:
    shares = finite_constants(probs, "probs")
    if not all(0 <= share <= 1 for share in shares):
        raise Misuse("probs must be between 0 and 1.")
    found = quantiles(finite(x), shares).tolist()
    return found[0] if len(found) == 1 else found


def _learn_scale(x: Argument, center: Argument = True, scale: Argument = True) -> list[float]:
    found = summary_of(column(x))
    origin = found.mean if center is True else finite_constants(center, "center")[0]
    if scale is True:
        squares = found.squares + found.size * (found.mean - origin) ** 2
        unit = math.sqrt(squares / max(found.size - 1, 1))
    else:
        unit = 1.0 if scale is False else finite_constants(scale, "scale")[0]
    if not unit:
        raise Misuse("the column is constant, so it cannot be scaled. Remove the term.")
    return [origin, unit]


def _build_scale(state: list[float]) -> Callable[..., Value]:
    origin, unit = state
    return elementwise(lambda values: (values - origin) / unit)


SUMMARIES = {
    "mean": _summary(lambda found: found.mean),
    "sum": _summary(lambda found: found.mean * found.size),
    "var": _summary(lambda found: found.variance),
    "sd": _summary(lambda found: math.sqrt(found.variance)),
    "range": Learner(lambda x, *, na_rm=True: list(summary_of(x)[-2:])),
    "min": _extreme(min, "min"),
    "max": _extreme(max, "max"),
    "median": Learner(lambda x, *, na_rm=True: _quantile(x, 0.5)),
    "quantile": Learner(_quantile),
    "IQR": Learner(lambda x, *, na_rm=True: float(np.ptp(_quantile(x, (0.25, 0.75))))),
    "scale": Learner(_learn_scale, _build_scale),
}
