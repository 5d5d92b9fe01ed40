"""glm as a batch of groups needs it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.data.columns import Floats, Mask
from ogive.distributions.families import Binomial, Family, NegativeBinomial, family_of
from ogive.formula.design import Design
from ogive.inference import wald
from ogive.inference.estimates import Local
from ogive.models.call import Call
from ogive.models.glm_fit import localise, overall_fit
from ogive.models.glm_response import check_kind
from ogive.models.groups.batch import Batch, Solved
from ogive.models.groups.rows import Columns
from ogive.numerics.matrix import Matrix, Rows
from ogive.solvers.stacked import Stack
from ogive.solvers.stacked_scoring import by_row, maximise, profile_bounds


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
        solutions, pearson = maximise(stack, self.family, self.intercept)
        nobs = stack.counts()
        dispersion = pearson / (nobs - stack.x.shape[1]) if self.has_t_tests else np.ones(len(nobs))
        is_plain = solutions.is_plain & self._is_usual(stack).all(axis=1)
        return Solved(solutions._replace(is_plain=is_plain), nobs, dispersion, ())

    def _is_usual(self, stack: Stack) -> Mask:
        """Which responses an ordinary fit would neither refuse nor warn of."""
        family, y, (low, high) = self.family, stack.y, self.family.mean_range
        if not family.reaches_ends:
            return y > low
        is_usual = (y >= low) & (y <= high) & (stack.trials is None or stack.trials >= y)
        if family.has_likelihood:
            counts = y
            if isinstance(family, Binomial):
                counts = (
                    y * stack.trials if stack.trials is not None else stack.weighted(y * (y < 1))
                )
            is_usual &= np.abs(counts - np.rint(counts)) < 1e-6
        return is_usual

    def bounds(self, batch: Batch, table: Columns, level: float, method: str | None) -> Any:
        if method == "wald":
            return wald.interval(dict(table), level, batch.df)
        reach = wald.critical_value(level, np.inf)

        def step(stack: Stack, solved: Solved) -> Floats:
            rise = reach**2 * solved.dispersion
            return profile_bounds(stack, self.family, solved.solutions, rise)

        return tuple(batch.by_group(step).reshape(-1, 2).T)

    def glance(self, batch: Batch) -> Columns:
        def step(stack: Stack, solved: Solved) -> Floats:
            return np.column_stack([self._null_deviance(stack), self._log_lik(stack, solved)])

        solved, (null_deviance, log_lik) = batch.solved, batch.by_group(step).T
        found = null_deviance, log_lik, solved.solutions.deviance, solved.dispersion
        rank = solved.solutions.working.shape[1]
        return overall_fit(*found, solved.nobs, rank, self.intercept, self.has_t_tests)

    def _null_deviance(self, stack: Stack) -> Floats:
        family = self.family
        if self.intercept and stack.offset is not None:
            found = maximise(stack._replace(x=stack.x[:, :1]), family, True)[0]
            return np.where(found.is_plain, found.deviance, np.nan)
        eta = family.link(stack.average())[:, None] if self.intercept else stack.offset
        deviances = by_row(
            lambda y, eta: family.deviance(y, family.link.mean(eta)),
            stack.y,
            np.zeros(1) if eta is None else eta,
        )
        return stack.weighted(deviances).sum(axis=1)

    def _log_lik(self, stack: Stack, solved: Solved) -> Floats:
        family, deviance = self.family, solved.solutions.deviance
        if not family.has_likelihood:
            return np.full(len(deviance), np.nan)
        w, dispersion = stack.weighted(np.ones(stack.y.shape)), np.ones(len(deviance))
        if not family.fixed_dispersion:
            dispersion = deviance / (solved.nobs if family.name == "gaussian" else w.sum(axis=1))
        trials = w if stack.trials is None else stack.trials
        saturated = by_row(family.log_likelihood, stack.y, w, trials, dispersion[:, None])
        return np.where(w > 0, saturated, 0).sum(axis=1) - deviance / dispersion / 2

    def mean(self, eta: Floats) -> Floats:
        """An impossible mean is NaN here, which leaves its group to an ordinary fit's warning."""
        low, high = self.family.eta_range
        return np.where((eta < low) | (eta > high), np.nan, self.family.link.inverse(eta))

    def local(self, stack: Stack, eta: Floats) -> Local:
        w = None if stack.w is None else stack.w.ravel()
        rows = Rows(Matrix(eta.reshape(1, -1)), stack.y.ravel(), w)
        flat = localise(rows, self.family, np.ones(1), None)
        fitted, weights, residuals = (np.reshape(values, eta.shape) for values in flat[1:4])  # type: ignore[arg-type]
        deviance_residuals = flat.deviance_residuals().reshape(eta.shape)
        return Local(flat.z, fitted, weights, residuals, lambda: deviance_residuals)

    def residuals(self, local: Local) -> Floats:
        return local.deviance_residuals()
