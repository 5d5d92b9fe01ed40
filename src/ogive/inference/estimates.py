"""Coefficients and their covariance, as lm and glm both have them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.numerics.basis import Basis
from ogive.numerics.compact import Square
from ogive.numerics.matrix import Matrix


class Local(NamedTuple):
    """A block of training rows at the solution, as the weighted least squares that it solves."""

    z: Matrix  # the working columns
    fitted: Floats  # on the response scale
    weights: Floats | None  # the working weights
    residuals: Floats  # the working residuals
    deviance_residuals: Callable[[], Floats]

    @property
    def scores(self) -> Floats:
        """Each row's contribution to the estimating equations, less its columns."""
        return self.residuals if self.weights is None else self.residuals * self.weights


@dataclass(frozen=True, eq=False)
class Robust:
    """A sandwich covariance of the working coefficients."""

    matrix: Square
    kind: str  # "HC0" to "HC3"
    clusters: dict[str, int]  # the number of groups in each cluster column


@dataclass(frozen=True, eq=False)
class Estimates:
    """All but `coef` refer to the well-conditioned working columns of `basis`."""

    coef: Floats
    basis: Basis
    working: Floats
    bread: Square  # the inverse of Z'WZ
    dispersion: float
    model_df: float  # of the model's own t tests; infinite for z tests
    robust: Robust | None = None

    @property
    def df(self) -> float:
        """The degrees of freedom of tests and intervals."""
        if self.robust is not None and self.robust.clusters:
            return min(self.robust.clusters.values()) - 1
        return self.model_df

    def can_test(self, count: int) -> bool:
        """Whether there are enough clusters for a test of so many coefficients together."""
        return self.robust is None or len(self.robust.clusters) != 1 or count <= self.df

    @property
    def covariance(self) -> Square:
        return self.dispersion * self.bread if self.robust is None else self.robust.matrix

    @cached_property
    def std_errors(self) -> Floats:
        """NaN where a coefficient is aliased or infinite, or its variance is negative."""
        if self.robust is None:
            variances = self.dispersion * self.basis.variances(self.bread)
        else:
            variances = self.basis.variances(self.robust.matrix)
        return np.sqrt(np.where(np.isfinite(self.coef) & (variances >= 0), variances, np.nan))

    def vcov(self) -> Floats:
        """The covariance of the model's coefficients."""
        matrix, undefined = self.basis.covariance(self.covariance), ~np.isfinite(self.coef)
        matrix[undefined] = matrix[:, undefined] = np.nan
        return (matrix + matrix.T) / 2

    def describe(self) -> list[str]:
        """The lines of a summary that say which covariance was chosen."""
        if self.robust is None:
            return []
        groups = [f"{name} ({count} clusters)" for name, count in self.robust.clusters.items()]
        how = f"clustered by {' and '.join(groups)}" if groups else "heteroskedasticity-robust"
        tests = "z tests" if math.isinf(self.df) else f"t tests on {self.df:.0f} degrees of freedom"
        return [f"Standard errors: {how}, {self.robust.kind}; {tests}"]
