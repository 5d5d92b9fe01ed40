"""The rows of many groups, encoded by one design and stacked for the solvers of many at once."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Integers, Mask
from ogive.data.grouping import Grouping, Part
from ogive.data.progress import track
from ogive.data.sources import block_rows
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError
from ogive.formula.design import Design, variables_of
from ogive.formula.frame import Frame
from ogive.formula.model_data import ModelData
from ogive.formula.syntax import Node
from ogive.models.glm_response import as_proportions
from ogive.solvers.stacked import Stack, heaviest

_LEVELS_AS_FOUND = ("factor", "as.factor", "ordered", "as.ordered", "C")
_MOST_PADDING = 1.25


def is_shared(data: ModelData) -> bool:
    """Whether each group that has every level would learn the same design as all rows do."""
    design, selection = data.design, data.selection
    options = [node for node in (selection.weights, selection.subset) if node is not None]
    predictors = design.terms.variables
    for variable in (*variables_of(design.terms), *options):
        for node in variable.walk():
            state = design.scope.learned.get(node.text)
            is_factor = node is variable and node.text in predictors and _is_plain_factor(node)
            is_raw = node.is_call_to("poly") and state is not None and not any(state["parts"])
            if not (state is None or is_factor or is_raw):
                return False
    return True


def _is_plain_factor(node: Node) -> bool:
    return node.value in _LEVELS_AS_FOUND and len(node.arguments) == 1


class Lot(NamedTuple):
    """Groups of about the same size."""

    groups: Integers
    stack: Stack
    frame: Frame
    places: Any  # of each row of the stack in the frame

    def has_every_level(self, design: Design) -> Mask:
        """A group that lacks a level has other columns when it is fitted alone."""
        count = len(self.groups)
        complete = np.ones(count, bool)
        for label, coding in design.codings.items():
            if size := len(coding.levels):
                codes = coding.conform(self.frame.values[label], label)[self.places]
                seen = np.zeros((count, size), bool)
                seen[np.arange(count)[:, None], codes.reshape(count, -1)] = True
                complete &= seen.all(axis=1)
        return complete


def for_each_lot[T](
    data: ModelData, grouping: Grouping, groups: Integers, work: Callable[[Lot], T]
) -> list[T]:
    """`work` on lots of these groups, leaving out any that are large or cannot be encoded."""
    # A lot is encoded as one block. Half of the largest leaves room in the cache for its copies.
    most = block_rows(max(len(data.design.names), len(_columns(data)))) // 2
    lots = list(_lots(groups, grouping.sizes, most))

    def run(groups: Integers) -> T | None:
        with np.errstate(all="ignore"):
            lot = _lot(data, grouping, groups)
            return None if lot is None else work(lot)

    for name in _columns(data):
        if name in grouping.source.names:
            grouping.column(name)  # converted now, not by several threads at once
    results = track(parallel_map(run, lots), "Lots of groups", len(lots))
    return [result for result in results if result is not None]


def _columns(data: ModelData) -> set[str]:
    design, selection = data.design, data.selection
    nodes = [*variables_of(design.terms), selection.weights, selection.subset]
    return {name for node in nodes if node is not None for name in design.scope.columns(node)}


def _lots(groups: Integers, sizes: Integers, most_rows: int) -> Iterator[Integers]:
    groups = groups[sizes[groups] <= most_rows // 2]
    groups = groups[np.argsort(sizes[groups], kind="stable")]
    sizes, start = sizes[groups], 0
    while start < len(groups):
        alike = int(sizes.searchsorted(int(sizes[start] * _MOST_PADDING) + 2, "right"))
        stop = min(alike, start + most_rows // int(sizes[alike - 1]))
        yield groups[start:stop]
        start = stop


def _lot(data: ModelData, grouping: Grouping, groups: Integers) -> Lot | None:
    sizes = grouping.sizes[groups, None]
    steps = np.arange(sizes.max())
    is_used = steps < sizes
    positions = grouping.order.take(grouping.starts[groups, None] + steps * is_used)
    try:
        part = replace(data, source=Part(grouping, positions.ravel()))
        frame = part.frames.first(lambda frame: frame)
        rows = as_proportions(data.design.rows(frame))
    except OgiveError:  # fitted one by one, the groups at fault will say why
        return None
    places: Any = slice(None)
    if frame.place.kept is not None:
        if not frame.size:
            return None
        places, is_used = _refilled(frame.place.kept, is_used)
        rows = rows.take(places)
    y, w, offset, trials = (
        None if values is None else values.reshape(is_used.shape)
        for values in (rows.y, rows.w, rows.offset, rows.trials)
    )
    if not is_used.all():
        w = np.where(is_used, 1.0 if w is None else w, 0.0)
    x = np.ascontiguousarray(rows.x.to_array().T).reshape(-1, *is_used.shape).swapaxes(0, 1)
    # Centring on a row makes a constant column exactly zero. Factors held as codes are left alone.
    is_centred = (rows.x.places < len(rows.x.dense)) & (rows.x.places > 0) & rows.x.intercept
    centre = heaviest(x, w) * is_centred
    assert y is not None
    stack = Stack(x - centre[:, :, None], y, w, offset, trials, centre)
    return Lot(groups, stack, frame, places)


def _refilled(kept: Integers, is_used: Mask) -> tuple[Integers, Mask]:
    """For each row a kept one: itself, or else one of its group, which then serves as padding."""
    places = np.full(is_used.shape, -1)
    places.ravel()[kept] = np.arange(len(kept))
    is_kept = places >= 0
    return np.where(is_kept, places, places.max(axis=1, keepdims=True)).ravel(), is_used & is_kept
