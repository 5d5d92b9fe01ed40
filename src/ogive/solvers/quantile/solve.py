"""Choose a route to the optimum from the size of the problem. Every route ends at the same one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks
from ogive.data.columns import Floats
from ogive.data.threads import parallel_map, single_blas_thread
from ogive.numerics.basis import Basis
from ogive.numerics.least_squares import Solution
from ogive.numerics.matrix import Matrix, Place, Rows
from ogive.solvers.quantile.bands import Band, Ruler, finish
from ogive.solvers.quantile.interior import approach
from ogive.solvers.quantile.problem import (
    Space,
    Vertex,
    stack,
    uniforms,
    weights_of,
    with_weight,
)
from ogive.solvers.quantile.simplex import Simplex, not_solved

# Up to this many rows are solved as they are.
FEW_ROWS = 8000
# Beyond this many columns the interior point method leads the way.
FEW_COLUMNS = 30
# About the most values in a sample, and in the bands of one pass.
SAMPLE_VALUES = 2**21
BAND_VALUES = 2**22
# A band reaches this many standard errors of the pilot to each side.
BAND_ERRORS = 3.6
# Nearer to 0 or 1 than this, a tau pulls no harder than rounding does.
_LEAST_TAU = 1e-10
_SAMPLING, _JITTER, _INNER_JITTER = range(3)


def working_rows(blocks: Blocks[Rows], basis: Basis) -> Blocks[Rows]:
    """The rows as the solver takes them: columns of full rank, and no offset."""
    return blocks.map(lambda rows: Rows(basis.apply(rows.x), rows.net_y, rows.w, place=rows.place))


def space_of(blocks: Blocks[Rows], solution: Solution, is_weighted: bool) -> Space:
    """The geometry of the rows, from their least squares solution."""
    count = solution.counts.rows
    weight = blocks.reduce(lambda rows: weights_of(rows).sum()) if is_weighted else count
    return Space.of(solution.whitener, count, float(weight))


def solve_quantiles(
    blocks: Blocks[Rows], space: Space, taus: Sequence[float], starts: Sequence[Floats]
) -> list[Vertex]:
    """The optimum at each tau, for `working_rows`. A start that is near saves some time."""
    taus = [min(max(tau, _LEAST_TAU), 1 - _LEAST_TAU) for tau in taus]
    width = len(space.sizes)
    # This size balances the work on the sample against that on the band.
    size = max((space.count * BAND_ERRORS * math.sqrt(width) / 2.6) ** (2 / 3), 40 * width)
    if space.count <= max(FEW_ROWS, 5 * size):
        vertices = _solve_all(stack(list(blocks.results(with_weight))), space, taus, starts)
    else:
        with single_blas_thread:
            vertices = _solve_from_sample(blocks, space, taus, starts, size)
    if not all(vertex.is_optimal for vertex in vertices):
        raise not_solved()
    return vertices


def _solve_all(
    rows: Rows, space: Space, taus: Sequence[float], starts: Sequence[Floats]
) -> list[Vertex]:
    totals = rows.x.transposed_times(weights_of(rows))
    simplex = None if _is_wide(rows.x) else Simplex(rows, space)

    def solve(task: tuple[float, Floats]) -> Vertex:
        tau, start = task
        pull = tau * totals
        if simplex is None:
            return _settle(space, rows, pull, *_come_near(space, rows, pull, start, tau))
        return simplex.solve(pull, start)

    is_quick = rows.x.size * rows.x.width < 20_000  # threads would take longer to start
    return list((map if is_quick else parallel_map)(solve, zip(taus, starts, strict=True)))


def _is_wide(x: Matrix) -> bool:
    return x.width > FEW_COLUMNS and x.size > 8 * x.width


def _solve_band(space: Space, rows: Rows, pull: Floats, start: Floats) -> Vertex:
    if not _is_wide(rows.x):
        return Simplex(rows, space).solve(pull, start)
    ruler, near = _come_near(space, rows, pull, start, 0.5)
    room = 1.5 * np.abs(rows.y - rows.x.times(start)).max() + 100 * ruler.jitter
    if np.abs(rows.x.times(near - start)).max() > room:
        return Vertex(near, slack=ruler.jitter)  # it left the band, so more rows are needed first
    return _settle(space, rows, pull, ruler, near)


def _come_near(
    space: Space, rows: Rows, pull: Floats, start: Floats, share: float
) -> tuple[Ruler, Floats]:
    ruler = Ruler.of(space, rows.x)._replace(jitter=_jitter(rows, space, start), seed=_INNER_JITTER)
    jittered = rows._replace(y=ruler.jittered(rows))
    return ruler, approach(jittered, space, pull, start, share, ruler.jitter / 10)


def _settle(space: Space, rows: Rows, pull: Floats, ruler: Ruler, near: Floats) -> Vertex:
    """From a plane very near the optimum, only the nearest few rows decide the rest."""
    distances = np.abs(ruler.jittered(rows) - rows.x.times(near)) / ruler.spread(rows.x)
    count = 2 * rows.x.width + 10 * sum(cells.size for cells in rows.x.cells)
    reach = np.quantile(distances, min(count / len(distances), 1)) * (1 + 1e-9)

    def solve(rows: Rows, pull: Floats, start: Floats) -> Vertex:
        return Simplex(rows, space).solve(pull, start)

    return finish(LocalBlocks([rows]), ruler, [Band(0.0, near, -reach, reach)], solve, pull)[0]


def _jitter(rows: Rows, space: Space, start: Floats) -> float:
    """A size far below that of the residuals, and well above that of rounding."""
    # Outliers can drag the start far away, and then the response alone is the better guide.
    guides = (rows.y - rows.x.times(start), rows.y - np.median(rows.y))
    small = min(space.small_residual(residuals, start) or np.inf for residuals in guides)
    return (1e-4 * small if small < np.inf else 0.0) + 100 * space.rounding(start) + 1e-100


class _Sample(NamedTuple):
    """A pilot's rows, with a jittered response and weights that stand for all the rows."""

    rows: Rows
    spread: Floats

    def band(self, tau: float, pilot: Floats, gain: float) -> Band:
        """The band around a pilot that came from `gain` times as many rows as this sample."""
        w = weights_of(self.rows)
        distances = (self.rows.y - self.rows.x.times(pilot)) / self.spread
        order = np.argsort(distances)
        distances, shares = distances[order], np.cumsum(w[order]) / w.sum()
        middle = np.interp(0.0, distances, shares)
        half = _half_band(tau, self.rows.x.width, gain * w.sum() ** 2 / (w @ w))
        ends = np.interp([middle - half, middle + half], shares, distances, -np.inf, np.inf)
        return Band(tau, pilot, min(ends[0], 0.0), max(ends[1], 0.0))


