"""A fitted distributional regression."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ogive.data.columns import Floats
from ogive.data.tables import Table, make_table
from ogive.distributions.base import Distribution, Seed
from ogive.distributions.lazy import distribution_of
from ogive.errors import OgiveError, check_choice, listing
from ogive.formula.design import Design
from ogive.formula.model_data import ModelData
from ogive.formula.terms import update_formula
from ogive.inference import wald
from ogive.inference.aliasing import aliases, check_estimable
from ogive.inference.estimates import Estimates
from ogive.models.base import Fit, check_prediction, remembered
from ogive.models.coefficients import Coefficients
from ogive.models.distreg_predictions import Predictor, distribution_at, inverse_link, link_slope
from ogive.report import summary as layout
from ogive.report.numbers import LEGEND, format_number
from ogive.solvers.distreg.families import FAMILIES, PARAMETERS


def one_sided(parameter: str, formula: object) -> str:
    """The formula of sigma or nu, which must at least look like one."""
    if not isinstance(formula, str) or "~" not in formula:
        raise OgiveError(f"{parameter}={formula!r} must be a one-sided formula, such as '~ x'.")
    return formula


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

    @remembered
    def _aliases(self) -> tuple[Floats, ...]:
        blocks = self.training.all_rows
        return tuple(
            aliases(blocks.map(itemgetter(j)), e.basis) for j, e in enumerate(self.estimates)
        )

    def _rows_to_predict(self, new: Any) -> ModelData:
        data = self.rows_of(new)
        for j, basis in enumerate(e.basis for e in self.estimates):
            if new is not None and basis.rank < basis.width:
                check_estimable(data.all_rows.map(itemgetter(j)), basis, self._aliases[j])
        return data

    def parameters(self, new: Any = None) -> Table:
        """mu, sigma and any nu for each row.

        >>> import ogive as og
        >>> fit = og.distreg("dist ~ speed", og.datasets.load("cars"), "gamma")
        >>> fit.parameters({"speed": [10]}).columns
        ['mu', 'sigma']
        """
        data = self._rows_to_predict(new)
        values = data.per_row_of_all(self._predictor.parameters)
        columns = {name: values[:, j] for j, name in enumerate(self.links)}
        return data.source.table(columns, self.library)

    def distribution(self, new: Any = None) -> Distribution:
        """The family's distribution for each row, at the estimated parameters."""
        return self._distribution(self._rows_to_predict(new))

    def _distribution(self, data: ModelData) -> Distribution:
        values = data.per_row_of_all(self._predictor.parameters)
        return distribution_of(partial(distribution_at, self.family), values)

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
        j = self._position("mu" if parameter is None else parameter)
        data = self._rows_to_predict(new)
        if of_response and self.family == "lognormal":
            link, linear = "log", self._log_mean(data, interval is not None)
        else:
            link = "identity" if type == "link" else self.links[PARAMETERS[j]]
            linear = self._linear(data, j, interval is not None)
        if interval is None:
            return inverse_link(link, linear)
        centre, error = linear.T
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
                options[name] = update_formula(design.terms, one_sided(name, options[name]))
        return super().update(formula, data, **options)

    def cautions(self) -> list[str]:
        """Why some estimates are infinite or have no tests, if that is so."""
        limits, found = FAMILIES[self.family].limits, []
        if self.df_residual <= 0:
            found.append(
                "There are no residual degrees of freedom, so there are no tests or confidence "
                "intervals. Use fewer terms."
            )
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
