"""The first pass: totals of the response, and a sample of the rows from which to start."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks, add
from ogive.data.columns import Floats
from ogive.distributions.families import Binomial, Family
from ogive.numerics.least_squares import Counts
from ogive.numerics.matrix import Cells, Matrix, Rows
from ogive.solvers.scoring.likelihood import weighted_only, weighted_sum

# Above this many rows, passes are worth saving.
MANY_ROWS = 2**16
_SAMPLE_ROWS = 2**15
_SAMPLE_VALUES = 2**20
_LEAST_ROWS_A_COLUMN = 40
_PIECE_ROWS = 2**13


class Totals(NamedTuple):
    """Sums over the rows that have some weight."""

    counts: Counts
    weight: float
    response: float  # weighted
    events: int  # rows whose response is not 0
    ones: int
    fractions: int  # rows whose count, in a family of counts, is not whole

    @property
    def average(self) -> float:
        return self.response / self.weight if self.weight else 0.0

    @property
    def is_binary(self) -> bool:
        return self.events == self.ones


class Survey(NamedTuple):
    totals: Totals
    sample: Blocks[Rows] | None  # weighted to stand for all rows; None if it would not help


class _Draw(NamedTuple):
    """Rows of one block that may end up in the sample."""

    rows: Rows
    tickets: Floats  # a row is in the sample if its ticket is below the sampling rate
    end: int  # of the block, among all rows

    def thinned(self, rate: float) -> _Draw:
        kept = np.flatnonzero(self.tickets < rate)
        return _Draw(self.rows.take(kept), self.tickets[kept], self.end)


def survey(blocks: Blocks[Rows], family: Family, boost: float = 1.0) -> Survey:
    """One pass, or two if events are so rare that they need a `boost` to their chances.

    The sample depends only on the positions of the rows. Their number is not known until the end,
    so each block draws as if it were the last, and the surplus is dropped as the pass goes on.
    """
    if blocks.is_single and blocks.first(lambda rows: rows.x.size) <= MANY_ROWS:
        return Survey(blocks.first(lambda rows: _totals(rows, family)), None)
    parts = blocks.results(lambda rows: (_totals(rows, family), _draw(rows, boost)))
    totals, draw = next(parts)
    draws, size, due = [draw], _sample_size(draw.rows.x), 2 * draw.end
    for more, draw in parts:
        totals = add(totals, more)
        draws.append(draw)
        if draw.end > due:
            draws, due = [_joined([d.thinned(size / draw.end) for d in draws])], 4 * draw.end
    if not size or totals.counts.rows <= max(MANY_ROWS, 2 * size):
        return Survey(totals, None)
    if boost == 1 and 0 < totals.events < totals.counts.rows / 20:
        return survey(blocks, family, totals.counts.rows / totals.events / 2)
    rate = size / draw.end
    return Survey(totals, _as_sample(_joined([d.thinned(rate) for d in draws]).rows, rate, boost))


def _totals(block: Rows, family: Family) -> Totals:
    y = block.y if block.w is None else block.y[block.w > 0]
    weight = len(y) if block.w is None else float(block.w.sum())
    counts = Counts(len(y), block.place.missing, 0.0)
    events, ones = int(np.count_nonzero(y != 0)), int(np.count_nonzero(y == 1))
    fractions = _fractions(block, family) if events > ones and family.reaches_ends else 0
    return Totals(counts, weight, weighted_sum(block, block.y), events, ones, fractions)


def _fractions(rows: Rows, family: Family) -> int:
    counts = rows.y
    if isinstance(family, Binomial):
        shares = counts % 1  # a response of 0 or 1 is whole, whatever its weight
        counts = rows.weighted(shares) if rows.trials is None else shares * rows.trials
    return int(np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-3))


def _sample_size(x: Matrix) -> int:
    size = min(_SAMPLE_ROWS, max(_SAMPLE_VALUES // max(len(x.dense), 1), _SAMPLE_ROWS // 2))
    return size if size >= _LEAST_ROWS_A_COLUMN * x.width else 0


def _draw(rows: Rows, boost: float) -> _Draw:
    # Multiples of the golden ratio spread evenly over sorted rows, and miss no period.
    turns = rows.place.positions() * 0.6180339887498949
    tickets = turns - np.floor(turns)
    if boost != 1:
        tickets /= np.where(rows.y != 0, boost, 1)
    end = rows.place.start + rows.place.size
    return _Draw(rows._replace(clusters=()), tickets, end).thinned(
        _sample_size(rows.x) / max(end, 1)
    )


def _as_sample(rows: Rows, rate: float, boost: float) -> Blocks[Rows]:
    chances = np.where(rows.y != 0, min(rate * boost, 1), rate)
    rows = weighted_only(rows._replace(w=rows.weighted(1 / chances)))
    starts = range(0, max(rows.x.size, 1), _PIECE_ROWS)
    return LocalBlocks([rows.take(slice(start, start + _PIECE_ROWS)) for start in starts])


def _joined(draws: list[_Draw]) -> _Draw:
    def join(parts: list[Floats | None]) -> Floats | None:
        return None if parts[0] is None else np.concatenate(parts, axis=-1)  # type: ignore[arg-type]

    rows = [draw.rows for draw in draws]
    cells = tuple(
        Cells(
            np.concatenate([c.codes for c in each]),
            each[0].size,
            join([c.values for c in each]),
            each[0].contrast,
        )
        for each in zip(*(r.x.cells for r in rows), strict=True)
    )
    x = replace(rows[0].x, dense=np.hstack([r.x.dense for r in rows]), cells=cells)
    joined = Rows(
        x,
        np.concatenate([r.y for r in rows]),
        join([r.w for r in rows]),
        join([r.offset for r in rows]),
    )
    return _Draw(joined, np.concatenate([draw.tickets for draw in draws]), draws[-1].end)
