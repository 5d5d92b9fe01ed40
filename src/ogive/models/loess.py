"""Local regression."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import restarting
from ogive.errors import check_choice, check_positive, warn
from ogive.formula.model_data import ModelData
from ogive.inference import wald
from ogive.models import nearby
from ogive.models.base import (
    Fit,
    check_prediction,
    common_fields,
    remembered,
    require_numeric_response,
)
from ogive.models.call import Call
from ogive.models.groups import by_group
from ogive.numerics.least_squares import Counts
from ogive.numerics.matrix import Place
from ogive.report import summary as layout
from ogive.report.numbers import counted, format_number
from ogive.solvers.local import spans, statistics
from ogive.solvers.local.cells import CELL_SHARE
from ogive.solvers.local.neighbourhoods import Neighbourhoods
from ogive.solvers.local.ordering import put_back
from ogive.solvers.local.smooth import ROBUST_ITERATIONS, Sample, Settings, Smooth, Undetermined
from ogive.solvers.local.statistics import Covariance, Smoother, Traces
from ogive.solvers.local.surface import Direct, Interpolated

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution

_MOST_FITTED_AT_ONCE = 2000


@restarting
def loess(
    formula: str,
    data: Any,
    *,
    span: float | str = 0.75,
    degree: int = 2,
    family: str = "gaussian",
    surface: str = "interpolate",
    period: nearby.Period = None,
    normalize: bool = True,
    weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
) -> LoessModel | Any:
    """Fit a smooth surface in one to four numeric predictors, by local polynomials.

    Args:
        formula, data, weights, subset, env, by: As for `lm`.
        span: The share of the rows in each neighbourhood, or `"auto"` for the best by AICc.
        degree: Of the local polynomials: 0, 1 or 2.
        family: `"gaussian"`, or `"symmetric"` to resist outliers.
        surface: `"interpolate"` between fits at a few points, or `"direct"` for a fit at each.
        period: The length of a cyclic predictor's cycle or, with several, a dict by name.
        normalize: Whether several predictors are put on a common scale.

    >>> import ogive as og
    >>> og.loess("dist ~ speed", og.datasets.load("cars")).predict({"speed": [10, 20]}).round(2)
    array([21.87, 56.46])
    """
    if not (isinstance(span, str) and span == "auto"):
        check_positive("span", span, '0.75, or "auto"')
    check_choice("degree", degree, (0, 1, 2))
    check_choice("family", family, ("gaussian", "symmetric"))
    check_choice("surface", surface, ("interpolate", "direct"))
    check_choice("normalize", normalize, (True, False))
    options = {"span": span, "degree": degree, "family": family, "surface": surface}
    others = {"period": period, "normalize": normalize, "weights": weights, "subset": subset}
    call = Call("loess", formula, options | others | {"env": env})
    if by is not None:
        return by_group(call, data, by)
    prepared = call.prepare(data)
    require_numeric_response(prepared.design, "loess")
    problem = _Problem.of(call, prepared)
    found, near, work = problem.begun()
    fit = LoessModel(**common_fields(call, prepared, problem.counts), span=near.span, surface=found)
    if work is not None:
        vars(fit)["_work"] = work
    for axis in near.idle_squares:
        warn(
            f"'{problem.labels[axis]}' has only two values, so the curve between them is "
            "arbitrary. Use degree=1 for a straight line, or by= for a smooth at each value."
        )
    return fit


class _Problem(NamedTuple):
    """The training rows, and how to smooth them. The span is NaN if it is to be chosen."""

    sample: Sample
    settings: Settings
    labels: list[str]
    counts: Counts
    place: Place

    @staticmethod
    def of(call: Call, data: ModelData) -> _Problem:
        advice = "Use by= for a smooth in each group, or lm() with ns() for more terms."
        labels, options = nearby.predictor_labels(data.design, "loess()", advice), call.options
        period = nearby.periods(options["period"], labels)
        rows = nearby.gather(data, "loess()", data.design)
        settings = Settings(
            math.nan if options["span"] == "auto" else float(options["span"]),
            int(options["degree"]),
            robust=options["family"] == "symmetric",
            direct=options["surface"] == "direct",
        )
        sample = Sample.of(rows.x, rows.y, rows.w, period, options["normalize"])
        return _Problem(sample, settings, labels, rows.counts, rows.place)

    def begun(self) -> tuple[Interpolated | Direct, Neighbourhoods, _Work | None]:
        """What predictions need. A large direct surface leaves the fits at its rows for later."""
        settings = self.settings
        needs_rows = settings.robust or math.isnan(settings.span)
        if settings.direct and not needs_rows and self.counts.rows > _MOST_FITTED_AT_ONCE:
            with suppress(Undetermined):
                surface = Direct.without_fitting(self.sample, settings)
                return surface, surface.near, None
        work = self.solved()
        return (Direct if settings.direct else Interpolated).of(work.smooth), work.smooth.near, work

    def solved(self) -> _Work:
        fit = spans.best_smooth if math.isnan(self.settings.span) else spans.smooth_or_explain
        found = fit(self.sample, self.settings, self.labels)
        return _Work(self.place, found, Smoother(found))


class _Work(NamedTuple):
    """The local fits to the training rows, which a saved model does without."""

    place: Place
    smooth: Smooth
    smoother: Smoother

    def per_row(self, values: Floats) -> Floats:
        return self.place.scatter(put_back(values, self.smooth.sample.order))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoessModel(Fit):
    """What `loess` gives. Its errors and degrees of freedom wait until they are first used."""

    span: float
    surface: Interpolated | Direct

    @cached_property
    def _work(self) -> _Work:
        return _Problem.of(self.call, self.training).solved()

    @remembered
    def traces(self) -> Traces:
        """R's trace.hat, enp and one.delta, as `trace`, `enp` and `delta1`."""
        return self._work.smoother.traces

    @remembered
    def deviance(self) -> float:
        """The weighted sum of squared residuals: for the symmetric family, of pseudo-values."""
        return self._work.smooth.residual_squares()

    @remembered
    def _covariance(self) -> Covariance | None:
        return None if isinstance(self.surface, Direct) else self._work.smoother.covariance

    @property
    def _interpolates(self) -> bool:
        return self.traces.delta1 < 1e-8

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.nan if self._interpolates else math.sqrt(self.deviance / self.traces.delta1)

    @remembered
    def df_residual(self) -> float:
        """The degrees of freedom of the t distribution in intervals."""
        if self._interpolates:
            return math.nan
        return self.traces.delta1**2 / self._work.smoother.delta2

    def cautions(self) -> list[str]:
        """Why the errors of this fit mean nothing, if that is so."""
        if not self._interpolates:
            return []
        return ["The smooth passes through every row, so it has no errors. Use a larger span."]

    def _glance(self) -> dict[str, Any]:
        return {
            "span": self.span,
            "enp": self.traces.enp,
            "sigma": self.sigma,
            "aicc": spans.aicc(self.deviance, self.traces.trace, self.nobs),
            "deviance": self.deviance,
            "df_residual": self.df_residual,
            "nobs": self.nobs,
        }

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
        >>> fit = og.loess("dist ~ speed", og.datasets.load("cars"))
        >>> [round(x, 1) for x in fit.predict({"speed": [20]}, interval="confidence").row(0)]
        [56.5, 4.0, 48.3, 64.6]
        """
        check_prediction(type, interval, level)
        data = self.rows_of(new, weights=weights)
        if interval is None:
            return self._means(data)
        mean, error = self._means_and_errors(data)
        spread = error if interval == "confidence" else self._spread(data, error)
        margin = wald.critical_value(level, self.df_residual) * spread
        columns = {"fit": mean, "se_fit": error, "lower": mean - margin, "upper": mean + margin}
        return data.source.table(columns, self.library)

    def _means(self, data: ModelData) -> Floats:
        if data is not self.data:
            return self._where_defined(data, self.surface.at)
        data.source.check_unchanged()
        return self._work.per_row(self._work.smooth.fitted)

    def _means_and_errors(self, data: ModelData) -> tuple[Floats, Floats]:
        for caution in self.cautions():
            warn(caution)
        surface: Any = self.surface
        covariance = self._covariance
        both = self._where_defined(
            data, lambda x: np.column_stack(surface.with_variances(x, covariance))
        )
        return both[:, 0], self.sigma * np.sqrt(np.maximum(both[:, 1], 0))

    def _where_defined(self, data: ModelData, function: Any) -> Floats:
        """A function of the predictors in each row; NaN, with a warning, off the surface."""
        space = self.surface.space
        if isinstance(self.surface, Direct):
            rows = nearby.gather(data, 'surface="direct"', self.design, response=False)
            values = function(rows.x)
            if count := int(np.isnan(np.atleast_2d(values.T)[0]).sum()):
                warn(
                    f"The prediction is NaN for {counted(count, 'row')} with too few distinct "
                    "points nearby. Use a larger span."
                )
            return rows.place.scatter(values)
        if count := nearby.count_rows(data, self.design, space.outside):
            warn(
                f"The prediction is NaN for {counted(count, 'row')} outside the range of the data. "
                'Fit with surface="direct" to extrapolate.'
            )
        return nearby.at_rows(
            data, self.design, lambda x: np.where(space.outside(x), np.nan, function(x).T).T
        )

    def _spread(self, data: ModelData, error: Floats) -> Floats:
        """The scale of a new response: the error of its mean together with its own noise."""
        return np.sqrt(error**2 + self.sigma**2 / nearby.precisions(self, data))

    def distribution(self, new: Any = None, *, weights: Any = None) -> Distribution:
        """Student's t for each row, with the uncertainty of the smooth included.

        >>> import ogive as og
        >>> fit = og.loess("dist ~ speed", og.datasets.load("cars"))
        >>> fit.distribution({"speed": [20]}).quantile(0.9).round(1)
        array([77.])
        """
        from ogive.distributions.continuous import StudentT
        from ogive.distributions.lazy import distribution_of

        data = self.rows_of(new, weights=weights)
        mean, error = self._means_and_errors(data)
        return distribution_of(StudentT, mean, self._spread(data, error), self.df_residual)

    def residuals(self, type: str = "response") -> Floats:
        """Observed less fitted; "pearson" multiplies that by the root of the weight."""
        check_choice("type", type, ("response", "pearson"))
        self.training.source.check_unchanged()
        smooth = self._work.smooth
        residuals = smooth.sample.y - smooth.fitted
        return self._work.per_row(
            residuals * (np.sqrt(smooth.sample.w) if type == "pearson" else 1)
        )

    def _training_columns(self) -> dict[str, Floats]:
        hat = self._work.per_row(statistics.leverages(self._work.smooth))
        return {".fitted": self.fitted, ".resid": self.residuals(), ".hat": hat}

    def _overview(self) -> list[str]:
        is_robust = self.call.options["family"] == "symmetric"
        return [
            *self.heading(),
            f"Number of Observations: {self.nobs} ",
            *layout.missing_lines(self.missing),
            f"Equivalent Number of Parameters: {round(self.traces.enp, 2):.7g} ",
            f"Residual {'Scale Estimate' if is_robust else 'Standard Error'}: "
            f"{format_number(float(f'{self.sigma:.4g}'), 7)} ",
        ]

    def summary(self) -> layout.Summary:
        """The size of the fit, its residual scale and its settings, laid out as R lays them out."""
        options = self.call.options
        chosen = "\t    chosen by AICc" if options["span"] == "auto" else " "
        robust = f"\t    iterations = {ROBUST_ITERATIONS}" * (options["family"] == "symmetric")
        cell = f"\t  cell = {CELL_SHARE}" * (options["surface"] == "interpolate")
        parts = [
            *self._overview(),
            f"Trace of smoother matrix: {round(self.traces.trace, 2):.7g}  (exact)",
            "",
            "Control settings:",
            f"  span     :  {self.span:.7g}{chosen}",
            f"  degree   :  {options['degree']:g} ",
            f"  family   :  {options['family']}{robust}",
            f"  surface  :  {options['surface']}{cell}",
            f"  normalize:  {'TRUE' if options['normalize'] else 'FALSE'}",
        ]
        if options["period"] is not None:
            parts += [f"  period   :  {options['period']}"]
        return layout.Summary((*parts, *self.cautions()))

    def __repr__(self) -> str:
        return "\n".join(self._overview())
