"""Distributional regression: a formula for each parameter of the response's distribution."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ogive.data.columns import Floats
from ogive.data.tables import Table, make_table
from ogive.distributions.base import Distribution, Seed
from ogive.errors import OgiveError, check_choice, listing, warn
from ogive.formula.design import Design
from ogive.formula.model_data import ModelData
from ogive.formula.terms import update_formula
from ogive.inference import wald
from ogive.inference.estimates import Estimates
from ogive.models.base import Fit, check_prediction, common_fields, require_numeric_response
from ogive.models.call import Call
from ogive.models.coefficients import Coefficients
from ogive.models.distreg_predictions import Predictor, inverse_link, link_slope
from ogive.models.groups import by_group
from ogive.report import summary as layout
from ogive.report.numbers import LEGEND, counted, format_number
from ogive.solvers.distreg import Maximum, maximise
from ogive.solvers.distreg_families import FAMILIES, PARAMETERS, find_family


def distreg(
    formula: str,
    data: Any,
    family: str = "normal",
    *,
    sigma: str = "~ 1",
    nu: str = "~ 1",
    weights: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
) -> DistributionalModel | Any:
    """Fit the location, scale and shape of a response by maximum likelihood, as gamlss does.

    Args:
        formula: An R formula for the response and its location, mu.
        data: A pandas, polars or Dask frame, an Arrow table, a dict of columns, or a file's path.
        family: `"normal"`, `"student_t"`, `"lognormal"`, `"gamma"`, `"beta"`,
            `"negative_binomial"` or `"box_cox_normal"`; or its code in gamlss, such as `"BCCG"`.
        sigma: A one-sided formula for the scale.
        nu: A one-sided formula for the shape of `"student_t"` and `"box_cox_normal"`.
        weights: How often each row counts: a column's name, an expression or an array.
        subset: The rows to use: a column's name, an expression such as `"Age < 70"`, or an array.
        contrasts: For some factors, `"treatment"`, `"sum"`, `"helmert"`, `"poly"` or `"SAS"`.
        env: Further functions and constants that the formulas may use.
        by: One or more columns; each of their groups gets its own fit.

    >>> import ogive as og
    >>> fit = og.distreg("dist ~ speed", og.datasets.load("cars"), sigma="~ speed")
    >>> fit.distribution({"speed": [10, 20]}).sd().round(1)
    array([10.1, 18.6])
    """
    chosen = find_family(family)
    others = [_one_sided("sigma", sigma), _one_sided("nu", nu)]
    if len(chosen.links) < 3 and others.pop().replace(" ", "") != "~1":
        raise OgiveError(
            f"The {chosen.name} family has no parameter nu. Leave nu= out, or use "
            "family='student_t' or 'box_cox_normal'."
        )
    options = {"family": chosen.name, "sigma": sigma, "nu": nu, "weights": weights}
    options |= {"subset": subset, "contrasts": contrasts, "env": env}
    call = Call("distreg", formula, options)
    if by is not None:
        return by_group(call, data, by)
    prepared = call.prepare(data, others)
    require_numeric_response(prepared.design, "distreg")
    fit = _from_maximum(call, prepared, maximise(prepared.all_rows, chosen))
    for caution in fit.cautions():
        warn(caution)
    return fit


def _one_sided(parameter: str, formula: object) -> str:
    if not isinstance(formula, str) or "~" not in formula:
        raise OgiveError(f"{parameter}={formula!r} must be a one-sided formula, such as '~ x'.")
    return formula


def _from_maximum(call: Call, data: ModelData, found: Maximum) -> DistributionalModel:
    df_residual, start, estimates = found.cases - len(found.covariance), 0, []
    df = df_residual if df_residual > 0 else math.nan
    for basis, working, limits in zip(found.bases, found.working, found.limits, strict=True):
        span = slice(start, start := start + basis.rank)
        coef = basis.coef(working) + limits
        estimates.append(Estimates(coef, basis, working, found.covariance[span, span], 1.0, df))
    return DistributionalModel(
        **common_fields(call, data, found.counts),
        family=call.options["family"],
        other_designs=data.designs[1:],
        estimates=tuple(estimates),
        covariance=found.covariance,
        log_lik=found.log_lik,
        df_residual=df_residual,
        iterations=found.iterations,
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DistributionalModel(Fit):
    """What `distreg` gives."""

    family: str
    other_designs: tuple[Design, ...]  # of sigma and nu
    estimates: tuple[Estimates, ...]  # of each parameter
    covariance: Floats  # of all their working coefficients
    log_lik: float
    df_residual: int
    iterations: int

    @property
    def designs(self) -> tuple[Design, ...]:
        return (self.design, *self.other_designs)

    @property
    def links(self) -> dict[str, str]:
        """The name of each parameter's link."""
        return dict(zip(PARAMETERS, FAMILIES[self.family].links, strict=False))

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased, over all parameters."""
        return len(self.covariance)

    @property
    def deviance(self) -> float:
        """Minus twice the log-likelihood, which gamlss calls the global deviance."""
        return -2 * self.log_lik

    @property
    def _predictor(self) -> Predictor:
        return Predictor(FAMILIES[self.family], self.estimates, self.covariance)

    def _position(self, parameter: str) -> int:
        check_choice("parameter", parameter, self.links)
        return PARAMETERS.index(parameter)

    def _names(self, j: int) -> list[str]:
        return [f"({PARAMETERS[j]})_{name}" if j else name for name in self.designs[j].names]

    @cached_property
    def coef(self) -> Coefficients:
        """All coefficients: mu's by R's names, the others as `(sigma)_x` and `(nu)_x`.

        >>> import ogive as og
        >>> list(og.distreg("dist ~ speed", og.datasets.load("cars"), sigma="~ speed").coef)
        ['(Intercept)', 'speed', '(sigma)_(Intercept)', '(sigma)_speed']
        """
        names = [name for j in range(len(self.designs)) for name in self._names(j)]
        return Coefficients(names, np.concatenate([e.coef for e in self.estimates]))

    def vcov(self) -> Floats:
        """The covariance of `coef`: the inverse of the joint observed information."""
        change = block_diag(*(e.basis.coef(np.eye(e.basis.rank)) for e in self.estimates))
        matrix, undefined = change @ self.covariance @ change.T, ~np.isfinite(np.asarray(self.coef))
        matrix[undefined] = matrix[:, undefined] = np.nan
        return (matrix + matrix.T) / 2

    def model_matrix(self, parameter: str = "mu") -> Floats:
        """R's model matrix for one parameter, with one row for each row used."""
        j = self._position(parameter)
        self.training.source.check_unchanged()
        return np.concatenate(list(self.training.all_rows.results(lambda p: p[j].x.to_array())))

    def tidy(
        self, conf_int: bool = False, level: float = 0.95, exponentiate: bool = False
    ) -> Table:
        """One row a coefficient, on the scale of its parameter's link, with Wald tests.

        >>> import ogive as og
        >>> og.distreg("dist ~ speed", og.datasets.load("cars")).tidy()["parameter"].to_list()
        ['mu', 'mu', 'sigma']
        """
        errors, df = np.concatenate([e.std_errors for e in self.estimates]), self.estimates[0].df
        table = wald.tests(np.asarray(self.coef), errors, df)
        bounds = wald.interval(table, level, df) if conf_int else None
        names = [name for design in self.designs for name in design.names]
        owners = [p for p, d in zip(self.links, self.designs, strict=True) for _ in d.names]
        columns = wald.tidy_columns(names, table, bounds, exponentiate)
        return make_table({"parameter": owners} | columns, self.library)

    def _glance(self) -> dict[str, Any]:
        return {
            "df": self.rank,
            "log_lik": self.log_lik,
            "aic": self.deviance + 2 * self.rank,
            "bic": self.deviance + math.log(self.df_residual + self.rank) * self.rank,
            "deviance": self.deviance,
            "df_residual": self.df_residual,
            "nobs": self.nobs,
        }

    def _parameters(self, data: ModelData) -> Floats:
        """Parameters x rows."""
        values = np.asarray(data.per_row_of_all(self._predictor.parameters))
        if self.family == "box_cox_normal" and (impossible := values[:, 0] <= 0).any():
            values[impossible] = np.nan
            rows = counted(int(impossible.sum()), "row")
            warn(
                f"mu is not positive in {rows}, far from the data fitted; the result there is NaN."
            )
        return values.T

    def parameters(self, new: Any = None) -> Table:
        """mu, sigma and any nu for each row.

        >>> import ogive as og
        >>> fit = og.distreg("dist ~ speed", og.datasets.load("cars"), "gamma")
        >>> fit.parameters({"speed": [10]}).columns
        ['mu', 'sigma']
        """
        data = self.rows_of(new)
        columns = dict(zip(self.links, self._parameters(data), strict=True))
        return data.source.table(columns, self.library)

    def distribution(self, new: Any = None) -> Distribution:
        """The family's distribution for each row, at the estimated parameters."""
        return self._distribution(self.rows_of(new))

    @np.errstate(divide="ignore", over="ignore")
    def _distribution(self, data: ModelData) -> Distribution:
        return FAMILIES[self.family].distribution(*self._parameters(data))

    def predict(
        self,
        new: Any = None,
        *,
        type: str = "response",
        interval: str | None = None,
        level: float = 0.95,
        parameter: str | None = None,
    ) -> Any:
        """The mean in each row or, with `interval`, a table of fit, se_fit, lower and upper.

        The Box-Cox normal need not have a mean, so it gives mu, its median. `parameter` asks for
        "mu", "sigma" or "nu" instead, and `type="link"` for the linear predictor.

        >>> import ogive as og
        >>> fit = og.distreg("dist ~ speed", og.datasets.load("cars"), sigma="~ speed")
        >>> fit.predict({"speed": [10, 20]}, parameter="sigma").round(1)
        array([10.1, 18.6])
        """
        check_prediction(type, interval, level)
        of_response = parameter is None and type == "response"
        if interval == "prediction" and not of_response:
            raise OgiveError(
                "A prediction interval is for the response. Use interval='confidence' with "
                "parameter= or type='link'."
            )
        j, data = self._position("mu" if parameter is None else parameter), self.rows_of(new)
        if of_response and self.family == "lognormal":
            link, linear = "log", self._log_mean(data, interval is not None)
        else:
            link = "identity" if type == "link" else self.links[PARAMETERS[j]]
            linear = self._linear(data, j, interval is not None)
        if interval is None:
            return inverse_link(link, linear)
        centre, error = np.asarray(linear).T
        if interval == "prediction":
            lower, upper = self._distribution(data).interval(level)
        else:
            margin = wald.critical_value(level, self.estimates[j].df) * error
            lower, upper = inverse_link(link, centre - margin), inverse_link(link, centre + margin)
        fit = inverse_link(link, centre)
        columns = {
            "fit": fit,
            "se_fit": error * link_slope(link, fit),
            "lower": lower,
            "upper": upper,
        }
        return data.source.table(columns, self.library)

    def _linear(self, data: ModelData, j: int, with_error: bool) -> Floats:
        predictor = self._predictor
        if not with_error:
            return data.per_row_of_all(lambda parts: predictor.linear(parts, j))
        form = data.all_rows.first(lambda parts: predictor.form(parts, j))
        return data.per_row_of_all(lambda parts: predictor.linear_with_error(parts, j, form))

    def _log_mean(self, data: ModelData, with_error: bool) -> Floats:
        predictor = self._predictor
        if not with_error:
            return data.per_row_of_all(predictor.log_mean)
        forms = data.all_rows.first(lambda parts: [predictor.form(parts, j) for j in (0, 1)])
        return data.per_row_of_all(lambda parts: predictor.log_mean_with_error(parts, forms))

    def residuals(self, type: str = "quantile", seed: Seed = 0) -> Floats:
        """Quantile residuals, which are standard normal if the model is right.

        For counts they are randomised with `seed`. The other types are "response", which is
        observed less fitted, and "pearson", which divides that by the standard deviation.
        """
        check_choice("type", type, ("quantile", "response", "pearson"))
        if type == "quantile":
            return self.distribution().z_score(self.observed(), seed)
        residuals = self.observed() - self.fitted
        if type == "response":
            return residuals
        spread = self.distribution().sd()
        return residuals / np.where(spread == 0, 1, spread)

    def _training_columns(self) -> dict[str, Floats]:
        return super()._training_columns() | {".std_resid": self.residuals()}

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Any:
        """A new fit with some arguments changed. In any formula, `.` is what that side was.

        >>> import ogive as og
        >>> fit = og.distreg("mpg ~ wt", og.datasets.load("mtcars"), sigma="~ wt")
        >>> list(fit.update(sigma="~ . + am").coef)[2:]
        ['(sigma)_(Intercept)', '(sigma)_wt', '(sigma)_am']
        """
        for name, design in zip(PARAMETERS[1:], self.other_designs, strict=False):
            if name in options:
                options[name] = update_formula(design.terms, _one_sided(name, options[name]))
        return super().update(formula, data, **options)

    def cautions(self) -> list[str]:
        """Which coefficients have their maximum at infinity, and what that means."""
        limits, found = FAMILIES[self.family].limits, []
        for j, meaning in limits.meaning.items() if limits else ():
            coef, names = self.estimates[j].coef, self._names(j)
            if infinite := [names[place] for place in np.flatnonzero(np.isinf(coef))]:
                where = "all" if np.isnan(coef[1:]).all() else "some"
                found.append(
                    f"In {where} rows {meaning}. The likelihood is highest with "
                    f"{listing(infinite)} infinite; the other estimates and all predictions are "
                    "those of that limit."
                )
        return found

    def summary(self) -> layout.Summary:
        """The call, each parameter's coefficients, and the overall fit."""
        family, found = FAMILIES[self.family], self._glance()
        parts: list[str | layout.Grid] = [*self.heading(), f"Family: {family.name} ({family.code})"]
        for (name, link), design, e in zip(
            self.links.items(), self.designs, self.estimates, strict=True
        ):
            title, table = (
                f"{name} coefficients ({link} link):",
                wald.tests(e.coef, e.std_errors, e.df),
            )
            parts += ["", *layout.coefficient_lines(design.names, table, title=title, legend=False)]
            parts += layout.aliased_lines(design.names, e.basis.coef(e.working))
        if any(isinstance(part, layout.Grid) and "" in part.header for part in parts):
            parts += ["---", LEGEND]
        deviance, aic, bic = (format_number(found[key], 7) for key in ("deviance", "aic", "bic"))
        parts += ["", f"Observations: {self.nobs}", *layout.missing_lines(self.missing)]
        parts += [
            f"Degrees of freedom: {self.rank} for the fit, {self.df_residual} residual",
            f"Global deviance: {deviance},  AIC: {aic},  BIC: {bic}",
            f"Number of Newton iterations: {self.iterations}",
        ]
        return layout.Summary((*parts, *self.cautions()))
