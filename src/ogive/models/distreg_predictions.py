"""What a distributional regression predicts for a block of rows."""

from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.distributions.base import Distribution
from ogive.errors import warn
from ogive.inference.estimates import Estimates
from ogive.numerics.matrix import Matrix, QuadraticForm
from ogive.report.numbers import counted
from ogive.solvers.distreg.families import FAMILIES, INVERSE_LINKS, NEAR, Family
from ogive.solvers.distreg.problem import Parts


class Predictor(NamedTuple):
    """The part of a fit that steps need. It holds no data, so it can travel to a cluster."""

    family: Family
    estimates: tuple[Estimates, ...]
    covariance: Floats

    def _columns(self, parts: Parts, j: int) -> Matrix:
        return self.estimates[j].basis.apply(parts[j].x)

    def _unlimited(self, parts: Parts, j: int) -> Floats:
        values, offset = self._columns(parts, j).times(self.estimates[j].working), parts[j].offset
        return values if offset is None else values + offset

    @np.errstate(all="ignore")
    def linear(self, parts: Parts, j: int) -> Floats:
        """Parameter `j`'s linear predictor, which is infinite in rows that are at a limit."""
        values, coef = self._unlimited(parts, j), self.estimates[j].coef
        if self.family.limits is None or not np.isinf(coef).any():
            return values
        if parts[j].x.intercept and np.isnan(coef[1:]).all():
            return np.full_like(values, coef[0])
        predictors = [self._unlimited(parts, k) for k in range(len(parts))]
        at_limit = self.family.limits.gaps(np.zeros_like(values), *predictors)[j] < NEAR
        # The only limit of mu is 0, though an infinite sigma lets its predictor drift anywhere.
        return np.where(at_limit, values * np.inf if j else -np.inf, values)

    def parameters(self, parts: Parts) -> Floats:
        """Rows x parameters."""
        links = enumerate(self.family.links)
        return np.column_stack([inverse_link(link, self.linear(parts, j)) for j, link in links])

    def form(self, parts: Parts, j: int) -> QuadraticForm:
        """For blocks like `parts`: from working columns to the variance of the predictor."""
        return self._columns(parts, j).quadratic_form(self.estimates[j].covariance)

    def linear_with_error(self, parts: Parts, j: int, form: QuadraticForm) -> Floats:
        """Rows x 2: the predictor and its standard error."""
        values, variances = self.linear(parts, j), form(self._columns(parts, j))
        return np.column_stack([values, np.sqrt(np.where(np.isinf(values), np.nan, variances))])

    def log_mean(self, parts: Parts) -> Floats:
        """The logarithm of a log-normal's mean, mu + sigma^2 / 2."""
        return self.linear(parts, 0) + inverse_link("log", 2 * self.linear(parts, 1)) / 2

    def log_mean_with_error(self, parts: Parts, forms: list[QuadraticForm]) -> Floats:
        """Rows x 2: `log_mean` and its standard error by the delta method."""
        mu, sigma = self._columns(parts, 0), self._columns(parts, 1)
        between = mu.times(self.covariance[: mu.width, mu.width :])
        together = np.einsum("ji,ij->i", between, sigma.to_array())
        slope = inverse_link("log", 2 * self.linear(parts, 1))
        variances = forms[0](mu) + slope * (2 * together + slope * forms[1](sigma))
        return np.column_stack([self.log_mean(parts), np.sqrt(variances)])


@np.errstate(divide="ignore", over="ignore")
def distribution_at(family: str, values: Floats) -> Distribution:
    """The family's distributions, for rows x parameters."""
    if family == "box_cox_normal" and (impossible := values[:, 0] <= 0).any():
        values = np.where(impossible[:, None], np.nan, values)
        rows = counted(int(impossible.sum()), "row")
        warn(f"mu is not positive in {rows}, far from the data fitted, so the result is NaN.")
    return FAMILIES[family].distribution(*values.T)


@np.errstate(over="ignore")
def inverse_link(link: str, linear: Floats) -> Floats:
    """From a linear predictor to its parameter."""
    return INVERSE_LINKS[link](linear)


def link_slope(link: str, value: Floats) -> Floats | float:
    """The derivative of a parameter by its predictor, given the parameter's value."""
    return 1.0 if link == "identity" else value if link == "log" else value * (1 - value)
