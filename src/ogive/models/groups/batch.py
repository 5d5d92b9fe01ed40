"""Many small groups of lm or glm, solved together. What is unusual is left to an ordinary fit."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.data.grouping import Grouping
from ogive.errors import OgiveError, gathered_warnings
from ogive.formula.model_data import ModelData
from ogive.inference import wald
from ogive.models.base import Fit
from ogive.models.call import Call
from ogive.models.groups.rows import Columns
from ogive.models.groups.stacks import Lot, for_each_lot, is_shared
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import Whitener
from ogive.numerics.least_squares import Counts, Solution
from ogive.solvers.stacked import Solutions, Stack, taken

# With fewer groups or more columns than these, ordinary fits are as fast.
LEAST_GROUPS = 8
MOST_COLUMNS = 40


class Solved(NamedTuple):
    """One entry a group in every array."""

    solutions: Solutions
    nobs: Integers
    dispersion: Floats
    extras: Any  # a named tuple of what the model needs besides


class Model(Protocol):
    """What differs between the models that can be solved in stacks."""

    @property
    def has_t_tests(self) -> bool: ...

    def solve(self, stack: Stack) -> Solved: ...

    def bounds(self, batch: Batch, level: float, method: str | None) -> Floats | None:
        """Both ends of each interval in `tidy`, NaN where not found; None for Wald's."""

    def glance(self, batch: Batch) -> Columns: ...

    def fit(self, call: Call, data: ModelData, solution: Solution, solved: Solved) -> Fit:
        """The fit of one group, whose entries alone are in `solved`."""


@dataclass(frozen=True, eq=False)
class Batch:
    """The solutions of some groups, which share a design."""

    model: Model
    call: Call
    grouping: Grouping
    data: ModelData  # of all rows
    groups: Integers  # sorted
    solved: Solved

    @cached_property
    def coef(self) -> Floats:
        """Groups x columns."""
        return self.solved.solutions.coef()

    def slots(self, places: dict[int, int], count: int) -> Integers:
        """From the `places` of our groups among `count` others, the place in the batch of those.

        It is -1 for one that is not in the batch, and in a last entry for rows without a key.
        """
        groups = np.full(count + 1, -1)
        groups[list(places.values())] = list(places)
        slots = np.minimum(self.groups.searchsorted(groups), len(self.groups) - 1)
        return np.where(self.groups[slots] == groups, slots, -1)

    def fit(self, group: int) -> Fit:
        """One group as a fit of its own."""
        slot, width = int(self.groups.searchsorted(group)), self.coef.shape[1]
        data, solved = (
            replace(self.data, source=self.grouping.part(group)),
            taken(self.solved, slot),
        )
        found, nobs = solved.solutions, int(solved.nobs)
        is_whole = nobs == data.source.size
        missing = 0 if is_whole else data.frames.reduce(lambda frame: frame.place.missing)
        basis = Basis(width, np.arange(width), found.centre if found.centre.any() else None)
        whitener, counts = Whitener(found.whitener, np.empty(0)), Counts(nobs, missing, 0.0)
        rest = whitener, np.empty(0), float(found.deviance), counts
        solution = Solution(self.coef[slot], basis, found.working, *rest)
        # A saved model holds the call once, if all groups share it.
        return replace(self.model.fit(self.call, data, solution, solved), call=self.call)

    def tidy(
        self,
        conf_int: bool = False,
        level: float = 0.95,
        exponentiate: bool = False,
        **options: Any,
    ) -> tuple[Columns, Mask]:
        """The columns of every group's `tidy()`, and which groups need their own fit for it."""
        solved, (count, width) = self.solved, self.coef.shape
        errors = np.sqrt(solved.solutions.variances() * solved.dispersion[:, None])
        df: Any = (solved.nobs - width).repeat(width) if self.model.has_t_tests else np.inf
        table = wald.tests(self.coef.flatten(), errors.ravel(), df)
        bounds = None
        is_left: Any = np.zeros(count, bool)
        if conf_int:
            ends = self.model.bounds(self, level, options.get("method"))
            bounds = wald.interval(table, level, df) if ends is None else (ends[0], ends[1])
            is_left = np.isnan(bounds[0] + bounds[1]).reshape(count, -1).any(axis=1)
        names = self.data.design.names * count
        return wald.tidy_columns(names, table, bounds, exponentiate), is_left

    def glance(self) -> tuple[Columns, Mask]:
        """The columns of every group's `glance()`, and which groups need their own fit for it."""
        found = self.model.glance(self)
        columns = {name: np.broadcast_to(value, self.groups.shape) for name, value in found.items()}
        return columns, np.isnan(columns.get("null_deviance", columns["deviance"]))

    def by_group(self, step: Callable[[Stack, Solved], Floats]) -> Floats:
        """A result for each group, from a pass over its rows."""

        def work(lot: Lot) -> tuple[Integers, Floats]:
            slots = self.groups.searchsorted(lot.groups)
            return lot.groups, step(lot.stack, taken(self.solved, slots))

        groups, results = _joined(for_each_lot(self.data, self.grouping, self.groups, work))
        return results[np.argsort(groups)]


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
        return taken((lot.groups, solved), is_plain & lot.has_every_level(data.design))

    parts = for_each_lot(data, grouping, np.arange(len(grouping)), solve)
    if not any(len(groups) for groups, _ in parts):
        return None
    whole = _joined(parts)
    return Batch(model, call, grouping, data, *taken(whole, np.argsort(whole[0])))


def _prepared(call: Call, grouping: Grouping) -> tuple[ModelData, Model] | None:
    """The design of all rows, if it serves the groups too. A refusal may hold for only one."""
    kind: Any
    if call.model == "lm":
        from ogive.models.groups.linear import Linear as kind
    else:
        from ogive.models.groups.generalised import Generalised as kind

    with gathered_warnings() as cautions, suppress(OgiveError):
        data = call.prepare(grouping.source.without(grouping.by))
        if not cautions and 0 < len(data.design.names) <= MOST_COLUMNS and is_shared(data):
            model = kind.of(call, data.design)
            return None if model is None else (data, model)
    return None
