"""Linear models."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.sources import restarting
from ogive.data.tables import Table, make_table
from ogive.errors import check_choice, warn
from ogive.formula.model_data import ModelData
from ogive.inference import wald
from ogive.inference.estimates import Estimates, Local
from ogive.inference.sandwich import check_vcov
from ogive.inference.term_tests import restricted_chi_square
from ogive.models.base import check_prediction, common_fields, remembered, require_numeric_response
from ogive.models.call import Call
from ogive.models.groups import by_group
from ogive.models.linear import LinearFit
from ogive.numerics.least_squares import Solution, least_squares
from ogive.numerics.matrix import Rows
from ogive.report import summary as layout
from ogive.report.numbers import format_number, format_numbers, format_p_values

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution

# A sum of squares below this share of the response's own is nothing but rounding.
NEGLIGIBLE = 1e-29
_RESIDUALS = ("response", "working", "pearson", "deviance", "standardized", "studentized")


@restarting
def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    vcov: str = "iid",
    cluster: str | Sequence[str] | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
) -> LinearModel | Any:
    """Fit a linear model by least squares.

    Args:
        formula: An R formula, such as `"y ~ x + factor(g)"`.
        data: A pandas, polars or Dask frame, an Arrow table, a dict of columns, or a file's path.
        weights: Precisions: a column's name, an expression or an array.
        subset: The rows to use: a column's name, an expression such as `"Age < 70"`, or an array.
        vcov: The covariance: `"iid"`, or `"HC0"` to `"HC3"` for unequal variances.
        cluster: A column, or a list of two, within whose groups errors may be correlated.
        contrasts: For some factors, `"treatment"`, `"sum"`, `"helmert"`, `"poly"` or `"SAS"`.
        env: Further functions and constants that the formula may use.
        by: One or more columns; each of their groups gets its own fit.

    >>> import ogive as og
    >>> fit = og.lm("child ~ parent", og.datasets.load("galton"))
    >>> fit.predict({"parent": [72]}).round(2)
    array([70.47])
    """
    check_vcov(vcov, cluster)
    options = {"weights": weights, "subset": subset, "vcov": vcov, "cluster": cluster}
    call = Call("lm", formula, options | {"contrasts": contrasts, "env": env})
    if by is not None:
        return by_group(call, data, by)
    prepared = call.prepare(data)
    require_numeric_response(prepared.design, "lm")
    fit = from_solution(call, prepared, least_squares(prepared.rows, compact=True))
    for caution in fit.cautions():
        warn(caution)
    return fit.with_covariance(vcov, clustered_default="HC1")


def from_solution(call: Call, data: ModelData, solution: Solution) -> LinearModel:
    """The fit for a solved problem."""
    common = common_fields(call, data, solution.counts)
    df = solution.counts.rows - solution.basis.rank
    rss, variance = (solution.rss, solution.rss / df) if df else (0.0, math.nan)
    bread = solution.whitener.inverse()
    return LinearModel(
        **common,
        estimates=Estimates(solution.coef, solution.basis, solution.working, bread, variance, df),
        deviance=rss,
        effects=solution.effects,
        log_weights=solution.counts.log_weights,
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LinearModel(LinearFit):
    """What `lm` gives."""

    effects: Floats  # squared, the sum of squares that each kept column explains in turn
    log_weights: float

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.estimates.dispersion)

    @property
    def sums_of_squares(self) -> dict[str, float]:
        """The total, regression and residual sums of squares; about zero without an intercept.

        >>> import ogive as og
        >>> round(og.lm("dist ~ speed", og.datasets.load("cars")).sums_of_squares["total"])
        32539
        """
        slopes = self.effects[self.design.terms.intercept :]
        explained = float(slopes @ slopes)
        return {
            "total": explained + self.deviance,
            "regression": explained,
            "residual": self.deviance,
        }

    @cached_property
    def _rounding(self) -> float:
        """The sum of squares that rounding alone could leave."""
        return NEGLIGIBLE * float(self.effects.dot(self.effects))

    @property
    def _is_constant(self) -> bool:
        return self.deviance <= self._rounding and self.sums_of_squares["total"] <= self._rounding

    def cautions(self) -> list[str]:
        """Why the errors and tests of this fit mean nothing, if that is so."""
        if not self.df_residual:
            return [
                "There are no residual degrees of freedom: the model has as many coefficients as "
                "rows, so it fits perfectly and has no standard errors. Use fewer terms."
            ]
        if self._is_constant:
            label = self.design.response_label
            return [f"The response '{label}' is constant, so R-squared and p-values are NaN."]
        if self.deviance <= self._rounding:
            return ["The fit is perfect: its standard errors and tests reflect only rounding."]
        return []

    def localiser(self) -> Callable[[Rows], Local]:
        basis, working = self.estimates.basis, self.estimates.working

        def local(rows: Rows) -> Local:
            z = basis.apply(rows.x)
            fitted = z.times(working)
            residuals = rows.net_y - fitted
            if rows.offset is not None:
                fitted += rows.offset
            return Local(
                z,
                fitted,
                rows.w,
                residuals,
                lambda: residuals if rows.w is None else residuals * np.sqrt(rows.w),
            )

        return local

    def submodel(self, columns: Integers) -> tuple[float, int]:
        """The residual sum of squares and the rank with only these columns, on the same rows."""
        basis = self.estimates.basis
        if np.array_equal(columns, np.arange(len(columns))):
            rank = int(basis.kept.searchsorted(len(columns)))
            return self.deviance + float(self.effects[rank:] @ self.effects[rank:]), rank
        bread = self.estimates.bread
        if basis.rank == basis.width < len(columns) + 500 and isinstance(bread, np.ndarray):
            # What the other columns explain is the Wald statistic for their being zero.
            others = np.delete(basis.kept_coef(np.eye(basis.rank)), columns, axis=0)
            loss = restricted_chi_square(others, self.estimates.working, bread)
            if not math.isnan(loss):
                return self.deviance + loss, len(columns)
        fewer = self.training.rows.map(lambda rows: rows._replace(x=rows.x.select(columns)))
        solution = least_squares(fewer, compact=True)
        return solution.rss, solution.basis.rank

    def residuals(self, type: str = "response") -> Floats:
        """Observed less fitted, or "pearson" (weighted), "standardized" or "studentized".

        >>> import ogive as og
        >>> og.lm("y ~ 1", {"y": [1, None, 5]}).residuals()
        array([-2., nan,  2.])
        """
        type = {"standardised": "standardized", "studentised": "studentized"}.get(type, type)
        check_choice("type", type, _RESIDUALS)
        if type in ("standardized", "studentized"):
            return self._influence_residuals(type)
        local = self.localiser()
        if type in ("pearson", "deviance"):
            return self.training.per_row(lambda rows: local(rows).deviance_residuals())
        return self.training.per_row(lambda rows: local(rows).residuals)

    def _tests(self) -> dict[str, Floats]:
        table = super()._tests()
        if self._is_constant:
            table["statistic"] = table["p_value"] = np.full(len(table["estimate"]), np.nan)
        return table

    def tidy(
        self, conf_int: bool = False, level: float = 0.95, exponentiate: bool = False
    ) -> Table:
        """One row a coefficient: its estimate, standard error and test, and its interval if asked.

        >>> import ogive as og
        >>> og.lm("dist ~ speed", og.datasets.load("cars")).tidy(conf_int=True).columns
        ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high']
        """
        table = self._tests()
        bounds = wald.interval(table, level, self.estimates.df) if conf_int else None
        columns = wald.tidy_columns(self.design.names, table, bounds, exponentiate)
        return make_table(columns, self.library)

    def _glance(self) -> dict[str, Any]:
        explained = math.nan if self._is_constant else self.sums_of_squares["regression"]
        sizes = self.nobs, self.rank, self.design.terms.intercept
        test = self._f_statistic(), self.estimates.df
        found = overall_fit(explained, self.deviance, self.log_weights, *sizes, test)
        return {name: np.asarray(value).item() for name, value in found.items()}

    def _f_statistic(self) -> float:
        """For all coefficients but the intercept being zero."""
        first, estimates = int(self.design.terms.intercept), self.estimates
        df = self.rank - first
        if not df or not self.df_residual or self._is_constant or not estimates.can_test(df):
            return math.nan
        if estimates.robust is not None:
            covariance = estimates.covariance[first:, first:]
            return wald.chi_square(estimates.working[first:], covariance) / df
        mean_square = self.sums_of_squares["regression"] / df
        return mean_square / estimates.dispersion if estimates.dispersion else math.inf

    def predict(
        self,
        new: Any = None,
        *,
        type: str = "response",
        interval: str | None = None,
        level: float = 0.95,
        weights: Any = None,
    ) -> Any:
        """The mean in each row or, with `interval`, a table of fit, se_fit, lower and upper.

        `interval` is "confidence" for the mean or "prediction" for a new response, whose variance
        is divided by `weights`.

        >>> import ogive as og
        >>> fit = og.lm("dist ~ speed", og.datasets.load("cars"))
        >>> [round(x, 1) for x in fit.predict({"speed": [21]}, interval="prediction").row(0)]
        [65.0, 3.2, 33.4, 96.6]
        """
        check_prediction(type, interval, level)
        data = self.rows_of(new, weights=weights)
        if interval is None:
            return self.linear_predictor(data)
        mean, error = self.linear_predictor(data, std_errors=True).T
        spread = error if interval == "confidence" else self._spread(data, error)
        margin = wald.critical_value(level, self.estimates.df) * spread
        columns = {"fit": mean, "se_fit": error, "lower": mean - margin, "upper": mean + margin}
        return data.source.table(columns, self.library)

    def _spread(self, data: ModelData, error: Floats) -> Floats:
        """The scale of a new response: the error of its mean together with its own noise."""
        weights: Any = 1.0
        if data.selection.weights is not None:
            weights = data.per_row(lambda rows: np.where(rows.w, rows.w, np.nan))  # type: ignore[arg-type]
        elif self.call.options["weights"] is not None:
            warn("The fit is weighted, and new rows are taken to have weight 1. Pass weights=.")
        return np.sqrt(error**2 + self.estimates.dispersion / weights)

    def distribution(self, new: Any = None, *, weights: Any = None) -> Distribution:
        """Student's t for each row, with the uncertainty of the coefficients included.

        >>> import ogive as og
        >>> fit = og.lm("child ~ parent", og.datasets.load("galton"))
        >>> fit.distribution({"parent": [72]}).quantile(0.75).round(2)
        array([71.99])
        """
        from ogive.distributions.continuous import StudentT
        from ogive.distributions.lazy import distribution_of

        data = self.rows_of(new, weights=weights)
        mean, error = self.linear_predictor(data, std_errors=True).T
        return distribution_of(
            StudentT, mean, self._spread(data, error), self.estimates.df or math.nan
        )

    @remembered
    def _residual_lines(self) -> tuple[str | layout.Grid, ...]:
        """As in R, a handful of residuals are shown themselves, and more as their quartiles."""
        title = "Residuals:" if self.call.options["weights"] is None else "Weighted Residuals:"
        if not self.df_residual:
            return title, f"ALL {self.nobs} residuals are 0: no residual degrees of freedom!"
        if self.df_residual > 5 or self.nobs > 10:
            return tuple(layout.residual_quartiles(self.residual_quartiles, title))
        local = self.localiser()
        pieces = self.training.rows.results(
            lambda rows: [rows.place.positions() + 1, local(rows).deviance_residuals()]
        )
        numbers, residuals = np.hstack(list(pieces))
        return title, layout.named_values([f"{n:.0f}" for n in numbers], format_numbers(residuals))

    def summary(self) -> layout.Summary:
        """The call, residuals, coefficients and overall fit, laid out as R lays them out."""
        names, found = self.design.names, self._glance()
        error = f"{format_number(float(f'{self.sigma:.4g}'), 7)} on {self.df_residual}"
        parts = [*self.heading(), *self._residual_lines, ""]
        parts += [*layout.coefficient_lines(names, self._tests()), ""]
        parts += [f"Residual standard error: {error} degrees of freedom"]
        parts += layout.missing_lines(self.missing)
        if found["df"]:
            r2, adjusted, f = (
                _four_digits(found[k]) for k in ("r_squared", "adj_r_squared", "statistic")
            )
            p_value = format_p_values([found["p_value"]], 4)[0]
            df = f"{found['df']} and {self.estimates.df}"
            parts += [
                f"Multiple R-squared:  {r2},\tAdjusted R-squared:  {adjusted} ",
                f"F-statistic: {f} on {df} DF,  p-value: {p_value}",
            ]
        parts += [*self.estimates.describe(), *layout.aliased_lines(names, self.estimates.coef)]
        return layout.Summary((*parts, *self.cautions()))


def overall_fit(
    explained: Any,
    rss: Any,
    log_weights: Any,
    nobs: Any,
    rank: int,
    intercept: bool,
    test: tuple[float, float] | None = None,
) -> dict[str, Any]:
    """The values of `glance`, for one fit or for arrays of them.

    `test` is an F statistic and its second degrees of freedom, in place of the usual ones.
    """
    df, df_residual = rank - intercept, nobs - rank
    spare = np.where(df_residual, df_residual, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_squared = np.divide(explained, explained + rss)
        statistic, test_df = test or (explained / df / (rss / spare), df_residual)
        log_lik = (log_weights - nobs * (np.log(2 * np.pi * rss / nobs) + 1)) / 2
    return {
        "r_squared": r_squared,
        "adj_r_squared": 1 - (1 - r_squared) * (nobs - intercept) / spare,
        "sigma": np.sqrt(rss / spare),
        "statistic": statistic,
        "p_value": wald.f_p_value(statistic, df, test_df),
        "df": df,
        "log_lik": log_lik,
        "aic": 2 * (rank + 1) - 2 * log_lik,
        "bic": np.log(nobs) * (rank + 1) - 2 * log_lik,
        "deviance": rss,
        "df_residual": df_residual,
        "nobs": nobs,
    }


def _four_digits(value: float) -> str:
    return f"{value:5.4g}".replace("nan", "NaN").replace("inf", "Inf")
