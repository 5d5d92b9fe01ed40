"""The exact optimum when most columns are the levels of one factor.

Given the other coefficients, that of a level is a quantile of its own rows, so the plane passes
through one of them: its anchor. With the anchors fixed, only the other columns are left for the
simplex method. The two take turns until the anchors stay. This is generalised upper bounding
(Dantzig and Van Slyke, 1967), with many steps between changes of anchor.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.numerics.cholesky import whiten
from ogive.numerics.compact import selector
from ogive.numerics.matrix import Matrix, Rows
from ogive.solvers.quantile.problem import Space, Vertex
from ogive.solvers.quantile.simplex import (
    ATTEMPTS,
    LEVEL,
    Simplex,
    disturbed,
    not_solved,
    preference,
)

# A plane is near the optimum once no more than this share of its anchors change in a turn.
_FEW_CHANGES = 0.1


class _Turn(NamedTuple):
    """Where a turn of the simplex method has led."""

    move: Floats  # of the coefficients, in all turns so far
    residuals: Floats  # still disturbed, so that their signs say which side each row is on
    changes: int  # how many levels want another anchor, or to be free of theirs
    ray: Floats  # zero, unless the loss falls for ever in some direction
    plane: Callable[[], Floats]  # works out the coefficients afresh, from the rows that hold it


class Anchored:
    """Like `Simplex`, for a space whose whitening sets the levels apart."""

    def __init__(self, rows: Rows, space: Space) -> None:
        self.rows, self.space = rows, space
        self.levels, self.others = np.flatnonzero(space.is_level), np.flatnonzero(~space.is_level)
        self.dense = rows.x.times(selector(self.others, rows.x.width).T)
        # Each row's value in the column of its level, and that level. A row may have none.
        self.values = rows.x.times(space.is_level.astype(float))
        self.members = np.flatnonzero(self.values)
        numbered = rows.x.times((np.cumsum(space.is_level) - 1).astype(float) * space.is_level)
        self.level_of = np.full(rows.x.size, len(self.levels), np.min_scalar_type(rows.x.width))
        self.level_of[self.members] = np.rint(numbered[self.members] / self.values[self.members])
        self.weights = rows.weighted(np.abs(self.values))
        self.ends = np.cumsum(self._by_level(None)).astype(np.intp)
        # The first column, which the preference is about, is not the first whitened one here.
        tilt = np.append(0, preference(rows.x.width)[1:])
        self.prefer = space.root @ (space.root[0] / space.sizes[0] + tilt)

    def approach(self, pull: Floats, start: Floats) -> Floats:
        """A plane near the optimum for the jittered response."""
        residuals = self.rows.net_y - self.rows.x.times(start)
        for turn in islice(self._turns(disturbed(residuals, 0.0), pull, self.prefer), 10):
            if turn.changes <= _FEW_CHANGES * len(self.levels):
                break
        return start + turn.move

    def solve(self, pull: Floats, start: Floats) -> Vertex:
        """The optimum that `Simplex.solve` would give."""
        x, y, space = self.rows.x, self.rows.y, self.space
        for _ in range(ATTEMPTS):
            residuals = y - x.times(start)
            # Even in a perfect fit, this must outweigh the disturbance that each turn adds.
            small = space.small_residual(residuals, start) or 1e11 * space.rounding(start)
            end = self._last_turn(disturbed(residuals, small), pull, self.prefer)
            if end.ray.any():
                return Vertex(start + end.move, ray=end.ray)
            start = end.plane()
            residuals = y - x.times(start)
            slack, astray = space.slack(residuals, start), -residuals * np.sign(end.residuals)
            if astray.max() <= slack:
                slack += 4 * max(astray.max(), 0)
                return Vertex(start, True, slack, level=self._level_way(end, pull, slack))
        raise not_solved()

    def _level_way(self, end: _Turn, pull: Floats, slack: float) -> Floats | None:
        """Where the opposite preference leads, if anywhere."""
        other = self._last_turn(end.residuals, pull, -self.prefer)
        way = other.ray if other.ray.any() else other.plane() - end.plane()
        if not other.ray.any() and np.abs(way * self.space.sizes).max() <= 10 * slack:
            return None
        return way / np.linalg.norm(way @ self.space.root)

    def _last_turn(self, residuals: Floats, pull: Floats, prefer: Floats) -> _Turn:
        return next(t for t in self._turns(residuals, pull, prefer) if t.ray.any() or not t.changes)

    def _turns(self, residuals: Floats, pull: Floats, prefer: Floats) -> Iterator[_Turn]:
        """A level that holds the plane at a second row is left free in the next turn."""
        x, move = self.rows.x, np.zeros(len(pull))
        anchors, _ = self._quantiles(residuals, pull, prefer)
        is_free = np.zeros(len(anchors), bool)
        for _ in range(1000 + x.width):
            is_free[0] |= not len(self.others)  # the simplex method needs a column
            kept, edges = self._edges(anchors, is_free)
            shift = self._through(kept, residuals)
            simplex = self._simplex(edges, residuals - x.times(shift))
            state = simplex.descend_from_zero(pull @ edges, prefer @ edges)
            edges_moved, edges_ray = np.dot([state.moved, state.ray], simplex.whitening)
            move, residuals = move + shift + edges @ edges_moved, state.residuals
            held = self.level_of[state.held[state.held >= 0]]
            is_crowded = np.bincount(held, minlength=len(anchors) + 1)[:-1] > is_free
            better, ray = self._quantiles(residuals, pull, prefer)
            changes = np.count_nonzero(((better != anchors) | is_crowded) & ~is_free)
            plane = partial(self._plane, kept, edges, simplex, state.held)
            yield _Turn(move, residuals, int(changes), ray + edges @ edges_ray, plane)
            anchors, is_free = better, is_crowded
        raise not_solved()

    def _by_level(self, values: Floats | None) -> Floats:
        return np.bincount(self.level_of, values, len(self.levels) + 1)[:-1].astype(float)

    def _quantiles(
        self, residuals: Floats, pull: Floats, prefer: Floats
    ) -> tuple[Integers, Floats]:
        """Each level's best anchor; or -1, and a part in the ray, if the loss falls past all."""
        order = self.members[np.argsort(residuals[self.members] / self.values[self.members])]
        order = order[np.argsort(self.level_of[order], kind="stable")]
        totals = np.append(0, np.cumsum(self.weights[order], dtype=np.longdouble))
        # Where the loss is level between two rows, the preference decides.
        noise = LEVEL * self.space.weight * np.copysign(self.space.sizes, prefer)[self.levels]
        below = pull[self.levels] + self._by_level(self.weights * (self.values < 0)) - noise
        starts = np.append(0, self.ends[:-1])
        places = totals.searchsorted(totals[starts] + below) - 1
        ray = np.zeros(len(pull))
        ray[self.levels] = np.where(below <= 0, -1, places >= self.ends)
        return np.append(order, -1)[np.where(ray[self.levels], -1, places)], ray

    def _edges(self, anchors: Integers, is_free: Mask) -> tuple[Integers, Floats]:
        """The anchors that are kept, and as columns the moves that leave the plane on them."""
        is_kept = ~is_free & (anchors >= 0)
        edges = selector(np.append(self.others, self.levels[is_free]), self.rows.x.width)
        kept = anchors[is_kept]
        edges[: len(self.others), self.levels[is_kept]] = -self.dense[:, kept] / self.values[kept]
        return kept, edges.T

    def _plane(self, anchors: Integers, edges: Floats, simplex: Simplex, held: Integers) -> Floats:
        coef = self._through(anchors, self.rows.y)
        return coef + edges @ simplex.through(held, self.rows.y - self.rows.x.times(coef)) + 0.0

    def _through(self, anchors: Integers, y: Floats) -> Floats:
        """The plane through the anchors whose other coefficients are zero."""
        coef = np.zeros(self.rows.x.width)
        coef[self.levels[self.level_of[anchors]]] = y[anchors] / self.values[anchors]
        return coef

    def _simplex(self, edges: Floats, residuals: Floats) -> Simplex:
        space, root = self.space, edges.T @ self.space.root
        reduced = Space.of(whiten(space.weight * root @ root.T), space.count, space.weight)
        return Simplex(Rows(Matrix(self.rows.x.times(edges)), residuals, self.rows.w), reduced)
