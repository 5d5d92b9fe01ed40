"""Choose a route to the optimum from the size of the problem. Every route ends at the same one."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks
from ogive.data.columns import Floats
from ogive.data.progress import track
from ogive.data.threads import parallel_map, single_blas_thread
from ogive.numerics.basis import Basis
from ogive.numerics.least_squares import Solution
from ogive.numerics.matrix import Rows
from ogive.solvers.quantile.bands import Band, Ruler, finish
from ogive.solvers.quantile.memory import is_wide, solve_all, solve_band
from ogive.solvers.quantile.problem import (
    Space,
    Vertex,
    jitter_size,
    jittered,
    uniforms,
    weights_of,
)
from ogive.solvers.quantile.simplex import Simplex, not_solved

# Up to this many rows are solved as they are.
FEW_ROWS = 8000
# About the most values in a sample, and in the bands of one pass.
SAMPLE_VALUES = 2**21
BAND_VALUES = 6 * 2**20
# A band reaches this many standard errors of the pilot to each side.
BAND_ERRORS = 3.6
# Nearer to 0 or 1 than this, a tau pulls no harder than rounding does.
_LEAST_TAU = 1e-10


def working_rows(blocks: Blocks[Rows], basis: Basis) -> Blocks[Rows]:
    """The rows as the solver takes them: columns of full rank, and no offset."""

    def working(rows: Rows) -> Rows:
        return Rows(basis.apply(rows.x), rows.net_y, rows.w, place=rows.place)

    return LocalBlocks([blocks.first(working)]) if blocks.is_single else blocks.map(working)


def space_of(blocks: Blocks[Rows], solution: Solution, is_weighted: bool) -> Space:
    """The geometry of the rows, from their least squares solution."""
    count = solution.counts.rows
    weight = blocks.reduce(lambda rows: weights_of(rows).sum()) if is_weighted else count
    return Space.of(solution.whitener, count, float(weight))


def solve_quantiles(
    blocks: Blocks[Rows], space: Space, taus: Sequence[float], starts: Sequence[Floats]
) -> list[Vertex]:
    """The optimum at each tau, for `working_rows`. A start that is near saves some time."""
    taus = _within_reach(taus)
    width = len(space.sizes)
    # This size balances the work on the sample against that on the band.
    size = max((space.count * math.sqrt(width) / 2) ** (2 / 3), 40 * width)
    if space.count <= max(FEW_ROWS, 10 * size):
        vertices = solve_all(
            Rows.joined(list(blocks.results(Rows.with_weight))), space, taus, starts
        )
    else:
        with single_blas_thread:
            vertices = _solve_from_sample(blocks, space, taus, starts, size)
    if not all(vertex.is_optimal for vertex in vertices):
        raise not_solved()
    return vertices


def _within_reach(taus: Sequence[float]) -> list[float]:
    return [min(max(tau, _LEAST_TAU), 1 - _LEAST_TAU) for tau in taus]


def refit_nearby(blocks: Blocks[Rows], space: Space, taus: Floats, optima: Floats) -> Floats:
    """Optima x taus x columns: each of `optima`, moved to each tau in its row of `taus`."""
    flat, each = _within_reach(taus.ravel().tolist()), taus.shape[1]
    rows = blocks.first(Rows.with_weight) if blocks.is_single else None
    if rows is None or space.count > FEW_ROWS or is_wide(rows.x, space):
        found = solve_quantiles(blocks, space, flat, list(optima.repeat(each, axis=0)))
        return np.reshape([vertex.coef for vertex in found], (*taus.shape, -1))
    simplex = Simplex(rows, space)
    weights, tasks = simplex.w[None].repeat(each, axis=0), np.array(flat).reshape(taus.shape)
    return np.array(list(map(partial(simplex.refit, weights), tasks, optima, strict=True)))


def refit_at_random(
    blocks: Blocks[Rows],
    space: Space,
    taus: Sequence[float],
    optima: Sequence[Floats],
    draws: int,
    seed: int,
) -> Floats:
    """Draws x taus x columns: the optimum when each weight is times an exponential draw."""

    def weights(rows: Rows, some: Sequence[int]) -> Floats:
        return rows.weighted(-np.log(1 - uniforms(rows, seed, some)))

    def by_passes(some: Sequence[int]) -> Floats:
        weighed = blocks.map(lambda rows: rows._replace(w=weights(rows, some)[0]))
        return np.array([[vertex.coef for vertex in solve_quantiles(weighed, space, taus, optima)]])

    def together(some: Sequence[int]) -> Floats:
        w = np.concatenate([weights(rows, some) for rows in pieces], axis=1).take(used, axis=1)
        pairs = zip(np.outer(_within_reach(taus), np.ones(len(w))), optima, strict=True)
        return np.stack([simplex.refit(w, same, start) for same, start in pairs], axis=1)

    refit, each = by_passes, 1
    if space.count <= FEW_ROWS:
        pieces = list(blocks.results(lambda rows: rows))
        blocks, whole = LocalBlocks(pieces), Rows.joined(pieces)
        if not is_wide(whole.x, space):
            simplex, used = Simplex(whole.with_weight(), space), np.flatnonzero(weights_of(whole))
            refit, each = together, min(50, 1 + 2**16 // len(whole.y))
    # Draw 0 is the jitter's. Large refits use the threads themselves.
    batches = [range(1, draws + 1)[i : i + each] for i in range(0, draws, each)]
    run = parallel_map if space.count <= FEW_ROWS else map
    return np.concatenate(list(track(run(refit, batches), "Bootstrap", len(batches))))


class _Sample(NamedTuple):
    """A pilot's rows, with a jittered response and weights that stand for all the rows."""

    rows: Rows
    ruler: Ruler
    spread: Floats | float
    errors: float  # how many standard errors a band reaches

    @staticmethod
    def of(rows: Rows, space: Space) -> _Sample:
        ruler = Ruler.of(space, rows.x)
        spread = ruler.spread(rows.x)
        # Where no row stands out, a somewhat wider band is cheaper than measuring every row.
        if (most := float(np.max(spread))) < 2.3:
            return _Sample(rows, Ruler(), 1.0, BAND_ERRORS * math.sqrt(most))
        return _Sample(rows, ruler, spread, BAND_ERRORS)

    def count_near(self, pilot: Floats, reach: float) -> int:
        return int(np.count_nonzero(np.abs(self.rows.y - self.rows.x.times(pilot)) <= reach))

    def half_band(self, tau: float, size: float) -> float:
        """The share of the rows on each side of a pilot that the optimum may lie beyond."""
        share = self.rows.x.width / size
        return self.errors * (math.sqrt(tau * (1 - tau) * share) + share)

    def band(self, tau: float, pilot: Floats, gain: float) -> Band:
        """The band around a pilot that came from `gain` times as many rows as this sample."""
        w = weights_of(self.rows)
        distances = (self.rows.y - self.rows.x.times(pilot)) / self.spread
        order = np.argsort(distances)
        distances, shares = distances[order], np.cumsum(w[order]) / w.sum()
        middle = np.interp(0.0, distances, shares)
        half = self.half_band(tau, gain * w.sum() ** 2 / float(w @ w))
        ends = np.interp([middle - half, middle + half], shares, distances, -np.inf, np.inf)
        return Band(tau, pilot, min(ends[0], 0.0), max(ends[1], 0.0))


