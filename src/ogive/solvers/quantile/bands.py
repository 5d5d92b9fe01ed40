"""From a pilot plane to the exact optimum, in passes over blocks (Portnoy and Koenker, 1997).

One pass collects the rows in a band around the pilot, and sums up the others as if they stayed on
their side of it. That small problem is solved, and a second pass looks for rows that did not stay.
If there are none, the solution is optimal for all rows. Otherwise they join the band.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers, Mask
from ogive.data.threads import parallel_map
from ogive.numerics.matrix import Matrix, Rows
from ogive.solvers.quantile.problem import Space, Vertex, weights_of

_LEAST_ADDED = 2000
_DIRECTIONS = 4


class Ruler(NamedTuple):
    """Measures how far rows are from a plane, in units of that plane's error at each row.

    The optimum does not depend on the ruler: a poor one only costs time.
    """

    leverage: Callable[[Matrix], Floats] | None = None  # None takes all rows to be alike

    @staticmethod
    def of(space: Space, shape: Matrix) -> Ruler:
        return Ruler(
            shape.quadratic_form(space.whitening.T @ space.whitening / shape.width).__call__
        )

    @staticmethod
    def rough(space: Space) -> Ruler:
        """From a few random directions: enough to spot an unusual row, at a part of the cost."""
        draws = np.random.default_rng(0).normal(size=(len(space.sizes), _DIRECTIONS))
        directions = space.whitening.T @ np.linalg.qr(draws)[0]
        return Ruler(partial(_mean_square, directions))

    def spread(self, x: Matrix) -> Floats | float:
        """The error of a fitted value, relative to that at a typical row."""
        return 1.0 if self.leverage is None else np.sqrt(np.maximum(self.leverage(x), 1e-12))


def _mean_square(directions: Floats, x: Matrix) -> Floats:
    projections = x.times(directions)
    return np.einsum("ij,ij->j", projections, projections) / len(projections)


class Band(NamedTuple):
    """The rows whose distance from `pilot` lies from `low` (at most 0) to `high` (at least 0)."""

    tau: float
    pilot: Floats
    low: float
    high: float


class _Trial(NamedTuple):
    """A solution, and the distance up to which the rows that contradict it joined the band."""

    vertex: Vertex
    reach: float = np.inf

    def crossed(self, rows: Rows, is_below: Mask) -> Mask:
        vertex = self.vertex
        if vertex.ray is None:
            residuals, slack = rows.y - rows.x.times(vertex.coef), vertex.slack
        else:
            residuals, slack = -rows.x.times(vertex.ray), 1e-10
        rises, falls = residuals > slack, residuals < -slack
        if vertex.level is not None:
            # A row on the plane may block the way to other optima.
            speeds = rows.x.times(vertex.level) * ~(rises | falls)
            rises, falls = rises | (speeds < -1e-7), falls | (speeds > 1e-7)
        return (is_below & rises) | (~is_below & falls)


class _Strays(NamedTuple):
    """Rows outside the band that are on the wrong side: all that are nearer than `reach`."""

    pieces: list[Rows]
    distances: list[Floats]
    reach: float

    def nearest(self, most: int) -> _Strays:
        """No more than about `most` of them, as one piece."""
        distances, reach = np.concatenate(self.distances), self.reach
        sizes = np.abs(distances)
        if len(sizes) > most:
            # Just past a row, so that rounding cannot decide whether it is within reach.
            reach = min(reach, float(np.partition(sizes, most)[most]) * (1 + 1e-9))
        within = np.flatnonzero(sizes <= reach)
        return _Strays([Rows.joined(self.pieces).take(within)], [distances[within]], reach)

    def merge(self, other: _Strays, most: int) -> _Strays:
        if not any(map(len, other.distances)):
            return self
        reach = min(self.reach, other.reach)
        both = _Strays(self.pieces + other.pieces, self.distances + other.distances, reach)
        # Trimming at every block would take quadratic time.
        return both.nearest(most) if sum(map(len, both.distances)) > 1.5 * most else both


@dataclass
class _Task:
    band: Band
    rows: Rows
    pull: Floats
    start: Floats
    trials: list[_Trial] = field(default_factory=list)

    @property
    def room(self) -> int:
        """The most rows that may join the band after one attempt."""
        return max(len(self.rows.y), _LEAST_ADDED)


def finish(
    blocks: Blocks[Rows],
    ruler: Ruler,
    bands: Sequence[Band],
    solve: Callable[[Rows, Floats, Floats], Vertex],
    pull: Any = 0.0,
) -> list[Vertex]:
    """The optimum for each band, where `solve(rows, pull, start)` solves a problem in memory.

    `pull` is added to that of the blocks.
    """
    found = zip(*blocks.results(partial(_collect, ruler, bands)), strict=True)
    tasks = [
        _Task(
            band,
            Rows.joined([rows for rows, _ in parts]),
            sum((g for _, g in parts), pull),
            band.pilot,
        )
        for band, parts in zip(bands, found, strict=True)
    ]
    del found

    def attempt(task: _Task) -> None:
        task.trials.append(_Trial(solve(task.rows, task.pull, task.start)))

    unproved = tasks
    while unproved:
        list(parallel_map(attempt, unproved))
        claims = [(t.band, t.trials, t.room) for t in unproved]
        merge = partial(_merge_strays, [most for _, _, most in claims])
        strays = blocks.reduce(partial(_find_strays, ruler, claims), merge)
        unproved = [task for task, new in zip(unproved, strays, strict=True) if _admit(task, new)]
    return [task.trials[-1].vertex for task in tasks]


def _weighty(rows: Rows, chosen: Mask) -> Integers:
    return np.flatnonzero(chosen if rows.w is None else chosen & (rows.w > 0))


def _collect(ruler: Ruler, bands: Sequence[Band], rows: Rows) -> list[tuple[Rows, Floats]]:
    """For each band, its rows in this block and the block's part of the pull."""
    y, spread, found = rows.net_y, ruler.spread(rows.x), []
    for band in bands:
        distances = (y - rows.x.times(band.pilot)) / spread
        is_below = distances < band.low
        inside = _weighty(rows, ~is_below & (distances <= band.high))
        pull = rows.x.transposed_times(rows.weighted(np.subtract(band.tau, is_below)))
        found.append((rows.take(inside), pull))
    return found


