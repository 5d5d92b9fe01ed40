"""Many small groups of lm or glm, solved together. What is unusual is left to an ordinary fit."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.data.grouping import Grouping
from ogive.errors import OgiveError, gathered_warnings
from ogive.formula.model_data import ModelData, new_data
from ogive.inference import influence, wald
from ogive.inference.estimates import Estimates, Local
from ogive.models.call import Call
from ogive.models.groups.rows import Columns, Piece
from ogive.models.groups.stacks import Lot, for_each_lot, is_shared
from ogive.numerics.basis import Basis
from ogive.solvers.stacked import Solutions, Stack, predictor

# With fewer groups or more columns than these, ordinary fits are as fast.
LEAST_GROUPS = 8
MOST_COLUMNS = 40


class Solved(NamedTuple):
    """One entry a group in every array."""

    solutions: Solutions
    nobs: Integers
    dispersion: Floats
    extras: tuple[Floats, ...]  # what the model's `glance` needs besides


class Model(Protocol):
    """What differs between the models that can be solved in stacks."""

    @property
    def has_t_tests(self) -> bool: ...

    def solve(self, stack: Stack) -> Solved: ...

    def glance(self, solved: Solved) -> Columns: ...

    def mean(self, eta: Floats) -> Floats:
        """From the linear predictor to the response."""

    def local(self, stack: Stack, eta: Floats) -> Local:
        """The rows at the solution, without their columns."""


@dataclass(frozen=True, eq=False)
class Batch:
    """The solutions of some groups, which share a design."""

    model: Model
    data: ModelData  # of all rows
    groups: Integers  # sorted
    solved: Solved

    def tidy(
        self, conf_int: bool = False, level: float = 0.95, exponentiate: bool = False
    ) -> Columns | None:
        """The columns of every group's `tidy()`, or None if they need more than Wald's method."""
        solutions, names = self.solved.solutions, self.data.design.names
        errors = np.sqrt(solutions.variances() * self.solved.dispersion[:, None])
        df = (
            (self.solved.nobs - len(names)).repeat(len(names)) if self.model.has_t_tests else np.inf
        )
        table = wald.tests(solutions.coef().ravel(), errors.ravel(), df)
        bounds = wald.interval(table, level, df) if conf_int else None
        return wald.tidy_columns(names * len(self.groups), table, bounds, exponentiate)

    def glance(self) -> Columns:
        """The columns of every group's `glance()`."""
        found = self.model.glance(self.solved)
        return {name: np.broadcast_to(value, self.groups.shape) for name, value in found.items()}

    def per_row(
        self, what: str, rows: Grouping, places: dict[int, int], is_new: bool
    ) -> tuple[list[Piece], dict[int, int]]:
        """The "fitted", "residuals" or "augment" of `rows`, and the `places` that remain to do."""
        steps: list[tuple[bool, Callable[[Stack, Solved], Columns]]]
        if what == "fitted":
            steps = [(False, lambda stack, solved: {"value": self._fitted(stack, solved)})]
        elif what == "residuals":
            steps = [(True, lambda stack, solved: {"value": self._residuals(stack, solved)})]
        elif not is_new:
            steps = [(True, self._influence)]
        else:
            steps = [(False, lambda stack, solved: {".fitted": self._fitted(stack, solved)})]
            if all(name in rows.source for name in self.data.design.response_columns):
                steps += [(True, lambda s, solved: {".resid": s.y - self._fitted(s, solved)})]
        slots = self._slots(places, len(rows))
        pieces, done = [], np.zeros(len(rows), int)
        for response, step in steps:
            data = (
                new_data(self.data.designs, rows.source, response=response) if is_new else self.data
            )
            for groups, piece in self._apply(step, data, rows, slots):
                done[groups] += 1
                pieces.append(piece)
        is_left = (done < len(steps)).tolist()
        return pieces, {group: place for group, place in places.items() if is_left[place]}

    def _slots(self, places: dict[int, int], count: int) -> Integers:
        """For each of `count` groups of rows, its place in the batch or -1."""
        groups = np.full(count, -1)
        groups[list(places.values())] = list(places)
        slots = np.minimum(self.groups.searchsorted(groups), len(self.groups) - 1)
        return np.where(self.groups[slots] == groups, slots, -1)

    def _apply(
        self,
        step: Callable[[Stack, Solved], Columns],
        data: ModelData,
        rows: Grouping,
        slots: Integers,
    ) -> list[tuple[Integers, Piece]]:
        def work(lot: Lot) -> tuple[Integers, Piece]:
            solved = _taken(self.solved, slots[lot.groups])
            stack = lot.stack._replace(x=lot.stack.x - solved.solutions.centre[:, :, None])
            columns = {name: values[lot.is_used] for name, values in step(stack, solved).items()}
            return lot.groups, (lot.positions[lot.is_used], columns)

        return for_each_lot(data, rows, np.flatnonzero(slots >= 0), work)

    def _fitted(self, stack: Stack, solved: Solved) -> Floats:
        return self.model.mean(_eta(stack, solved))

    def _residuals(self, stack: Stack, solved: Solved) -> Floats:
        return self.model.local(stack, _eta(stack, solved)).residuals

    def _influence(self, stack: Stack, solved: Solved) -> Columns:
        local, found = self.model.local(stack, _eta(stack, solved)), solved.solutions
        hat = np.einsum("gij,gij->gj", found.bread @ stack.x, stack.x)
        hat = hat if local.weights is None else hat * local.weights
        hat[hat > influence.FULL_LEVERAGE] = 1
        width, df = stack.x.shape[1], 1.0 if self.model.has_t_tests else np.inf
        basis, dispersion = Basis(width, np.arange(width)), solved.dispersion[:, None]
        estimates = Estimates(found.coef(), basis, found.working, found.bread, dispersion, df)  # type: ignore[arg-type]
        spare: Any = found.deviance[:, None], solved.nobs[:, None] - width
        measures = list(influence.influence(local, hat, estimates, *spare)._asdict().items())[:4]
        first = {".fitted": local.fitted, ".resid": self._residuals(stack, solved)}
        return first | {f".{name}": values for name, values in measures}


