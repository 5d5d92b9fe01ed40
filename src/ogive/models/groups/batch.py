"""Many small groups of lm or glm, solved together. What is unusual is left to an ordinary fit."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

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
from ogive.solvers.stacked import Solutions, Stack, predictor, taken

T = TypeVar("T")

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

    def bounds(self, batch: Batch, table: Columns, level: float, method: str | None) -> Any:
        """The lower and upper ends of the intervals in `tidy`; NaN where they were not found."""

    def glance(self, batch: Batch) -> Columns: ...

    def mean(self, eta: Floats) -> Floats:
        """From the linear predictor to the response."""

    def local(self, stack: Stack, eta: Floats) -> Local:
        """The rows at the solution, without their columns."""

    def residuals(self, local: Local) -> Floats:
        """The model's default residuals."""


@dataclass(frozen=True, eq=False)
class Batch:
    """The solutions of some groups, which share a design."""

    model: Model
    grouping: Grouping
    data: ModelData  # of all rows
    groups: Integers  # sorted
    solved: Solved

    @property
    def df(self) -> Any:
        """Of the tests, for each row of `tidy`."""
        width = len(self.data.design.names)
        return (self.solved.nobs - width).repeat(width) if self.model.has_t_tests else np.inf

    def tidy(
        self,
        conf_int: bool = False,
        level: float = 0.95,
        exponentiate: bool = False,
        **options: Any,
    ) -> tuple[Columns, Mask]:
        """The columns of every group's `tidy()`, and which groups need an ordinary fit for it."""
        solutions, names = self.solved.solutions, self.data.design.names
        errors = np.sqrt(solutions.variances() * self.solved.dispersion[:, None])
        table = wald.tests(solutions.coef().ravel(), errors.ravel(), self.df)
        bounds, is_left = None, np.zeros(len(self.groups), bool)
        if conf_int:
            bounds = self.model.bounds(self, table, level, options.get("method"))
            is_left = np.isnan(bounds[0] + bounds[1]).reshape(len(self.groups), -1).any(axis=1)
        return wald.tidy_columns(names * len(self.groups), table, bounds, exponentiate), is_left

    def glance(self) -> tuple[Columns, Mask]:
        """The columns of every group's `glance()`, and which groups need an ordinary fit for it."""
        found = self.model.glance(self)
        columns = {name: np.broadcast_to(value, self.groups.shape) for name, value in found.items()}
        return columns, np.isnan(columns.get("null_deviance", columns["deviance"]))

    def by_group(self, step: Callable[[Stack, Solved], Floats]) -> Floats:
        """A result for each group, from a pass over its rows."""
        slots = self._slots({group: group for group in self.groups.tolist()}, len(self.grouping))
        parts = self._apply(lambda _, *given: step(*given), self.data, self.grouping, slots)
        groups, results = _joined(parts)
        return results[np.argsort(groups)]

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
                steps += [
                    (True, lambda s, solved: {".resid": _observed(s) - self._fitted(s, solved)})
                ]
        slots = self._slots(places, len(rows))
        pieces, done = [], np.zeros(len(rows), int)
        for response, step in steps:
            data = (
                new_data(self.data.designs, rows.source, response=response) if is_new else self.data
            )
            for _, (groups, piece) in self._apply(partial(_used_rows, step), data, rows, slots):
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
        step: Callable[[Lot, Stack, Solved], T],
        data: ModelData,
        rows: Grouping,
        slots: Integers,
    ) -> list[tuple[Integers, T]]:
        """`step` for each lot, which it gets with the working columns and the solutions."""

        def work(lot: Lot) -> tuple[Integers, T]:
            solved = taken(self.solved, slots[lot.groups])
            stack = lot.stack._replace(x=lot.stack.x - solved.solutions.centre[:, :, None])
            return lot.groups, step(lot, stack, solved)

        return for_each_lot(data, rows, np.flatnonzero(slots >= 0), work)

    def _fitted(self, stack: Stack, solved: Solved) -> Floats:
        return self.model.mean(_eta(stack, solved))

    def _residuals(self, stack: Stack, solved: Solved) -> Floats:
        return self.model.residuals(self.model.local(stack, _eta(stack, solved)))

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
        first = {".fitted": local.fitted, ".resid": self.model.residuals(local)}
        return first | {f".{name}": values for name, values in measures}


def _used_rows(
    step: Callable[[Stack, Solved], Columns], lot: Lot, stack: Stack, solved: Solved
) -> tuple[Integers, Piece]:
    """The groups for which the first of the columns is known in every row, and their results."""
    columns = step(stack, solved)
    is_known = ~(np.isnan(next(iter(columns.values()))) & lot.is_used).any(axis=1)
    is_used = lot.is_used & is_known[:, None]
    used = {name: values[is_used] for name, values in columns.items()}
    return lot.groups[is_known], (lot.positions[is_used], used)


def _observed(stack: Stack) -> Floats:
    return stack.y if stack.trials is None else np.where(stack.trials > 0, stack.y, np.nan)


def _eta(stack: Stack, solved: Solved) -> Floats:
    eta = predictor(stack.x, solved.solutions.working)
    return eta if stack.offset is None else eta + stack.offset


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
        return taken((lot.groups, solved), is_plain)

    parts = for_each_lot(data, grouping, np.arange(len(grouping)), solve)
    if not any(len(groups) for groups, _ in parts):
        return None
    whole = _joined(parts)
    return Batch(model, grouping, data, *taken(whole, np.argsort(whole[0])))


def _prepared(call: Call, grouping: Grouping) -> tuple[ModelData, Model] | None:
    """The design of all rows, if it serves the groups too. A refusal may hold for only one."""
    from ogive.models.groups.models import stacked_model

    with gathered_warnings() as cautions, suppress(OgiveError):
        data = call.prepare(grouping.source.without(grouping.by))
        if not cautions and 0 < len(data.design.names) <= MOST_COLUMNS and is_shared(data):
            model = stacked_model(call, data.design)
            return None if model is None else (data, model)
    return None
