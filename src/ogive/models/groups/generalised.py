"""glm as a batch of groups needs it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.distributions.families import Family, NegativeBinomial, family_of
from ogive.formula.design import Design
from ogive.formula.model_data import ModelData
from ogive.inference.estimates import Estimates
from ogive.inference.wald import critical_value
from ogive.models import glm_measures as measures
from ogive.models.base import Fit, common_fields
from ogive.models.call import Call
from ogive.models.glm_fit import GeneralizedLinearModel
from ogive.models.glm_response import check_kind
from ogive.models.groups.batch import Batch, Solved
from ogive.models.groups.rows import Columns
from ogive.numerics.least_squares import Solution
from ogive.solvers.scoring.survey import is_fraction
from ogive.solvers.stacked import Stack
from ogive.solvers.stacked_scoring import maximise, profile_bounds


class _Extras(NamedTuple):
    """Under the names that a fit has for them."""

    iterations: Integers
    total_weight: Floats
    average: Floats
    is_binary: Mask


@dataclass(frozen=True)
class Generalised:
    """Maximum likelihood in a family without parameters of its own."""

    family: Family
    intercept: bool

    @classmethod
    def of(cls, call: Call, design: Design) -> Generalised | None:
        family = family_of(call.options["family"], call.options["link"])
        check_kind(design, family)
        return None if isinstance(family, NegativeBinomial) else cls(family, design.terms.intercept)

    @property
    def has_t_tests(self) -> bool:
        return not self.family.fixed_dispersion

    def solve(self, stack: Stack) -> Solved:
        (solutions, pearson, steps), nobs = maximise(stack, self.family), stack.counts()
        dispersion = pearson / (nobs - stack.x.shape[1]) if self.has_t_tests else np.ones(len(nobs))
        is_plain = solutions.is_plain & self._is_usual(stack).all(axis=1)
        is_binary = np.count_nonzero(stack.weighted(stack.y * (1 - stack.y)), axis=1) == 0
        extras = _Extras(steps, stack.total_weight(), stack.average(), is_binary)
        return Solved(solutions._replace(is_plain=is_plain), nobs, dispersion, extras)

    def _is_usual(self, stack: Stack) -> Mask:
        """Which responses an ordinary fit would neither refuse nor warn of."""
        family, y, (low, high) = self.family, stack.y, self.family.mean_range
        if not family.reaches_ends:
            return y > low
        is_usual = (y >= low) & (y <= high) & (stack.trials is None or stack.trials >= y)
        return is_usual & ~is_fraction(stack, family) if family.has_likelihood else is_usual

    def bounds(self, batch: Batch, level: float, method: str | None) -> Floats | None:
        def step(stack: Stack, solved: Solved) -> Floats:
            rise = critical_value(level, math.inf) ** 2 * solved.dispersion
            return profile_bounds(stack, self.family, solved.solutions, rise)

        return None if method == "wald" else batch.by_group(step).reshape(-1, 2).T

    def glance(self, batch: Batch) -> Columns:
        def step(stack: Stack, solved: Solved) -> Floats:
            return np.column_stack([self._null_deviance(stack), self._log_lik(stack, solved)])

        solved, (null_deviance, log_lik) = batch.solved, batch.by_group(step).T
        found = null_deviance, log_lik, solved.solutions.deviance, solved.dispersion
        sizes = solved.nobs, batch.coef.shape[1], self.intercept
        return measures.overall_fit(*found, *sizes, self.has_t_tests)

    def _null_deviance(self, stack: Stack) -> Floats:
        if self.intercept and stack.offset is not None:
            found = maximise(stack._replace(x=stack.x[:, :1]), self.family)[0]
            return np.where(found.is_plain, found.deviance, np.nan)
        average = stack.average()[:, None] if self.intercept else None
        return measures.null_deviance(stack, self.family, average)

    def _log_lik(self, stack: Stack, solved: Solved) -> Floats:
        family, deviance, weight = self.family, solved.solutions.deviance, stack.total_weight()
        if not family.has_likelihood:
            return np.full(len(deviance), np.nan)
        dispersion = measures.likeliest_dispersion(family, deviance, solved.nobs, weight)
        saturated = measures.saturated_log_lik(stack, family, dispersion[:, None])
        return saturated - deviance / dispersion / 2

    def fit(self, call: Call, data: ModelData, solution: Solution, solved: Solved) -> Fit:
        df = float(solved.nobs - len(solution.coef)) if self.has_t_tests else math.inf
        bread = solution.whitener.inverse()
        return GeneralizedLinearModel(
            **common_fields(call, data, solution.counts),
            **{name: value.item() for name, value in solved.extras._asdict().items()},
            estimates=Estimates(*solution[:3], bread, float(solved.dispersion), df),
            deviance=solution.rss,
        )
