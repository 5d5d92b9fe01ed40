"""The middle of a clustered covariance, one- or two-way (Cameron, Gelbach and Miller, 2011)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import Blocks, add
from ogive.data.columns import Column, Factor, Floats, Integers, Mask
from ogive.errors import OgiveError
from ogive.formula.frame import CLUSTERS, WEIGHTS, Frame
from ogive.formula.levels import Tally
from ogive.formula.model_data import ModelData
from ogive.inference.estimates import Local
from ogive.numerics.compact import Compact, Square, principal
from ogive.numerics.distinct import Codebook, distinct
from ogive.numerics.matrix import Cells, Matrix, Rows
from ogive.numerics.products import Products, cells_by_dense, cross, products

MOST_CLUSTER_SCORES = 10**9
_MOST_TABLED_SCORES = 2**22  # up to which every pair of two clusters gets its totals


class _Grouping(NamedTuple):
    """Gives each row the number of its group; -1 stands for a group of that row alone."""

    codes: Callable[[tuple[Column, ...]], Integers]
    size: int  # of the range of codes
    found: int  # how many groups occur


def _counting(frame: Frame) -> tuple[Column, ...]:
    """The cluster columns in the rows that have some weight."""
    values: dict[str, Any] = frame.values
    rows = values[WEIGHTS] > 0 if WEIGHTS in values else slice(None)
    return tuple(values[label][rows] for label in CLUSTERS if label in values)


def _grouping(columns: Blocks[tuple[Column, ...]], which: int) -> _Grouping:
    column: Blocks[Any] = columns.map(lambda both: both[which])
    if column.first(lambda values: isinstance(values, Factor)):
        tally = column.reduce(Tally.of, Tally.merge)
        levels = tally.levels
        return _Grouping(lambda both: both[which].recode(levels).codes, len(levels), tally.size)  # type: ignore[union-attr]
    known = distinct(column)
    codebook = Codebook(known)
    return _Grouping(lambda both: codebook.codes(both[which]), len(known), len(known))  # type: ignore[arg-type]


def _crossing(
    columns: Blocks[tuple[Column, ...]], first: _Grouping, second: _Grouping, width: int
) -> _Grouping:
    """The pairs of two groupings. Often most have one row, and only the others need totals."""

    def keys(both: tuple[Column, ...]) -> Floats:
        return places(both).astype(float)

    def places(both: tuple[Column, ...]) -> Integers:
        outer, inner = first.codes(both).astype(np.intp), second.codes(both)
        return np.where(np.minimum(outer, inner) < 0, -1, outer * second.size + inner)

    if (cells := first.size * second.size) * width <= _MOST_TABLED_SCORES:
        occurs = columns.reduce(lambda both: _occurring(places(both), cells))  # adding is "or"
        return _Grouping(places, cells, int(np.count_nonzero(occurs)))
    seen, repeated = zip(*columns.results(lambda both: _repeats(keys(both))), strict=True)
    known, across = _repeats(np.concatenate(seen))
    shared = np.unique(np.concatenate([across, *repeated]))
    codebook = Codebook(shared)
    return _Grouping(lambda both: codebook.codes(keys(both)), len(shared), len(known))


def _occurring(codes: Integers, size: int) -> Mask:
    occurs = np.zeros(size, bool)
    occurs[codes] = True
    return occurs


def _renumbered(codes: Integers, size: int) -> tuple[Integers, Integers]:
    """The codes that occur, and each row's place among them."""
    if size > 32 * len(codes):
        return np.unique(codes, return_inverse=True)
    groups, places = np.flatnonzero(_occurring(codes, size)), np.empty(size, np.int32)
    places[groups] = np.arange(len(groups))
    return groups, places.take(codes)


def _repeats(keys: Floats) -> tuple[Floats, Floats]:
    """The distinct keys, and those among them that occur more than once."""
    keys.sort()
    is_new = np.ones(len(keys), bool)
    is_new[1:] = keys[1:] != keys[:-1]
    return keys[is_new], keys[:-1][is_new[:-1] & ~is_new[1:]]


