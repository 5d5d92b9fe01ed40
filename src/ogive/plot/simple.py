"""A response and one predictor, with what it takes to score any straight line through them."""

from typing import Any, NamedTuple

import numpy as np

from ogive.errors import OgiveError
from ogive.formula.prepare import no_rows_left, prepare
from ogive.numerics.least_squares import least_squares
from ogive.plot.variables import Variable, joined, plain_name


class SimpleRegression(NamedTuple):
    """The complete rows, and the least-squares line through them."""

    x: Variable
    y: Variable
    x_mean: float
    y_mean: float
    x_squares: float  # about the mean
    slope: float
    least_rss: float

    @property
    def intercept(self) -> float:
        return self.y_mean - self.slope * self.x_mean

    @property
    def y_spread(self) -> float:
        """The standard deviation of the response, or 1 if it is constant."""
        return float(self.y.numbers.std()) or 1.0

    def rss(self, intercept: float, slope: float) -> float:
        """Any line's sum of squares: the least, and what its height and its slope add to that."""
        miss = intercept + slope * self.x_mean - self.y_mean
        return self.least_rss + len(self.x) * miss**2 + self.x_squares * (slope - self.slope) ** 2


def simple_regression(formula: str, data: Any) -> SimpleRegression:
    """Read a formula such as `y ~ x` or `log(y) ~ sqrt(x)`."""
    prepared = prepare([formula], data)
    design, terms = prepared.design, prepared.design.terms
    nodes: list[Any] = [*terms.variables.values(), terms.response]
    codings = [*design.codings.values(), design.response]
    is_plain = all(c is not None and not c.levels and len(c.columns) == 1 for c in codings)
    if len(nodes) != 2 or not is_plain or terms.offsets or not terms.intercept:
        raise OgiveError(
            f"'{formula}' must have one numeric response and one numeric predictor, as in 'y ~ x'."
        )

    def variable(node: Any) -> Variable:
        pieces: Any = prepared.frames.results(lambda frame: frame.values[node.text])
        name = plain_name(node)
        return Variable(name, joined(list(pieces)), prepared.source.time_unit(name))

    x, y = map(variable, nodes)
    if not len(x):
        raise no_rows_left()
    solution = least_squares(prepared.rows)
    if np.isnan(slope := float(solution.coef[1])):
        raise OgiveError(f"'{x.name}' is constant, so no line has a slope. Use another predictor.")
    means = float(x.numbers.mean()), float(y.numbers.mean())
    return SimpleRegression(x, y, *means, float(x.numbers.var()) * len(x), slope, solution.rss)
