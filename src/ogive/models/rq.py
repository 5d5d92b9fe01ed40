"""Quantile regression."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import restarting
from ogive.data.tables import Table, make_table, one_row
from ogive.data.threads import capped_blas
from ogive.errors import OgiveError, check_choice, check_count, listing, warn
from ogive.formula.model_data import ModelData
from ogive.inference import quantile, wald
from ogive.inference.aliasing import aliases, check_estimable
from ogive.models.base import (
    common_fields,
    remembered,
    require_numeric_response,
)
from ogive.models.call import Call
from ogive.models.coefficients import Coefficients
from ogive.models.groups import by_group
from ogive.models.taus import QuantileFit, checked_taus
from ogive.numerics.basis import Basis
from ogive.numerics.compact import Square
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Rows
from ogive.report import summary as layout
from ogive.report.numbers import counted, format_numbers
from ogive.solvers.quantile.problem import Space
from ogive.solvers.quantile.solve import solve_quantiles, space_of, working_rows


@restarting
def rq(
    formula: str,
    data: Any,
    tau: float | Sequence[float] = 0.5,
    *,
    se: str = "nid",
    draws: int = 200,
    seed: int = 0,
    weights: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
) -> QuantileModel | Any:
    """Fit linear quantiles, at the exact optimum.

    Args:
        formula, data, subset, contrasts, env, by: As for `lm`.
        tau: A probability, or a list of them, which gives results one column for each.
        se: The standard errors: `"nid"`, `"iid"`, `"ker"` or `"boot"`. They wait until first used.
        draws, seed: The number of refits for `se="boot"`, and their seed.
        weights: The factor on each row's loss: a column's name, an expression or an array.

    >>> import ogive as og
    >>> fit = og.rq("foodexp ~ income", og.datasets.load("engel"), tau=[0.1, 0.5, 0.9])
    >>> fit.coef["income"].round(3)
    array([0.402, 0.56 , 0.686])
    """
    taus = checked_taus(tau)
    check_choice("se", se, quantile.KINDS)
    draws, seed = check_count("draws", draws, 2, 10**6), check_count("seed", seed, 0, 2**64)
    options = {"tau": list(taus) if np.ndim(tau) else taus[0], "se": se, "draws": draws}
    options |= {"seed": seed, "weights": weights, "subset": subset}
    call = Call("rq", formula, options | {"contrasts": contrasts, "env": env})
    if by is not None:
        return by_group(call, data, by)
    fit = _fit(call, call.prepare(data), taus)
    for caution in fit.cautions():
        warn(caution)
    return fit


def _fit(call: Call, data: ModelData, taus: tuple[float, ...]) -> QuantileModel:
    require_numeric_response(data.design, "rq")
    start = least_squares(data.rows, refine=False, compact=True)
    common = common_fields(call, data, start.counts)
    if not start.basis.rank:
        raise OgiveError("The formula has no coefficient to estimate. Use 'y ~ 1' for a quantile.")
    space = space_of(data.rows, start, data.selection.weights is not None)
    rows = working_rows(data.rows, start.basis)
    found = solve_quantiles(rows, space, taus, [start.working] * len(taus))
    return QuantileModel(
        **common,
        taus=taus,
        unique=tuple(vertex.level is None for vertex in found),
        basis=start.basis,
        space=space,
        working=np.array([vertex.coef for vertex in found]),
        slacks=np.array([vertex.slack for vertex in found]),
        log_weights=start.counts.log_weights,
        is_close=bool(start.rss <= 1e-12 * (start.effects @ start.effects)),
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class QuantileModel(QuantileFit):
    """What `rq` gives. With a list of taus, results have one column or table row for each."""

    unique: tuple[bool, ...]  # for each tau, whether no other coefficients fit as well
    basis: Basis
    space: Space
    working: Floats  # taus x working columns
    slacks: Floats  # for each tau, the size of a residual that is only rounding
    log_weights: float
    is_close: bool  # least squares fits so closely that the fit may be perfect

    @cached_property
    def _estimates(self) -> Floats:
        return self.basis.coef(self.working.T)

    @cached_property
    def coef(self) -> Coefficients:
        """The coefficients by name, each an array for a list of taus; NaN for an aliased one."""
        return Coefficients(self.design.names, self._shaped(self._estimates))

    @property
    def rank(self) -> int:
        """The number of coefficients at each tau that are not aliased."""
        return self.basis.rank

    @property
    def df_residual(self) -> int:
        return self.nobs - self.rank

    @property
    def _planes(self) -> quantile.Planes:
        self.training.source.check_unchanged()
        rows = working_rows(self.training.rows, self.basis)
        return quantile.Planes(rows, self.space, self.taus, self.working, self.slacks)

    @remembered
    def _tally(self) -> quantile.Tally:
        return quantile.tally(self._planes)

    @remembered
    def _errors(self) -> quantile.Errors:
        options = self.call.options
        if options["se"] == "boot":
            return quantile.bootstrap(self._planes, options["draws"], options["seed"])
        with capped_blas():
            return quantile.sandwich(self._planes, options["se"])

    @remembered
    def _aliases(self) -> Floats:
        return aliases(self.training.rows, self.basis)

    def cautions(self) -> list[str]:
        """What deserves attention in the fitted quantiles."""
        if not self.df_residual:
            return ["There are no residual degrees of freedom, so every tau gives the same fit."]
        if self.is_close and not self._tally.losses.any():
            return ["The fit is perfect: all rows lie on it, so every tau gives the same fit."]
        found = []
        if shared := [tau for tau, alone in zip(self.taus, self.unique, strict=True) if not alone]:
            found.append(
                f"The solution is not unique at tau = {listing(shared)}: other coefficients fit "
                "exactly as well. This is the lowest of those fits."
            )
        for place, tau in enumerate(self.taus):
            tail = min(tau, 1 - tau)
            if tail < 0.2 and tail * self.nobs < max(4, self.rank):
                side = "below" if tau < 0.5 else "above"
                found.append(
                    f"tau = {tau} is extreme for these data: the fit has "
                    f"{counted(getattr(self._tally, side)[place], 'row')} of {self.nobs} {side} "
                    "it, so it and its errors are unreliable. Use a tau nearer to 0.5."
                )
        return found

    @cached_property
    def _unknown(self) -> Any:
        """Taus x coefficients: whether the standard error could not be estimated."""
        whitening, variances = self.space.whitening, self.basis.variances
        least = 1e-12 * variances(whitening.T @ whitening)
        return np.array([variances(square) > least for square in self._blind_squares()])

    def _blind_squares(self) -> list[Square]:
        """For each tau, the form that says how far a row reaches where no density is known."""
        directions = (blind @ self.space.whitening for blind in self._errors.blind)
        return [each.T @ each for each in directions]

    @property
    def _has_unknown(self) -> bool:
        return any(map(len, self._errors.blind)) and bool(self._unknown.any())

    def _unknown_lines(self) -> list[str]:
        if not self._has_unknown:
            return []
        names = np.array(self.design.names)[self._unknown.any(axis=0)].tolist()
        taus, se = np.array(self.taus)[self._unknown.any(axis=1)].tolist(), self.call.options["se"]
        advice = "a model for discrete responses" if se == "boot" else 'se="boot"'
        return [
            f"The standard errors of {listing(names)} cannot be estimated at tau = "
            f"{listing(taus)} and are NaN: with tied responses or too few rows, nearby quantiles "
            f"coincide and show no density. Try {advice}."
        ]

    def _explained_errors(self) -> quantile.Errors:
        for line in self._unknown_lines():
            warn(line)
        return self._errors

    def vcov(self) -> Floats:
        """The covariance of the coefficients at all taus together, in the order of `tidy`."""
        errors = self._explained_errors()
        roots = np.array([self.basis.coef(np.asarray(root)) for root in errors.roots])
        if self._has_unknown:
            roots[self._unknown] = np.nan
        return errors.joint(roots)

    def _tests(self) -> dict[str, Floats]:
        """The columns of the table of coefficients, each as taus x coefficients."""
        squares = map(self._errors.covariance, range(len(self.taus)))
        variances = np.array([self.basis.variances(square) for square in squares])
        if self._has_unknown:
            variances[self._unknown] = np.nan
        return wald.tests(self._estimates.T, np.sqrt(np.maximum(variances, 0)), self.df_residual)

    def tidy(
        self, conf_int: bool = False, level: float = 0.95, exponentiate: bool = False
    ) -> Table:
        """One row for each tau and coefficient: its estimate, standard error and test.

        >>> import ogive as og
        >>> og.rq("foodexp ~ income", og.datasets.load("engel")).tidy()["std_error"].round(3)[1]
        0.028
        """
        self._explained_errors()
        names, table = self.design.names, {k: v.ravel() for k, v in self._tests().items()}
        bounds = wald.interval(table, level, self.df_residual) if conf_int else None
        columns = wald.tidy_columns([*names] * len(self.taus), table, bounds, exponentiate)
        return self._table_by_tau(columns, len(names))

    def _glance(self) -> dict[str, Any]:
        """The likelihood is the asymmetric Laplace, whose maximum is at the fit."""
        taus, losses, n = np.array(self.taus), self._tally.losses, self.nobs
        with np.errstate(divide="ignore"):
            log_lik = n * (np.log(taus * (1 - taus) * n / losses) - 1) + self.log_weights
        columns = {"tau": taus, "loss": losses, "log_lik": log_lik}
        columns["aic"], columns["bic"] = (k * self.rank - 2 * log_lik for k in (2, math.log(n)))
        columns["df_residual"], columns["nobs"] = (
            np.full(len(taus), k) for k in (n - self.rank, n)
        )
        return {name: self._shaped(values).tolist() for name, values in columns.items()}

    def glance(self) -> Table:
        """One row for each tau, with the minimised `loss` and the likelihood that it implies.

        >>> import ogive as og
        >>> og.rq("foodexp ~ income", og.datasets.load("engel")).glance()["loss"].round().item()
        8780.0
        """
        return (make_table if self._is_list else one_row)(self._glance(), self.library)

    def test_slopes(self) -> Table:
        """The F test that all coefficients but the intercept are the same at every tau.

        >>> import ogive as og
        >>> fit = og.rq("foodexp ~ income", og.datasets.load("engel"), tau=[0.25, 0.5, 0.75])
        >>> fit.test_slopes()["statistic"].round(3).item()
        15.557
        """
        if len(self.taus) < 2 or self.rank < 2 or not self.design.terms.intercept:
            raise OgiveError(
                "The test of equal slopes needs an intercept, a predictor and several values of "
                "tau, as in rq('y ~ x', data, tau=[0.25, 0.5, 0.75])."
            )
        df, statistic = quantile.equal_slopes(self._explained_errors(), self.working, 1)
        if self._has_unknown:
            statistic = math.nan
        elif math.isnan(statistic):
            warn("The slopes' covariance is singular, so the test is NaN. Use fewer taus or terms.")
        df_residual = len(self.taus) * self.nobs - df
        p_value = float(wald.f_p_value(statistic, df, df_residual))
        row = {"df": df, "df_residual": df_residual, "statistic": statistic, "p_value": p_value}
        return one_row(row, self.library)

    def _quantiles(self, data: ModelData) -> Floats:
        """Rows x taus."""
        basis, working = self.basis, self.working

        def step(rows: Rows) -> Floats:
            fitted = basis.apply(rows.x).times(working.T)
            return (fitted if rows.offset is None else fitted + rows.offset).T

        if data is not self.data and self.rank < basis.width:
            check_estimable(data.rows, basis, self._aliases)
        return data.per_row(step)

    def _confidence(self, data: ModelData, level: float) -> tuple[Floats, Floats, Floats, Floats]:
        fit, error = self._quantiles(data), self._std_errors(data)
        margin = wald.critical_value(level, self.df_residual) * error
        return fit, error, fit - margin, fit + margin

    def _std_errors(self, data: ModelData) -> Floats:
        """Of the fitted quantiles, as rows x taus."""
        basis, errors = self.basis, self._explained_errors()
        shape = data.rows.first(lambda rows: basis.apply(rows.x.without_rows()))
        forms = [shape.quadratic_form(errors.covariance(i)) for i in range(len(self.taus))]
        blind = [shape.quadratic_form(square) for square in self._blind_squares()]

        def step(rows: Rows) -> Floats:
            z = basis.apply(rows.x)
            found = np.sqrt(np.maximum([form(z) for form in forms], 0))
            return np.where([form(z) > 1e-9 for form in blind], np.nan, found).T

        return data.per_row(step)

    def summary(self) -> layout.Summary:
        """A table of coefficients for each tau, and a count of the rows where quantiles cross."""
        names, table = self.design.names, self._tests()
        parts: list[str | layout.Grid] = [*self.heading()]
        for place, tau in enumerate(self.taus):
            part, is_last = {k: v[place] for k, v in table.items()}, tau == self.taus[-1]
            parts += [
                f"tau: {tau:.12g}",
                *layout.coefficient_lines(names, part, legend=is_last),
                "",
            ]
        parts += [self._freedom(), *layout.missing_lines(self.missing)]
        parts += [f"Standard errors: {quantile.KINDS[self.call.options['se']]}"]
        for tau, count in zip(self.taus, self._errors.flat_rows, strict=False):
            if count:
                parts += [f"  (at tau = {tau:.12g}, {counted(count, 'row')} showed no density)"]
        if len(self.taus) > 1:
            parts += [f"Crossing quantiles: {self._tally.crossings} of {self.nobs} rows"]
        parts += layout.aliased_lines(names, self._estimates[:, 0])
        return layout.Summary((*parts, *self.cautions(), *self._unknown_lines()))

    def _freedom(self) -> str:
        return f"Degrees of freedom: {self.nobs} total; {self.df_residual} residual"

    def __repr__(self) -> str:
        header = tuple(f"tau= {tau:.12g}" for tau in self.taus)
        columns = tuple(tuple(format_numbers(c, 7, nan="NA")) for c in self._estimates.T)
        grid = layout.Grid(header, columns, tuple(self.design.names))
        return "\n".join([*self.heading(), "Coefficients:", grid.text(), "", self._freedom()])
