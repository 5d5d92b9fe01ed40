"""The exact optimum for rows in memory, by the simplex method with long steps.

The plane is held to as many rows as it has coefficients. A step lets go of one of them and turns
the plane for as long as the loss falls, through any number of rows (Barrodale and Roberts, 1973).
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv, dgetrf

from ogive.data.columns import Floats, Integers
from ogive.errors import OgiveError
from ogive.numerics.matrix import Rows
from ogive.solvers.quantile.problem import Space, Vertex, kernels, weights_of

# A slope below this share of the total weight is rounding, and counts as level.
_LEVEL = 2e-14
_ATTEMPTS = 8
# Beyond this many columns, steps are so costly that other methods lead the way.
FEW_COLUMNS = 30


class _State(NamedTuple):
    """What `pivoting.descend` updates."""

    residuals: Floats
    sides: Floats
    gradient: Floats
    held: Integers
    directions: Floats
    moved: Floats
    ray: Floats


def not_solved() -> OgiveError:
    return OgiveError(
        "Rounding errors kept quantile regression from proving its optimum. Look for values or "
        "weights that differ from the rest by many orders of magnitude, and transform them."
    )


class Simplex:
    """Solves problems that share their rows, which must all have a weight above zero."""

    def __init__(self, rows: Rows, space: Space) -> None:
        self.x, self.y, self.w = rows.x.to_array(), rows.y, weights_of(rows).copy()
        self.space, self.intercept = space, rows.x.intercept
        self.z = np.ascontiguousarray(rows.x.times(space.whitening.T))
        self.noise = _LEVEL * space.weight

    def solve(self, pull: Floats, start: Floats) -> Vertex:
        """The optimum, proved afresh from the rows."""
        pull = self.space.whitening.dot(pull)
        # A second attempt only follows a start so far off that the residuals lost digits.
        for _ in range(_ATTEMPTS):
            residuals = self.y - self.x.dot(start)
            state = self._begin(residuals, pull, self.space.small_residual(residuals, start))
            self._descend(state, 1)
            if min(state.held.tolist()) < 0:  # some edge never ends
                coef = start + state.moved @ self.space.whitening
                return Vertex(coef, ray=state.ray @ self.space.whitening)
            start = self._through(state.held)
            vertex = self._prove(state, residuals - state.moved.dot(self.z), pull, start)
            if vertex is not None:
                return vertex
        raise not_solved()

    def first_met(self, pull: Floats) -> Floats:
        """Of several optima, the first on the way from zero, with no preference and no proof."""
        state = self._begin(self.y, self.space.whitening @ pull, 0.0)
        self._descend(state, 0)
        return self._through(state.held)

    def refit(self, weights: Floats, tau: float, start: Floats) -> Floats:
        """The optimum for each row of other `weights`. It is quick, as it proves nothing."""
        residuals = self.y - self.x.dot(start)
        small = self.space.small_residual(residuals, start) or 1e-100
        pulls, moves = tau * weights @ self.z.T, np.zeros((len(weights), len(self.z)))
        prefer = _preference(len(self.z), 1)
        kernels().descend_each(self.z, weights, pulls, residuals, small, moves, prefer, self.noise)
        return start + moves @ self.space.whitening

    def _begin(self, residuals: Floats, pull: Floats, small: float) -> _State:
        width, size = self.z.shape
        state = _State(*kernels().unheld(residuals, pull))
        if FEW_COLUMNS < width <= size and small:
            self._hold_nearest(state, small)
        kernels().begin(self.z, self.w, state.residuals, small or 1e-100, *state[1:4])
        return state

    def _hold_nearest(self, state: _State, small: float) -> None:
        """Hold the plane to its nearest independent rows, which saves a step for each."""
        width, size = self.z.shape
        nearness = 1 / (np.abs(state.residuals) / small + 1e-4)
        factors, swaps, _ = dgetrf((self.z * nearness).T, overwrite_a=True)
        order = np.arange(size)
        for place, other in enumerate(swaps):
            order[place], order[other] = order[other], order[place]
        held = order[:width]
        if (np.abs(factors.diagonal()) / nearness[held]).min() < 1e-3:
            return
        state.held[:], state.directions[:] = held, np.linalg.inv(self.z[:, held])
        state.moved[:] = state.residuals[held] @ state.directions
        state.residuals[:] -= state.moved @ self.z

    def _descend(self, state: _State, way: int, steps: int = 0) -> None:
        prefer = _preference(len(self.z), way)
        kernels().descend(self.z, self.w, *state, prefer, self.noise, steps)

    def _through(self, held: Integers) -> Floats:
        """The plane through these rows. Whitening is left out, which keeps round numbers round."""
        held = np.array(sorted(held.tolist()))
        x, y = self.x[held], self.y[held]
        origin = min(y.tolist(), key=abs) if self.intercept else 0.0
        coef = dgesv(x, y - origin)[2]
        coef[0] += origin
        return coef + 0.0  # no negative zeros

    def _prove(self, state: _State, after: Floats, pull: Floats, coef: Floats) -> Vertex | None:
        """Check the conditions for an optimum, and whether they hold with room to spare."""
        gradient, space = -pull, self.space
        arrays = self.z, self.w, after, state.sides, gradient, state.held, state.directions
        astray, excess, imbalance = kernels().audit(*arrays)
        residuals = self.y - self.x.dot(coef)
        slack = 1e-10 * space.small_residual(residuals, coef) + space.rounding(coef)
        level = 10 * self.noise + 1e-10 * math.sqrt(gradient.dot(gradient))
        if not (astray <= slack and excess <= level and imbalance <= 100 * level):
            return None
        slack += 4 * kernels().furthest_astray(residuals, state.sides)
        way = None if excess < -level else self._level_way(state, coef, slack)
        if way is not None:
            way = way @ space.whitening / math.sqrt(way @ way)
        return Vertex(coef, True, slack, level=way)

    def _level_way(self, state: _State, coef: Floats, slack: float) -> Floats | None:
        """Where the opposite preference leads, if anywhere. Ties can block a level edge."""
        before = state.moved.copy()
        self._descend(state, -1, steps=4)
        if np.abs(state.moved - before).max() > 1e3 * slack:
            return state.moved - before
        self._descend(state, -1)
        if state.held.min() < 0:
            return state.ray
        distance = np.abs(self._through(state.held) - coef) @ self.space.sizes
        way = state.moved - before
        return way if distance > 10 * slack and way.any() else None


@lru_cache(maxsize=16)
def _preference(width: int, way: int) -> Floats:
    """Of equal optima, the lowest on average; a slight, irregular tilt settles the rest."""
    prefer = np.random.default_rng(0).uniform(1e-5, 2e-5, width)
    prefer[0] = 1
    return way * prefer