def _half_band(tau: float, width: int, size: float) -> float:
    """The share of the rows on each side of a pilot that the optimum may lie beyond."""
    return BAND_ERRORS * (math.sqrt(tau * (1 - tau) * width / size) + width / size)


def _thin(ruler: Ruler, rate: float, rows: Rows) -> Rows:
    """A random part of the rows, which favours heavy ones and those that few others resemble."""
    chances = np.minimum(rows.weighted(rate / 2 * (1 + ruler.spread(rows.x))), 1)
    chosen = np.flatnonzero(uniforms(rows, _SAMPLING) < chances)
    part, place = rows.take(chosen), rows.place
    kept = chosen if place.kept is None else place.kept[chosen]
    place = Place(place.start, place.size or len(rows.y), kept)
    return part._replace(w=part.weighted(1 / chances[chosen]), place=place)


def _solve_from_sample(
    blocks: Blocks[Rows], space: Space, taus: list[float], starts: Sequence[Floats], size: float
) -> list[Vertex]:
    shape = blocks.first(lambda rows: rows.x.take(np.arange(0)))
    ruler, stored = Ruler.of(space, shape), len(shape.dense) + len(shape.cells) + 2
    size = min(size, max(SAMPLE_VALUES / stored, 40 * shape.width))
    pieces = list(blocks.results(partial(_thin, ruler, size / space.weight)))
    ruler = ruler._replace(jitter=_jitter(stack(pieces), space, starts[0]), seed=_JITTER)
    rows = stack([piece._replace(y=ruler.jittered(piece)) for piece in pieces])
    del pieces
    sample, pilots = _Sample(rows, ruler.spread(rows.x)), _pilots(rows, space, taus, starts, ruler)

    def band_values(count: float, pilot_size: float) -> float:
        return count * stored * 2 * max(_half_band(tau, shape.width, pilot_size) for tau in taus)

    def improve(over: Blocks[Rows], by: Ruler, count: float, pilot_size: float) -> list[Vertex]:
        tasks = zip(taus, pilots, strict=True)
        bands = list(parallel_map(lambda task: sample.band(*task, pilot_size / size), tasks))
        step = max(1, int(BAND_VALUES / band_values(count, pilot_size)))
        batches = (bands[i : i + step] for i in range(0, len(bands), step))
        return [
            v for batch in batches for v in finish(over, by, batch, partial(_solve_band, space))
        ]

    if band_values(space.count, size) <= BAND_VALUES:
        return improve(blocks, ruler, space.count, size)
    # The band would be too large, so a larger sample, which is never gathered, gives the pilot.
    larger = (space.count**2 * size) ** (1 / 3)
    thinned = blocks.map(partial(_thin, ruler, larger / space.weight))
    thinned = thinned.map(lambda part: part._replace(y=ruler.jittered(part)))
    pilots = [v.coef for v in improve(thinned, ruler._replace(jitter=0.0), larger, size)]
    return improve(blocks, ruler, space.count, larger)


def _pilots(
    rows: Rows, space: Space, taus: list[float], starts: Sequence[Floats], ruler: Ruler
) -> list[Floats]:
    if not _is_wide(rows.x):
        return [vertex.coef for vertex in _solve_all(rows, space, taus, starts)]
    totals = rows.x.transposed_times(weights_of(rows))

    def near(task: tuple[float, Floats]) -> Floats:
        tau, start = task
        return approach(rows, space, tau * totals, start, tau, ruler.jitter)

    return list(parallel_map(near, zip(taus, starts, strict=True)))
