"""lm as a batch of groups needs it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.formula.design import Design
from ogive.formula.model_data import ModelData
from ogive.models.base import Fit, require_numeric_response
from ogive.models.call import Call
from ogive.models.groups.batch import Batch, Solved
from ogive.models.groups.rows import Columns
from ogive.models.lm import from_solution, overall_fit
from ogive.numerics.least_squares import Solution
from ogive.solvers.stacked import Stack, least_squares


class _Extras(NamedTuple):
    effects: Floats
    log_weights: Floats


@dataclass(frozen=True)
class Linear:
    """Least squares."""

    intercept: bool
    has_t_tests = True

    @classmethod
    def of(cls, call: Call, design: Design) -> Linear:
        require_numeric_response(design, "lm")
        return cls(design.terms.intercept)

    def solve(self, stack: Stack) -> Solved:
        solutions, effects = least_squares(stack, self.intercept)
        nobs, w = stack.counts(), stack.w
        log_weights = np.zeros(len(nobs)) if w is None else np.log(w + (w == 0)).sum(axis=1)
        variance = solutions.deviance / (nobs - stack.x.shape[1])
        return Solved(solutions, nobs, variance, _Extras(effects, log_weights))

    def bounds(self, batch: Batch, level: float, method: str | None) -> None:
        return None

    def glance(self, batch: Batch) -> Columns:
        solutions, nobs, _, (effects, log_weights) = batch.solved
        explained = (effects[:, int(self.intercept) :] ** 2).sum(axis=1)
        sizes = nobs, effects.shape[1], self.intercept
        return overall_fit(explained, solutions.deviance, log_weights, *sizes)

    def fit(self, call: Call, data: ModelData, solution: Solution, solved: Solved) -> Fit:
        effects, log_weights = solved.extras
        counts = solution.counts._replace(log_weights=float(log_weights))
        return from_solution(call, data, solution._replace(effects=effects, counts=counts))
