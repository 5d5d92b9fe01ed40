"""The test that a set of columns adds nothing: by the change in deviance, or by Wald's method."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.errors import OgiveError, check_choice
from ogive.inference import wald
from ogive.inference.protocols import Linear
from ogive.numerics.basis import Basis
from ogive.numerics.compact import Square, selector

Columns = frozenset[int]


class Change(NamedTuple):
    """What some columns add to a model without them."""

    df: int
    deviance: float


def choose_test(fit: Linear, test: str | None, usual: str | None = None) -> str:
    """One of "F", "LRT" and "Wald". A robust covariance leaves only Wald's test."""
    check_choice("test", test, (None, "F", "LRT", "Chisq", "Wald"))
    if fit.estimates.robust is not None:
        if test == "LRT":
            raise OgiveError("A likelihood-ratio test ignores the robust covariance. Omit test=.")
        return "Wald"
    if test is None:
        return usual or ("LRT" if math.isinf(fit.estimates.model_df) else "F")
    return "LRT" if test == "Chisq" else test


def deviance_test(change: Change, dispersion: float, df: float, test: str) -> dict[str, float]:
    """The columns statistic and p_value for a fall in deviance."""
    if change.df <= 0:
        return {"statistic": math.nan, "p_value": math.nan}
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = float(np.float64(max(change.deviance, 0)) / dispersion)
    return scaled_test(scaled, change.df, df if test == "F" else math.inf)


def scaled_test(chi_square: float, df: int, df_residual: float) -> dict[str, float]:
    """A chi-squared test or, where the scale has finite degrees of freedom, an F test."""
    if math.isinf(df_residual):
        return {"statistic": chi_square, "p_value": float(wald.chi_square_p_value(chi_square, df))}
    statistic = chi_square / df if df else math.nan
    return {"statistic": statistic, "p_value": float(wald.f_p_value(statistic, df, df_residual))}


class Submodels:
    """The models made of some of a fit's terms. Each is solved at most once."""

    def __init__(self, fit: Linear) -> None:
        self.fit = fit
        self.all = frozenset(range(len(fit.design.names)))
        self.columns = {label: frozenset(c) for label, c in fit.design.term_columns().items()}
        self.variables = dict(
            zip(self.columns, map(frozenset, fit.design.terms.terms), strict=True)
        )
        self.solve = cache(self._solve)

    def _solve(self, columns: Columns) -> tuple[float, int]:
        if columns == self.all:
            return self.fit.deviance, self.fit.rank
        return self.fit.submodel(np.array(sorted(columns), np.intp))

    def of(self, labels: Iterable[str]) -> Columns:
        """The columns of some terms."""
        return frozenset().union(*(self.columns[label] for label in labels))

    def containing(self, label: str) -> list[str]:
        """The interactions of which a term is a margin."""
        return [other for other, held in self.variables.items() if held > self.variables[label]]

    def change(self, tested: Columns, absent: Columns = frozenset()) -> Change:
        """What `tested` adds to the model that has all other columns but `absent`."""
        larger, larger_rank = self.solve(self.all - absent)
        smaller, smaller_rank = self.solve(self.all - absent - tested)
        return Change(
            larger_rank - smaller_rank, smaller - larger if larger_rank > smaller_rank else 0.0
        )

    def wald(self, tested: Columns, absent: Columns = frozenset()) -> dict[str, Any]:
        """The same comparison by Wald's method, with the covariance that the fit chose."""
        both, df = self._chi_square(tested | absent)
        others, others_df = self._chi_square(absent)
        return self.wald_row(max(both - others, 0) if df > others_df else math.nan, df - others_df)

    def wald_row(self, chi_square: float, df: int) -> dict[str, Any]:
        residual = self.fit.estimates.df
        return {"df": df, "df_residual": residual, **scaled_test(chi_square, df, residual)}

    def _chi_square(self, columns: Columns) -> tuple[float, int]:
        estimates = self.fit.estimates
        places = np.flatnonzero(np.isin(estimates.basis.kept, list(columns)))
        if not len(places):
            return 0.0, 0
        is_finite = np.isfinite(estimates.coef[estimates.basis.kept[places]]).all()
        if not is_finite or not estimates.can_test(len(places)):
            return math.nan, len(places)
        rows = contrasts(estimates.basis, places)
        return restricted_chi_square(rows, estimates.working, estimates.covariance), len(places)


def contrasts(basis: Basis, places: Any) -> Floats:
    """Some of the kept coefficients, each as a row that combines the working ones."""
    return basis.working_totals(selector(places, basis.rank).T).T


def restricted_chi_square(restrictions: Floats, working: Floats, covariance: Square) -> float:
    """Wald's statistic for `restrictions @ working = 0`, however nearly parallel the rows are."""
    scale = np.sqrt(np.abs(covariance.diagonal()))
    if not scale.all() or not np.isfinite(scale).all():
        return math.nan
    rows = np.linalg.qr((restrictions * scale).T).Q.T / scale
    return wald.chi_square(rows @ working, rows @ covariance @ rows.T)
