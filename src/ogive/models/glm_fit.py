"""What `glm` gives."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers
from ogive.data.tables import Table, make_table
from ogive.distributions.families import Family, NegativeBinomial, family_of
from ogive.errors import OgiveError, check_choice
from ogive.formula.model_data import ModelData
from ogive.inference import wald
from ogive.inference.estimates import Local
from ogive.inference.influence import Influence
from ogive.models import glm_predictions, glm_summary
from ogive.models.base import check_prediction, remembered
from ogive.models.glm_measures import (
    likeliest_dispersion,
    localise,
    null_deviance,
    overall_fit,
    saturated_log_lik,
)
from ogive.models.glm_response import as_proportions
from ogive.models.linear import LinearFit
from ogive.numerics.cholesky import whiten
from ogive.numerics.matrix import Rows
from ogive.report.summary import Summary
from ogive.solvers.scoring.likelihood import Likelihood, predictor
from ogive.solvers.scoring.separation import Separation
from ogive.solvers.scoring.solve import least_deviance, solve

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution

_RESIDUALS = (
    *("deviance", "pearson", "working", "response"),
    *("quantile", "standardized", "studentized"),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GeneralizedLinearModel(LinearFit):
    """What `glm` gives."""

    theta: float | None = None  # of the negative binomial
    theta_error: float = math.nan
    iterations: int
    separation: Separation | None = None
    rows_on_boundary: int = 0
    flat_columns: tuple[int, ...] = ()  # whose optimum is finite, but lost in rounding
    total_weight: float
    average: float  # of the response
    is_binary: bool  # whether every response is 0 or 1
    has_fractions: bool = False  # whether some counts are not whole

    @cached_property
    def family(self) -> Family:
        """The family, with its `name`, its `link` and whether it has a `fixed_dispersion`."""
        family = family_of(self.call.options["family"], self.call.options["link"])
        return family if self.theta is None else NegativeBinomial(family.link, self.theta)

    @property
    def dispersion(self) -> float:
        """1 where the family fixes it, and otherwise Pearson's estimate."""
        return self.estimates.dispersion

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are nothing but rounding."""
        estimates = self.estimates
        variances = estimates.bread.diagonal()
        squared_z = estimates.working[variances > 0] ** 2 / variances[variances > 0]
        return bool(estimates.dispersion * self.df_residual <= 1e-27 * squared_z.max(initial=0))

    @property
    def _blocks(self) -> Blocks[Rows]:
        return self.training.rows.map(as_proportions)

    def cautions(self) -> list[str]:
        """What a reader of this fit must know: separation, an optimum on the boundary and so on."""
        return glm_summary.cautions(self)

    def localiser(self) -> Callable[[Rows], Local]:
        basis, working = self.estimates.basis, self.estimates.working
        family, separation = self.family, self.separation

        def local(rows: Rows) -> Local:
            rows = as_proportions(rows)._replace(x=basis.apply(rows.x))
            sides = None if separation is None else separation.sides(rows.x)
            return localise(rows, family, predictor(rows, working), sides)

        return local

    def measurer(self) -> Callable[[Rows], tuple[Local, Influence]]:
        measure = super().measurer()

        def rescaled(rows: Rows) -> tuple[Local, Influence]:
            here, found = measure(rows)
            return here, found._replace(student_resid=found.student_resid / found.sigma)

        # R studentises with a scale of 1 only for the binomial and the Poisson.
        return measure if self.theta is None else rescaled

    def linear_predictor(self, data: ModelData, std_errors: bool = False) -> Floats:
        values = super().linear_predictor(data, std_errors)
        if self.separation is None:
            return values
        basis, separation = self.estimates.basis, self.separation
        sides = data.per_row(lambda rows: separation.sides(basis.apply(rows.x)))
        limits = np.copysign(np.inf, sides)
        if std_errors:
            limits, sides = np.stack([limits, sides * np.nan], axis=1), sides[:, None]
        return np.where(np.abs(sides) == 1, limits, values)

    def observed(self, new: Any = None) -> Floats:
        """The response in each row; for successes and failures, the proportion of successes."""

        def step(rows: Rows) -> Floats:
            if rows.trials is None:
                return rows.y
            return rows.y / np.where(rows.trials > 0, rows.trials, np.nan)

        return self.rows_of(new, response=True).per_row(step)

    def residuals(self, type: str = "deviance", *, seed: int | None = 0) -> Floats:
        """Residuals: "deviance", "pearson", "working", "response", "standardized", "studentized".

        "quantile" residuals are normal if the model is right; for counts they are randomised,
        from `seed`.

        >>> import ogive as og
        >>> og.glm("y ~ 1", {"y": [1, None, 7]}, "poisson").residuals("pearson")
        array([-1.5,  nan,  1.5])
        """
        type = {"standardised": "standardized", "studentised": "studentized"}.get(type, type)
        check_choice("type", type, _RESIDUALS)
        if type in ("standardized", "studentized"):
            return self._influence_residuals(type)
        if type == "quantile":
            return self.distribution().z_score(self.observed(), seed)
        local = self.localiser()

        def step(rows: Rows) -> Floats:
            here = local(rows)
            if type == "pearson":
                sizes = np.sqrt(here.scores * here.residuals)
                return np.copysign(sizes, as_proportions(rows).y - here.fitted)
            if type == "response":
                return as_proportions(rows).y - here.fitted
            return here.residuals if type == "working" else here.deviance_residuals()

        return self.training.per_row(step)

    def submodel(self, columns: Integers) -> tuple[float, int]:
        """The deviance and rank of this model on some of its columns, with theta as it is.

        >>> import ogive as og
        >>> deviance, rank = og.glm("am ~ wt", og.datasets.load("mtcars"), "binomial").submodel([0])
        >>> round(deviance, 2), rank
        (43.23, 1)
        """
        chosen = np.asarray(columns, np.intp)
        if (deviance := self._from_this_optimum(chosen)) is not None:
            return deviance, len(chosen)
        blocks = self._blocks.map(lambda rows: rows._replace(x=rows.x.select(chosen)))
        found = solve(blocks, self.family, None, light_cost(self.training, self.missing))
        return found.deviance, found.basis.rank

    def _from_this_optimum(self, columns: Integers) -> float | None:
        """An ordinary fit has ordinary submodels, whose optimum its own information points to."""
        estimates, family = self.estimates, self.family
        basis, bread, working = estimates.basis, estimates.bread, estimates.working
        is_ordinary = not (self.separation or self.flat_columns or self.rows_on_boundary)
        is_plain = basis.rank == basis.width and basis.replaced is None
        is_plain &= basis.centre is None or 0 in columns
        if not (is_ordinary and is_plain and isinstance(bread, np.ndarray)):
            return None
        others = np.delete(np.arange(basis.rank), columns)
        point = working - bread[:, others] @ whiten(bread[others][:, others]).solve(working[others])
        likelihood = Likelihood.of(self._blocks, family, replace(basis, kept=columns))
        return least_deviance(likelihood, point[columns], self.dispersion)

    @remembered
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset, where the model has them."""
        terms, family = self.design.terms, self.family
        if terms.intercept and terms.offsets:
            return self.submodel(np.arange(1))[0]
        if terms.intercept and self.average in family.mean_range:
            return 0.0
        average = np.array([self.average]) if terms.intercept else None
        return self._blocks.reduce(lambda rows: float(null_deviance(rows, family, average)))

    @remembered
    def pearson_dispersion(self) -> float:
        """Pearson's statistic over the residual degrees of freedom: near 1 if the variance fits."""
        if not self.family.fixed_dispersion:
            return self.dispersion
        local = self.localiser()

        def step(rows: Rows) -> float:
            here = local(rows)
            return float(here.scores @ here.residuals)

        return self.training.rows.reduce(step) / (self.df_residual or math.nan)

    @remembered
    def log_lik(self) -> float:
        """The log-likelihood; NaN for a quasi family."""
        family, deviance = self.family, self.deviance
        if not family.has_likelihood:
            return math.nan
        dispersion = likeliest_dispersion(family, deviance, self.nobs, self.total_weight)
        if not dispersion:
            return math.inf
        saturated = self._blocks.reduce(lambda rows: saturated_log_lik(rows, family, dispersion))
        return float(saturated - deviance / dispersion / 2)

    def _glance(self) -> dict[str, Any]:
        sizes = self.nobs, self.rank, self.design.terms.intercept
        extra = self.theta is not None or not self.family.fixed_dispersion
        found = overall_fit(
            self.null_deviance, self.log_lik, self.deviance, self.dispersion, *sizes, extra
        )
        return found if self.theta is None else found | {"theta": self.theta}

    def tidy(
        self,
        conf_int: bool = False,
        level: float = 0.95,
        exponentiate: bool = False,
        *,
        method: str | None = None,
    ) -> Table:
        """One row a coefficient: its estimate, standard error and test, and its interval if asked.

        Intervals come from the profile likelihood, unless `method` is "wald" or the covariance is
        robust. `exponentiate` gives odds ratios or rate ratios.

        >>> import ogive as og
        >>> fit = og.glm("Satellites ~ Width", og.datasets.load("crabs"), "poisson")
        >>> [round(x, 3) for x in fit.tidy(conf_int=True, exponentiate=True).row(1)[-2:]]
        [1.133, 1.225]
        """
        check_choice("method", method, (None, "profile", "wald"))
        table, bounds = self._tests(), None
        if conf_int and (method or self._usual_method()) == "wald":
            bounds = wald.interval(table, level, self.estimates.df)
        elif conf_int:
            bounds = self._usual_profile if level == 0.95 else self._profile(level)
        columns = wald.tidy_columns(self.design.names, table, bounds, exponentiate)
        return make_table(columns, self.library)

    def _usual_method(self) -> str:
        return "profile" if self.estimates.robust is None else "wald"

    @remembered
    def _usual_profile(self) -> tuple[Floats, Floats]:
        return self._profile(0.95)

    def _profile(self, level: float) -> tuple[Floats, Floats]:
        from ogive.inference.profile import profile_intervals

        if self.estimates.robust is not None:
            raise OgiveError("A profile ignores the robust covariance. Use method='wald'.")
        if self.data is None:
            raise OgiveError(
                "Profile intervals need the training rows, which a loaded model does not hold. "
                "Use method='wald', or fit again with update(data=...)."
            )
        self.data.source.check_unchanged()
        return profile_intervals(
            self._blocks, self.family, self.estimates, self.deviance, self.separation, level
        )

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

        `type="link"` gives the linear predictor. A "confidence" interval is built on the link
        scale; a "prediction" interval is that of `distribution`, to which `weights` is passed.

        >>> import ogive as og
        >>> fit = og.glm("am ~ wt", og.datasets.load("mtcars"), "binomial")
        >>> [round(x, 2) for x in fit.predict({"wt": [3]}, interval="confidence").row(0)]
        [0.49, 0.15, 0.23, 0.76]
        """
        check_prediction(type, interval, level)
        return glm_predictions.predict(self, new, type, interval, level, weights)

    def distribution(self, new: Any = None, *, weights: Any = None) -> Distribution:
        """The family's distribution in each row; for the binomial, that of the proportion.

        Trials and weights come from `weights`, or else from the columns that gave them in the fit.
        Without either, a row has one trial and a weight of 1.

        >>> import ogive as og
        >>> fit = og.glm("Satellites ~ Width", og.datasets.load("crabs"), "poisson")
        >>> fit.distribution({"Width": [25, 30]}).quantile(0.75)
        array([3., 6.])
        """
        return glm_predictions.distribution(self, new, weights)

    def summary(self) -> Summary:
        """The call, coefficients, deviances and AIC, laid out as R lays them out."""
        return glm_summary.summary(self)


def light_cost(data: ModelData, missing: int) -> float:
    """About what share of a whole pass it takes to read the rows and find the score."""
    if not data.source.in_memory:
        return 1.0
    if missing or data.selection.subset is not None:
        return 0.7
    if data.rows.is_single:
        return 0.4
    copied = data.frames.first(lambda frame: frame.own_bytes() / 8 / max(frame.size, 1))
    if copied > 1 + len(data.design.codings) / 4:
        return 0.7
    return 0.3 if data.design.encoder.dense_width > 15 else 0.4  # the products take ever longer
