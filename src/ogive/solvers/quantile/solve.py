"""Choose a route to the optimum from the size of the problem. Every route ends at the same one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.data.threads import parallel_map, single_blas_thread
from ogive.numerics.basis import Basis
from ogive.numerics.least_squares import Solution
from ogive.numerics.matrix import Rows
from ogive.solvers.quantile.bands import Band, Ruler, finish
from ogive.solvers.quantile.memory import solve_all, solve_band
from ogive.solvers.quantile.problem import (
    Space,
    Vertex,
    jitter_size,
    jittered,
    stack,
    uniforms,
    weights_of,
    with_weight,
)
from ogive.solvers.quantile.simplex import not_solved

# Up to this many rows are solved as they are.
FEW_ROWS = 8000
# About the most values in a sample, and in the bands of one pass.
SAMPLE_VALUES = 2**21
BAND_VALUES = 2**22
# A band reaches this many standard errors of the pilot to each side.
BAND_ERRORS = 3.6
# Nearer to 0 or 1 than this, a tau pulls no harder than rounding does.
_LEAST_TAU = 1e-10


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
    size = max((space.count * math.sqrt(width) / 2) ** (2 / 3), 40 * width)
    if space.count <= max(FEW_ROWS, 10 * size):
        vertices = solve_all(stack(list(blocks.results(with_weight))), space, taus, starts)
    else:
        with single_blas_thread:
            vertices = _solve_from_sample(blocks, space, taus, starts, size)
    if not all(vertex.is_optimal for vertex in vertices):
        raise not_solved()
    return vertices


class _Sample(NamedTuple):
    """A pilot's rows, with a jittered response and weights that stand for all the rows."""

    rows: Rows
    spread: Floats

    def count_near(self, pilot: Floats, reach: float) -> int:
        return int(np.count_nonzero(np.abs(self.rows.y - self.rows.x.times(pilot)) <= reach))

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
    chosen = np.flatnonzero(uniforms(rows, 0) < chances)
    part = rows.take(chosen)
    return part._replace(w=part.weighted(1 / chances[chosen]))


def _solve_from_sample(
    blocks: Blocks[Rows], space: Space, taus: list[float], starts: Sequence[Floats], size: float
) -> list[Vertex]:
    shape = blocks.first(lambda rows: rows.x.take(np.arange(0)))
    ruler, stored = Ruler.of(space, shape), len(shape.dense) + len(shape.cells) + 2
    size = min(size, max(SAMPLE_VALUES / stored, 40 * shape.width))
    rows = stack(list(blocks.results(partial(_thin, ruler, size / space.weight))))
    jitter = jitter_size(rows, space, starts[0])
    rows = _with_jitter_added(jittered(rows, jitter))
    pilots = [vertex.coef for vertex in solve_all(rows, space, taus, starts, rough=True)]
    sample = _Sample(rows, ruler.spread(rows.x))
    if any(sample.count_near(pilot, jitter) > 2 * shape.width for pilot in pilots):
        blocks = blocks.map(partial(jittered, size=jitter))

    def band_values(count: float, pilot_size: float) -> float:
        return count * stored * 2 * max(_half_band(tau, shape.width, pilot_size) for tau in taus)

    def improve(over: Blocks[Rows], count: float, pilot_size: float) -> list[Vertex]:
        tasks = zip(taus, pilots, strict=True)
        bands = list(parallel_map(lambda task: sample.band(*task, pilot_size / size), tasks))
        step = max(1, int(BAND_VALUES / band_values(count, pilot_size)))
        batches = (bands[i : i + step] for i in range(0, len(bands), step))
        solve = partial(solve_band, space, jitter)
        return [vertex for batch in batches for vertex in finish(over, ruler, batch, solve)]

    if band_values(space.count, size) <= BAND_VALUES:
        return improve(blocks, space.count, size)
    # The band would be too large, so a larger sample, which is never gathered, gives the pilot.
    larger = (space.count**2 * size) ** (1 / 3)
    thinned = blocks.map(partial(_thin, ruler, larger / space.weight)).map(_with_jitter_added)
    pilots = [vertex.coef for vertex in improve(thinned, larger, size)]
    return improve(blocks, space.count, larger)


def _with_jitter_added(rows: Rows) -> Rows:
    return rows._replace(y=rows.net_y, offset=None)