def _find_strays(
    ruler: Ruler, claims: Sequence[tuple[Band, list[_Trial], int]], rows: Rows
) -> list[_Strays]:
    y, found = rows.net_y, []
    for band, (*earlier, trial), most in claims:
        residuals = y - rows.x.times(band.pilot)
        places = _weighty(rows, trial.crossed(rows, residuals < 0))
        suspects = rows.take(places)
        distances = residuals[places] / ruler.spread(suspects.x)
        is_outside = (distances < band.low) | (distances > band.high)
        for other in earlier:
            is_outside &= ~other.crossed(suspects, distances < 0) | (abs(distances) > other.reach)
        strays = _Strays([suspects.take(is_outside)], [distances[is_outside]], np.inf)
        found.append(strays.nearest(most))
    return found


def _merge_strays(limits: list[int], left: list[_Strays], right: list[_Strays]) -> list[_Strays]:
    return list(map(_Strays.merge, left, right, limits, strict=True))


def _admit(task: _Task, strays: _Strays) -> bool:
    """Add the strays to the band, and say whether the task needs another attempt."""
    [rows], [distances], reach = strays.nearest(task.room)
    vertex = task.trials[-1].vertex
    if vertex.is_optimal or not len(distances):
        task.start = vertex.coef
    if not len(distances):
        return not vertex.is_optimal and vertex.ray is None
    task.pull = task.pull + rows.x.transposed_times(weights_of(rows) * (distances < 0))
    task.rows = Rows.joined([task.rows, rows])
    task.trials[-1] = task.trials[-1]._replace(reach=reach)
    return True
