"""Variance regression: a model for the squared residuals of a fitted mean."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.lazy import by_rows
from ogive.data.sources import as_source
from ogive.data.tables import Table
from ogive.errors import OgiveError, check_choice, check_positive, warn
from ogive.formula.design import Design
from ogive.formula.model_data import ModelData
from ogive.formula.parser import parse_formula
from ogive.formula.terms import update_formula
from ogive.inference.protocols import model_name
from ogive.models import nearby
from ogive.models.base import Fit, check_prediction, common_fields, remembered
from ogive.models.coefficients import Coefficients
from ogive.models.groups import by_group
from ogive.models.variance_call import VarianceCall
from ogive.models.variance_spread import default_formula, fit_spread
from ogive.numerics.moments import present
from ogive.report import summary as layout
from ogive.report.numbers import counted
from ogive.solvers.local.surface import Interpolated

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution

_METHODS = {
    "local": "local likelihood with a log link",
    "loess": "a loess of the squared residuals",
    "linear": "linear on the log scale",
    "constant": "constant",
}
_FAMILIES = {
    "normal": "Normal",
    "beta": "Beta",
    "gamma": "Gamma",
    "lognormal": "LogNormal",
    "negative_binomial": "NegativeBinomial",
}
_SPELLINGS = {"gaussian": "normal", "log_normal": "lognormal", "log-normal": "lognormal"}


def variance_model(
    mean_fit: Any,
    formula: str | None = None,
    *,
    method: str = "local",
    span: float = 0.75,
    degree: int = 2,
    family: str = "normal",
) -> VarianceModel | Any:
    """Model how the variance changes, and join it with the mean in a distribution.

    Args:
        mean_fit: A fit from `lm`, `glm` or `loess`. Its `weights`, `subset` and `by` apply here.
        formula: One-sided, such as `"~ x"`. By default it has the predictors of the mean.
        method: `"local"` (local likelihood, always positive), `"loess"` (a plain smooth of the
            squared residuals), `"linear"` (with a log link) or `"constant"`.
        span, degree: As for `loess`, for the first two methods.
        family: The distribution that is given this mean and variance: `"normal"`, `"beta"`,
            `"gamma"`, `"lognormal"` or `"negative_binomial"`.

    >>> import ogive as og
    >>> mean = og.loess("accel ~ times", og.datasets.load("mcycle"), span=0.3)
    >>> og.variance_model(mean, span=0.5).distribution({"times": [10, 30]}).sd().round()
    array([ 2., 31.])
    """
    is_grouped = hasattr(mean_fit, "grouping")
    name = mean_fit.call.model if is_grouped else model_name(mean_fit, "variance_model")
    if name not in ("lm", "glm", "loess"):
        raise OgiveError(
            f"variance_model() takes a mean from lm(), glm() or loess(), not {name}()."
        )
    family = _SPELLINGS.get(str(family), family)
    check_choice("method", method, _METHODS)
    check_choice("family", family, _FAMILIES)
    check_choice("degree", degree, (0, 1, 2))
    check_positive("span", span, "0.75")
    options = {"method": method, "span": span, "degree": degree, "family": family}
    call = VarianceCall.of(mean_fit.call, formula, options)
    if is_grouped:
        if mean_fit.grouping is None:
            raise OgiveError("A loaded model holds no residuals. Fit again with update(data=...).")
        return by_group(call, mean_fit.grouping.source, mean_fit.by)
    chosen = default_formula(mean_fit, method) if formula is None else formula
    data = call.prepare(mean_fit.training.source, [chosen])
    rows, spread = fit_spread(call, mean_fit, data)
    fit = VarianceModel(
        **common_fields(call, data, rows.counts),
        mean_fit=mean_fit,
        variance_design=data.designs[1],
        spread=spread,
    )
    if method == "loess":
        fit.variance()  # refuses a smooth that dips below zero
    return fit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class VarianceModel(Fit):
    """What `variance_model` gives. Its predictions are those of `mean_fit`."""

    call: VarianceCall
    mean_fit: Fit
    variance_design: Design
    spread: float | Fit | Interpolated  # the variance itself, a glm of it, or a smooth

    @property
    def designs(self) -> tuple[Design, ...]:
        return self.design, self.variance_design

    @property
    def formula(self) -> str:
        """The one-sided formula of the variance."""
        return self.variance_design.formula

    def observed(self, new: Any = None) -> Floats:
        return self.mean_fit.observed(new)

    def variance(self, new: Any = None, *, weights: Any = None) -> Floats:
        """The variance of the response in each row, which is divided by `weights`.

        >>> import ogive as og
        >>> mean = og.lm("dist ~ speed", og.datasets.load("cars"))
        >>> og.variance_model(mean, method="linear").variance({"speed": [10, 20]}).round()
        array([117., 321.])
        """
        data = self.rows_of(new, weights=weights)
        return self._unit_variance(data) / nearby.precisions(self, data)

    def _unit_variance(self, data: ModelData) -> Floats:
        spread, design = self.spread, self.variance_design
        if isinstance(spread, Interpolated):
            if self.call.options["method"] == "local":
                return np.exp(nearby.at_rows(data, design, spread.at))
            rows = nearby.gather(data, "variance_model()", design, response=False)
            return rows.place.scatter(self._positive(spread.at(rows.x), rows.x))
        used = nearby.at_rows(data, None, lambda x: np.ones(x.shape[1]))
        if not isinstance(spread, Fit):
            return used * spread
        # Rows outside the subset may hold levels that the fit has not seen.
        return used * spread.predict(None if data is self.data else data.source)

    def _positive(self, variances: Floats, x: Floats) -> Floats:
        if (wrong := variances <= 0).any():
            labels = nearby.predictor_labels(self.variance_design, "", "")
            ranges = zip(labels, x[:, wrong].min(axis=1), x[:, wrong].max(axis=1), strict=True)
            where = " and ".join(f"{label} from {low:g} to {high:g}" for label, low, high in ranges)
            raise OgiveError(
                f"The smooth of the squared residuals is not above zero in "
                f"{counted(int(wrong.sum()), 'row')}, with {where}, so it is no variance. "
                'Use method="local", which is always positive.'
            )
        return variances

    def distribution(self, new: Any = None, *, weights: Any = None) -> Distribution:
        """For each row, the member of the family that has the fitted mean and variance.

        >>> import ogive as og
        >>> mean = og.loess("dist ~ speed", og.datasets.load("cars"))
        >>> og.variance_model(mean, family="gamma").distribution({"speed": [10]}).cdf(30).round(2)
        array([0.85])
        """
        from ogive.distributions.lazy import distribution_of

        new, family = None if new is None else as_source(new), self.call.options["family"]
        mean, variance = self.predict(new), self.variance(new, weights=weights)
        return distribution_of(partial(_from_moments, family), mean, variance)

    def predict(
        self,
        new: Any = None,
        *,
        type: str = "response",
        interval: str | None = None,
        level: float = 0.95,
        weights: Any = None,
    ) -> Any:
        """As for the mean's fit, but a "prediction" interval is that of `distribution`."""
        check_prediction(type, interval, level)
        new = None if new is None else as_source(new)
        if interval != "prediction":
            return self.mean_fit.predict(new, type=type, interval=interval, level=level)
        check_choice("type", type, ("response",))
        of_mean = self.mean_fit.predict(new, interval="confidence")
        columns = {name: by_rows(np.asarray, of_mean[name]) for name in ("fit", "se_fit")}
        columns["lower"], columns["upper"] = self.distribution(new, weights=weights).interval(level)
        return (self.training.source if new is None else new).table(columns, self.library)

    def residuals(self, type: str = "response") -> Floats:
        """Observed less the mean; "pearson" divides that by the fitted standard deviation."""
        check_choice("type", type, ("response", "pearson"))
        residuals = self.observed() - self.fitted
        return residuals if type == "response" else residuals / np.sqrt(self.variance())

    def _training_columns(self) -> dict[str, Floats]:
        columns, sd = super()._training_columns(), np.sqrt(self.variance())
        return columns | {".sd": sd, ".std_resid": columns[".resid"] / sd}

    def _linear(self) -> Any:
        if not isinstance(self.spread, Fit):
            raise _NoCoefficients(
                'Only method="linear" has coefficients. Those of the mean are in fit.mean_fit.'
            )
        return self.spread

    @property
    def coef(self) -> Coefficients:
        """For the linear method, the coefficients of the log variance."""
        return self._linear().coef

    def vcov(self) -> Floats:
        """For the linear method, the covariance of `coef`."""
        return self._linear().vcov()

    def model_matrix(self) -> Floats:
        """For the linear method, the model matrix of the log variance."""
        return self._linear().model_matrix()

    def tidy(
        self, conf_int: bool = False, level: float = 0.95, exponentiate: bool = False
    ) -> Table:
        """For the linear method, one row for each coefficient of the log variance."""
        return self._linear().tidy(conf_int, level, exponentiate)

    @remembered
    def _sd_quartiles(self) -> Floats:
        variances = np.asarray(self._unit_variance(self.training))
        return np.quantile(np.sqrt(present(variances)), layout.QUARTILES)

    def _glance(self) -> dict[str, Any]:
        least, _, median, _, greatest = self._sd_quartiles.tolist()
        return {"min_sd": least, "median_sd": median, "max_sd": greatest, "nobs": self.nobs}

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Any:
        """A new fit of both parts. A two-sided formula and other options go to the mean."""
        if formula is not None and parse_formula(formula).response is None:
            options["variance"], formula = update_formula(self.variance_design.terms, formula), None
        own = self.call.take_own(options)
        is_same = formula is None and data is None and not options
        mean = self.mean_fit if is_same else self.mean_fit.update(formula, data, **options)
        return variance_model(mean, **own)

    def summary(self) -> layout.Summary:
        """How the variance was modelled, and the standard deviations that came of it."""
        options, parts = self.call.options, list[str | layout.Grid](self.heading())
        if isinstance(self.spread, Fit):
            names, title = self.spread.design.names, "Coefficients of the log variance:"
            parts += [*layout.coefficient_lines(names, self._linear()._tests(), title=title), ""]
        parts += [*layout.residual_quartiles(self._sd_quartiles, "Fitted standard deviations:"), ""]
        parts += [f"Variance: {_METHODS[options['method']]}"]
        parts += [f"Distribution: {options['family']}, with the fitted mean and variance"]
        parts += [f"Number of Observations: {self.nobs}", *layout.missing_lines(self.missing)]
        return layout.Summary(tuple(parts))


class _NoCoefficients(OgiveError, AttributeError):
    """So that `hasattr(fit, "coef")` is False."""


def _from_moments(family: str, mean: Floats, variance: Floats) -> Distribution:
    from ogive import dist

    # Near the Poisson limit, chance alone takes some estimates below it.
    if family == "negative_binomial" and (count := int(np.count_nonzero(variance < mean))):
        warn(
            f"In {counted(count, 'row')} the fitted variance is below the mean, which no negative "
            "binomial distribution allows. They get the Poisson, whose variance is its mean."
        )
        variance = np.maximum(variance, mean)
    return getattr(dist, _FAMILIES[family]).from_moments(mean, variance)
