"""lm as a batch of groups needs them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.formula.design import Design
from ogive.inference import wald
from ogive.inference.estimates import Local
from ogive.models.base import require_numeric_response
from ogive.models.call import Call
from ogive.models.groups.batch import Batch, Model, Solved
from ogive.models.groups.rows import Columns
from ogive.models.lm import overall_fit
from ogive.solvers import stacked
from ogive.solvers.stacked import Stack


def stacked_model(call: Call, design: Design) -> Model | None:
    """The model of a call to lm or glm, if it can be solved in stacks."""
    if call.model == "glm":
        from ogive.models.groups.generalised import Generalised

        return Generalised.of(call, design)
    require_numeric_response(design, "lm")
    return Linear(design.terms.intercept)


@dataclass(frozen=True)
class Linear:
    """Least squares."""

    intercept: bool
    has_t_tests = True

    def solve(self, stack: Stack) -> Solved:
        solutions, explained = stacked.least_squares(stack, self.intercept)
        nobs, w = stack.counts(), stack.w
        log_weights = np.zeros(len(nobs)) if w is None else np.log(w + (w == 0)).sum(axis=1)
        variance = solutions.deviance / (nobs - stack.x.shape[1])
        return Solved(solutions, nobs, variance, (explained, log_weights))

    def bounds(self, batch: Batch, table: Columns, level: float, method: str | None) -> Any:
        return wald.interval(dict(table), level, batch.df)

    def glance(self, batch: Batch) -> Columns:
        solved = batch.solved
        (explained, log_weights), found = solved.extras, solved.solutions
        rank = found.working.shape[1]
        return overall_fit(
            explained, found.deviance, log_weights, solved.nobs, rank, self.intercept
        )

    def mean(self, eta: Floats) -> Floats:
        return eta

    def local(self, stack: Stack, eta: Floats) -> Local:
        z: Any = stack.x
        residuals, scale = stack.y - eta, 1.0 if stack.w is None else np.sqrt(stack.w)
        return Local(z, eta, stack.w, residuals, lambda: residuals * scale)

    def residuals(self, local: Local) -> Floats:
        return local.residuals