def clustered_meat(
    data: ModelData, local: Callable[[Rows], Local], shape: Matrix
) -> tuple[Square, dict[str, int]]:
    """The outer products of the groups' total scores, and the number of groups in each column."""
    columns, nodes = data.frames.map(_counting), data.selection.clusters
    groupings = [_grouping(columns, which) for which in range(len(nodes))]
    counts = {node.value: group.found for node, group in zip(nodes, groupings, strict=True)}
    large = shape.large_factor()
    width = _apart(shape, large).width
    for name, count in counts.items():
        if not 1 < count <= MOST_CLUSTER_SCORES / max(width, 1):
            raise OgiveError(
                f"cluster='{name}' has {count:,} groups. It needs at least 2, and groups times "
                f"coefficients within the limit of {MOST_CLUSTER_SCORES:,}."
            )
    if len(groupings) == 2:
        groupings.append(_crossing(columns, groupings[0], groupings[1], width))

    def step(rows: Rows) -> list[_Scores]:
        here = local(rows)
        scores = here.scores
        return [_totals(here.z, scores, g.codes(rows.clusters), g.size, large) for g in groupings]

    totals = [_Scores(None, np.zeros((group.size, width))) for group in groupings]
    for parts in data.rows.results(step):
        totals = [total.absorbing(part) for total, part in zip(totals, parts, strict=True)]
    meats = [
        total.squared(shape, large) * (sign * group.found / (group.found - 1))
        for sign, group, total in zip((1, 1, -1), groupings, totals, strict=False)
    ]
    return sum(meats[1:], meats[0]), counts


class _Scores(NamedTuple):
    """The total score of some groups."""

    groups: Any
    sums: Floats  # groups x columns, but for the levels of a large factor
    levels: Any = None  # all groups x those levels, as a sparse array
    alone: Products | None = None  # of the rows that are a group by themselves

    def absorbing(self, part: _Scores) -> _Scores:
        """These totals of all groups, with those of one more block. `sums` changes in place."""
        self.sums[part.groups] += part.sums
        pairs = zip(self[2:], part[2:], strict=True)
        merged = (
            new if old is None else old if new is None else add(old, new) for old, new in pairs
        )
        return _Scores(None, self.sums, *merged)

    def squared(self, shape: Matrix, large: int | None) -> Square:
        """The sum, over the groups, of the outer product of each total with itself."""
        if large is None or self.levels is None:
            meat: Square = self.sums.T @ self.sums
        else:
            meat = _with_levels(self.sums, self.levels, shape.spans()[large + 1])
            meat = principal(meat, shape.places)
        return meat if self.alone is None else meat + self.alone.compact(shape)


def _totals(z: Matrix, scores: Floats, codes: Integers, size: int, large: int | None) -> _Scores:
    """The totals of one block."""
    alone, levels, is_alone = None, None, codes < 0
    if is_alone.any():
        alone = products(z, scores**2 * is_alone)
        z, scores, codes = z.take(~is_alone), scores[~is_alone], codes[~is_alone]
    if large is not None:
        from scipy.sparse import csr_array

        cells = z.cells[large]
        levels = csr_array((cells.scaled(scores), (codes, cells.codes)), (size, cells.size))
    groups: Any = slice(None)
    if size > 2 * len(codes):
        groups, codes = _renumbered(codes, size)
        size = len(groups)
    z = _apart(z, large)
    if not size:
        return _Scores(groups, np.empty((0, z.width)), levels, alone)
    members = Cells(codes.astype(np.intp), size)
    if z.order is None:
        return _Scores(groups, cells_by_dense(members, z.dense * scores), levels, alone)
    sums = cross(Matrix(np.empty((0, z.size)), (members,), np.arange(size)), z, scores)
    return _Scores(groups, sums, levels, alone)


def _apart(z: Matrix, large: int | None) -> Matrix:
    """All stored columns but the levels of a large factor; without one, the model's columns."""
    if large is None:
        return z
    others = replace(z, cells=z.cells[:large] + z.cells[large + 1 :])
    return replace(others, order=np.arange(others.spans()[-1].stop))


def _with_levels(sums: Floats, levels: Any, span: slice) -> Square:
    """The cross-products of the stored columns, of which those in `span` are the sparse ones."""
    size = sums.shape[1] + levels.shape[1]
    others = np.delete(np.arange(size), span)
    is_nested = np.diff(levels.indptr).max(initial=0) <= 1  # no group has two levels
    if not is_nested and len(sums) < size / 2:
        whole = np.hstack([sums[:, : span.start], levels.toarray(), sums[:, span.start :]])
        return Compact(np.zeros(size), whole, whole)
    spine, border, within = np.zeros(size), np.zeros((len(others), size)), levels.T @ levels
    spine[span] = within.diagonal()
    border[:, others], border[:, span] = sums.T @ sums, sums.T @ levels
    meat = Compact.bordered(spine, others, border)
    if is_nested:
        return meat
    full = np.asarray(meat)
    full[span, span] = within.toarray()
    return full
