"""The first pass: totals of the response, and a sample of the rows from which to start."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks, add
from ogive.data.columns import Floats, Integers, Mask
from ogive.distributions.families import Binomial, Family
from ogive.numerics.least_squares import Counts
from ogive.numerics.matrix import Matrix, Rows
from ogive.solvers.scoring.likelihood import weighted_sum
from ogive.solvers.scoring.newton import Surface
from ogive.solvers.scoring.pilot import Pilot
from ogive.solvers.stacked import Stack

# Above this many rows, passes are worth saving.
MANY_ROWS = 2**16
_SAMPLE_ROWS = 40_000
# Of longer data the sample is this share, which saves more than it costs unless it has to travel.
_LEAST_SHARE = 1 / 16
_MOST_SAMPLE_VALUES = 2**23
_MOST_SHARE_VALUES = 2**22
_LEAST_ROWS_A_COLUMN = 30
_PIECE_ROWS = 20_000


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
    pilot: Pilot | None = None
    surface: Surface | None = None  # of all rows, at the pilot's optimum


class Offer(NamedTuple):
    """A block whose dense columns need to be encoded only for the rows that are drawn."""

    rows: Rows
    take: Callable[[Integers], Rows]

    @staticmethod
    def of(rows: Rows) -> Offer:
        return Offer(rows, rows.take)


class _Draw(NamedTuple):
    """Rows of one block that may end up in the sample."""

    rows: Rows
    tickets: Floats  # a row is in the sample if its ticket is below the sampling rate
    boosts: Floats  # the factor by which its chance was raised
    end: int  # of the block, among all rows

    def thinned(self, rate: float) -> _Draw:
        kept = np.flatnonzero(self.tickets < rate)
        if len(kept) == len(self.tickets):
            return self
        return _Draw(self.rows.take(kept), self.tickets[kept], self.boosts[kept], self.end)


def survey(
    offers: Blocks[Offer], family: Family, length: int | None = None, pilot: Pilot | None = None
) -> Survey:
    """One pass. With a `pilot`, the offers must have all their columns.

    Unless the `length` of the data is known, each block draws as if it were the last, and the
    surplus is dropped as the pass goes on.
    """
    if offers.is_single or (length is not None and length <= MANY_ROWS):
        return Survey(offers.reduce(lambda offer: _totals(offer.rows, family)), None)

    share = 0 if offers.is_remote else _LEAST_SHARE

    def step(offer: Offer) -> tuple[Any, _Draw]:
        surface = 0 if pilot is None else pilot.surface(offer.rows)
        return (_totals(offer.rows, family), surface), _draw(offer, length or 1, share)

    parts = offers.results(step)
    sums, draw = next(parts)
    draws, shape, due = [draw], draw.rows.x, 2 * draw.end
    for more, draw in parts:
        sums = add(sums, more)
        draws.append(draw)
        if draw.end > due:
            rate, due = _sample_size(shape, draw.end, share) / draw.end, 3 * draw.end // 2
            for place, each in enumerate(draws):
                draws[place] = each.thinned(rate)
    totals, surface = sums
    size = min(_sample_size(shape, draw.end, share), totals.counts.rows // 6)
    if totals.counts.rows <= MANY_ROWS or size < _LEAST_ROWS_A_COLUMN * shape.width:
        return Survey(totals, None)
    return Survey(totals, _as_sample(draws, size / draw.end), pilot, surface or None)


def _totals(block: Rows, family: Family) -> Totals:
    y = block.y if block.w is None else block.y[block.w > 0]
    weight = len(y) if block.w is None else float(block.w.sum())
    counts = Counts(len(y), block.place.missing, 0.0)
    events, ones = int(np.count_nonzero(y != 0)), int(np.count_nonzero(y == 1))
    may_be_counts = events > ones and family.reaches_ends
    fractions = int(np.count_nonzero(is_fraction(block, family))) if may_be_counts else 0
    return Totals(counts, weight, weighted_sum(block, block.y), events, ones, fractions)


def is_fraction(rows: Rows | Stack, family: Family) -> Mask:
    """Whether each count, or number of successes, is not whole."""
    counts = rows.y
    if isinstance(family, Binomial):
        shares = counts % 1  # a response of 0 or 1 is whole, whatever its weight
        counts = rows.weighted(shares) if rows.trials is None else shares * rows.trials
    return np.abs(counts - np.rint(counts)) > 1e-3


def _sample_size(x: Matrix, length: int, share: float) -> int:
    stored = len(x.dense) + 2 * len(x.cells) + 4
    wanted = max(min(2000 * x.width, _SAMPLE_ROWS), 2 * _LEAST_ROWS_A_COLUMN * x.width, 2**14)
    part = min(int(length * share), _MOST_SHARE_VALUES // stored)
    size = min(max(wanted, part), _MOST_SAMPLE_VALUES // stored)
    # A sample says too little about each level of a large factor, whose passes are light anyway.
    return size if size >= _LEAST_ROWS_A_COLUMN * x.width and x.large_factor() is None else 0


def _draw(offer: Offer, length: int, share: float) -> _Draw:
    place, boosts = offer.rows.place, _boosts(offer.rows)
    # Multiples of the golden ratio spread evenly over sorted rows, and miss no period.
    tickets = np.multiply(place.positions(), 0.6180339887498949)
    tickets -= np.floor(tickets)
    if len(boosts) > 1:
        tickets /= boosts
    end, shape = max(place.start + place.size, length), offer.take(np.arange(0)).x
    kept = np.flatnonzero(tickets < _sample_size(shape, end, share) / end)
    rows = Rows(*offer.take(kept)[:4])
    return _Draw(rows, tickets[kept], np.broadcast_to(boosts, len(tickets))[kept], end)


def _boosts(rows: Rows) -> Floats:
    """Rare events and rare levels hold much of the information, and get a better chance."""
    boosts, is_event = np.ones(1), rows.y != 0
    groupings = {id(cells.codes): (cells.codes, cells.size) for cells in rows.x.cells}
    if not 0.05 < np.count_nonzero(is_event) / max(len(is_event), 1) < 0.95:
        groupings[0] = is_event.astype(np.intp), 2
    for codes, size in groupings.values():
        counts = np.bincount(codes, minlength=size)
        factors = len(codes) / size / np.maximum(counts, 1)
        if factors[counts > 0].max(initial=0) > 2:
            boosts = np.maximum(boosts, factors.take(codes))
    return boosts


def _as_sample(draws: list[_Draw], rate: float) -> Blocks[Rows]:
    """In pieces of about equal size. `draws` is used up, so that no row is held twice."""
    total = sum(np.count_nonzero(draw.tickets < rate) for draw in draws)
    size, pieces = total / max(-(-total // _PIECE_ROWS), 1), []
    parts: list[Rows] = []
    while draws:
        draw = draws.pop().thinned(rate)
        weights = draw.rows.weighted(1 / np.minimum(rate * draw.boosts, 1))
        parts.append(draw.rows._replace(w=weights))
        if not draws or sum(part.x.size for part in parts) >= size:
            pieces.append(Rows.joined(parts).with_weight())
            parts = []
    return LocalBlocks(pieces)