def _thin(ruler: Ruler, rate: float, rows: Rows) -> Rows:
    """A part of the rows, which favours heavy ones and those that few others resemble."""
    chances = np.minimum(rows.weighted(np.asarray(1 + ruler.spread(rows.x))) * (rate / 2), 1)
    # Multiples of the golden ratio fall as evenly as random numbers, and are far quicker.
    turns = rows.place.positions().astype(np.uint32) * np.uint32(2654435769)
    chosen = np.flatnonzero(turns < chances * 2.0**32)
    part = rows.take(chosen)
    return part._replace(w=part.weighted(1 / chances[chosen]))


def _solve_from_sample(
    blocks: Blocks[Rows], space: Space, taus: list[float], starts: Sequence[Floats], size: float
) -> list[Vertex]:
    shape = blocks.first(lambda rows: rows.x.without_rows())
    thin, stored = partial(_thin, Ruler.rough(space)), len(shape.dense) + len(shape.cells) + 2
    size = min(size, max(SAMPLE_VALUES / stored, 40 * shape.width))
    rows = Rows.joined(list(blocks.results(partial(thin, size / space.weight))))
    jitter = jitter_size(rows, space, starts[0])
    rows = _with_jitter_added(jittered(rows, jitter))
    pilots = [vertex.coef for vertex in solve_all(rows, space, taus, starts, rough=True)]
    sample = _Sample.of(rows, space)
    if any(sample.count_near(pilot, jitter) > 2 * shape.width for pilot in pilots):
        blocks = blocks.map(partial(jittered, size=jitter))

    def loads(count: float, pilot_size: float) -> float:
        """How many times the bands of all taus would fill the room for them."""
        share = 2 * sum(sample.half_band(tau, pilot_size) for tau in taus)
        return count * stored * share / BAND_VALUES

    def improve(over: Blocks[Rows], count: float, pilot_size: float) -> list[Vertex]:
        tasks = zip(taus, pilots, strict=True)
        bands = list(parallel_map(lambda task: sample.band(*task, pilot_size / size), tasks))
        step = min(math.ceil(loads(count, pilot_size)), len(bands))
        solve = partial(solve_band, space, sample.ruler, jitter)
        batches = [finish(over, sample.ruler, bands[i::step], solve) for i in range(step)]
        return [batches[i % step][i // step] for i in range(len(bands))]

    # Where bands are too large, a larger sample, which is never gathered, gives better pilots.
    larger = (space.count**2 * size) ** (1 / 3)
    in_two_stages = math.ceil(loads(larger, size)) + math.ceil(loads(space.count, larger))
    if loads(space.count, size) <= min(in_two_stages, len(taus)):
        return improve(blocks, space.count, size)
    thinned = blocks.map(partial(thin, larger / space.weight)).map(_with_jitter_added)
    pilots = [vertex.coef for vertex in improve(thinned, larger, size)]
    return improve(blocks, space.count, larger)


def _with_jitter_added(rows: Rows) -> Rows:
    return rows._replace(y=rows.net_y, offset=None)
