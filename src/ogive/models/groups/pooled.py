"""The per-row results of all the groups of a batch at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.sources import MemorySource
from ogive.distributions.families import Family, family_of
from ogive.errors import OgiveError
from ogive.formula.model_data import ModelData
from ogive.inference import influence
from ogive.inference.estimates import Estimates, Local
from ogive.models.glm_fit import GeneralizedLinearModel
from ogive.models.glm_measures import localise
from ogive.models.glm_response import as_proportions
from ogive.models.groups.batch import Batch
from ogive.numerics.basis import Basis
from ogive.numerics.matrix import Matrix, Rows
from ogive.solvers.stacked import Solutions

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution


class _Placed(NamedTuple):
    """A block of rows, each beside the solution of its group."""

    rows: Rows  # of centred columns
    eta: Floats
    slots: Integers

    @staticmethod
    def of(rows: Rows, slots: Integers, solutions: Solutions) -> _Placed:
        slots = slots[rows.place.positions()]
        z = rows.x.to_array().T - solutions.centre.take(slots, axis=0).T
        eta = np.einsum("ij,ji->j", z, solutions.working.take(slots, axis=0))
        eta = eta if rows.offset is None else eta + rows.offset
        return _Placed(as_proportions(rows)._replace(x=Matrix(z)), eta, slots)

    def variances(self, solutions: Solutions) -> Floats:
        """Of `eta`, for a dispersion of 1."""
        z, total = self.rows.x.dense, np.zeros(len(self.eta))
        for j in range(1, len(z) + 1):
            row = solutions.whitener[:, j - 1, :j].take(self.slots, axis=0)
            total += np.einsum("ij,ji->j", z[:j], row) ** 2
        return total


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pooled(GeneralizedLinearModel):
    """A stand-in for a fit, in which each row of one source has the estimates of its group.

    It serves for per-row results alone, and lm is its Gaussian family. What it cannot do it
    refuses, and each group's own fit is asked instead.
    """

    batch: Batch
    slots: Integers  # of each row, the place of its group in the batch

    @staticmethod
    def of(batch: Batch, source: MemorySource, slots: Integers) -> Pooled:
        solved, width = batch.solved, batch.coef.shape[1]
        df: Any = (solved.nobs - width)[slots] if batch.model.has_t_tests else math.inf
        dispersion: Any = solved.dispersion[slots]
        basis, unused = Basis(width, np.arange(width)), np.empty(0)
        # Whether responses are binary matters only to weights and to quasi families.
        return Pooled(
            call=batch.call,
            design=batch.data.design,
            library="polars",
            data=replace(batch.data, source=source),
            estimates=Estimates(unused, basis, unused, unused, dispersion, df),
            batch=batch,
            slots=slots,
            is_binary=False,
            **dict.fromkeys(("nobs", "missing", "iterations"), 0),  # type: ignore[arg-type]
            **dict.fromkeys(("deviance", "total_weight", "average"), math.nan),  # type: ignore[arg-type]
        )

    @cached_property
    def family(self) -> Family:
        options = self.call.options
        return family_of(options.get("family", "gaussian"), options.get("link"))

    def _place(self, rows: Rows) -> _Placed:
        return _Placed.of(rows, self.slots, self.batch.solved.solutions)

    def linear_predictor(self, data: ModelData, std_errors: bool = False) -> Floats:
        solutions, _, dispersion, _ = self.batch.solved

        def step(rows: Rows) -> Floats:
            here = self._place(rows)
            if not std_errors:
                return here.eta
            variances = here.variances(solutions) * dispersion[here.slots]
            return np.column_stack([here.eta, np.sqrt(variances)])

        return data.per_row(step)

    def localiser(self) -> Callable[[Rows], Local]:
        return lambda rows: localise((here := self._place(rows)).rows, self.family, here.eta)

    def measurer(self) -> Callable[[Rows], tuple[Local, influence.Influence]]:
        solutions, nobs, dispersion, _ = self.batch.solved
        df = 1.0 if self.batch.model.has_t_tests else math.inf  # only whether it is finite counts

        def measure(rows: Rows) -> tuple[Local, influence.Influence]:
            here = self._place(rows)
            local = localise(here.rows, self.family, here.eta)
            assert local.weights is not None
            hat = here.variances(solutions) * local.weights
            hat[hat > influence.FULL_LEVERAGE] = 1
            own: Any = dispersion[here.slots], solutions.deviance[here.slots], nobs[here.slots]
            estimates = replace(self.estimates, dispersion=own[0], model_df=df)
            return local, influence.influence(local, hat, estimates, own[1], own[2] - self.rank)

        return measure

    def residuals(self, type: str | None = None, **options: Any) -> Floats:
        _refuse_if(type == "quantile" or bool(options))
        usual = "response" if self.call.model == "lm" else "deviance"
        return super().residuals(usual if type is None else type)

    def predict(self, new: Any = None, **options: Any) -> Any:
        if options.get("interval") == "prediction":
            self._check_spread(options.get("weights"))
        return super().predict(new, **options)

    def distribution(self, new: Any = None, *, weights: Any = None) -> Distribution:
        self._check_spread(weights)
        return super().distribution(new)

    def _check_spread(self, weights: Any) -> None:
        """Weights, trials or a quasi family may call for another distribution in each group."""
        has_trials = self.design.response is not None and len(self.design.response.columns) > 1
        is_weighted = weights is not None or self.call.options["weights"] is not None
        _refuse_if(has_trials or is_weighted or not self.family.has_likelihood)


def _refuse_if(is_unusual: bool) -> None:
    if is_unusual:
        raise OgiveError("Only the fit of each group can answer that.")