def _eta(stack: Stack, solved: Solved) -> Floats:
    eta = predictor(stack.x, solved.solutions.working)
    return eta if stack.offset is None else eta + stack.offset


def _taken(nested: Any, chosen: Integers | Mask) -> Any:
    """Some of the groups, from tuples of arrays."""
    if not isinstance(nested, tuple):
        return nested[chosen]
    return getattr(nested, "_make", tuple)(_taken(field, chosen) for field in nested)


def _joined(parts: list[Any]) -> Any:
    if not isinstance(parts[0], tuple):
        return np.concatenate(parts)
    return getattr(parts[0], "_make", tuple)(map(_joined, map(list, zip(*parts, strict=True))))


def fit_together(call: Call, grouping: Grouping) -> Batch | None:
    """The batch of all groups that can be solved together, if there are any."""
    is_robust = call.options.get("vcov") != "iid" or call.options.get("cluster") is not None
    if call.model not in ("lm", "glm") or is_robust or len(grouping) < LEAST_GROUPS:
        return None
    if (prepared := _prepared(call, grouping)) is None:
        return None
    data, model = prepared

    def solve(lot: Lot) -> tuple[Integers, Solved]:
        solved = model.solve(lot.stack)
        is_plain = solved.solutions.is_plain & (solved.nobs > lot.stack.x.shape[1])
        is_plain &= lot.is_used.any(axis=1) & lot.has_every_level(data.design)
        return _taken((lot.groups, solved), is_plain)

    parts = for_each_lot(data, grouping, np.arange(len(grouping)), solve)
    if not any(len(groups) for groups, _ in parts):
        return None
    whole = _joined(parts)
    return Batch(model, data, *_taken(whole, np.argsort(whole[0])))


def _prepared(call: Call, grouping: Grouping) -> tuple[ModelData, Model] | None:
    """The design of all rows, if it serves the groups too. A refusal may hold for only one."""
    from ogive.models.groups.models import stacked_model

    with gathered_warnings() as cautions, suppress(OgiveError):
        data = call.prepare(grouping.source.without(grouping.by))
        if not cautions and 0 < len(data.design.names) <= MOST_COLUMNS and is_shared(data):
            model = stacked_model(call, data.design)
            return None if model is None else (data, model)
    return None
