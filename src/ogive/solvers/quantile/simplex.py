"""The exact optimum for rows in memory, by the simplex method with long steps.

The plane is held to as many rows as it has coefficients. A step lets go of one of them and turns
the plane for as long as the loss falls, through any number of rows (Barrodale and Roberts, 1973).
"""

from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dnrm2
from scipy.linalg.lapack import dgesv, dgetrf

from ogive.data.columns import Floats, Integers
from ogive.errors import OgiveError
from ogive.numerics.matrix import Rows
from ogive.solvers.quantile.problem import FREE, Space, Vertex, weights_of

# A slope below this share of the total weight is rounding, and counts as level.
LEVEL = 2e-14
# A further attempt only follows a start so far off that the residuals lost digits.
ATTEMPTS = 8
# Beyond this many columns, steps are so costly that other methods lead the way.
FEW_COLUMNS = 30


class Descent(NamedTuple):
    """A plane on its way down, in whitened columns. `pivoting.descend` updates it in place."""

    residuals: Floats
    sides: Floats  # 1 for a row above the plane, -1 below it, and 0 for those it is held to
    gradient: Floats
    held: Integers  # for each direction its row, or FREE or UNBOUNDED
    directions: Floats  # each lifts the plane by 1 at its row, and not at the other held rows
    moved: Floats  # the sum of the steps
    ray: Floats  # the sum of the edges that fall for ever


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
        self.whitening = np.asarray(space.whitening)
        self.z = np.ascontiguousarray(rows.x.times(self.whitening.T))
        self.noise = LEVEL * space.weight

    def solve(self, pull: Floats, start: Floats) -> Vertex:
        """The optimum, proved afresh from the rows."""
        whitening, prefer = self.whitening, preference(len(start))
        pull = whitening.dot(pull)
        for _ in range(ATTEMPTS):
            residuals = self.y - self.x.dot(start)
            state = self._begin(residuals, pull, self.space.small_residual(residuals, start))
            self._descend(state, prefer)
            if min(state.held.tolist()) < 0:
                return Vertex(start + state.moved @ whitening, ray=state.ray @ whitening)
            start = self.through(state.held, self.y)
            vertex = self._prove(state, residuals - state.moved.dot(self.z), pull, start)
            if vertex is not None:
                return vertex
        raise not_solved()

    def descend_from_zero(self, pull: Floats, prefer: Floats) -> Descent:
        """The optimum that is lowest in `prefer` and then the first on the way, with no proof."""
        state = self._begin(self.y, self.whitening.dot(pull), 0.0)
        if not self._descend(state, self.whitening.dot(prefer)):
            raise not_solved()
        return state

    def refit(self, weights: Floats, taus: Floats, start: Floats) -> Floats:
        """The optimum for each row of `weights` and its tau. It is quick, as it proves nothing."""
        residuals, prefer = self.y - self.x.dot(start), preference(len(start))
        begun = self._unheld(disturbed(residuals, self.space.small_residual(residuals, start)))
        states = Descent._make(part[None].repeat(len(weights), axis=0) for part in begun)
        states.gradient[:] = (weights * ((begun.sides < 0) - taus[:, None])).dot(self.z.T)
        for w, *state in zip(weights, *states, strict=True):
            self._descend(state, prefer, w)
        return start + states.moved.dot(self.whitening)

    def through(self, held: Integers, y: Floats) -> Floats:
        """The plane through these rows. Whitening is left out, which keeps round numbers round."""
        held = held.copy()
        held.sort()
        x, y = self.x.take(held, axis=0), y[held]
        origin = min(y.tolist(), key=abs) if self.intercept else 0.0
        coef = dgesv(x, y - origin)[2]
        coef[0] += origin
        return coef + 0.0  # no negative zeros

    def _unheld(self, residuals: Floats) -> Descent:
        width = len(self.z)
        sides, held = np.copysign(1.0, residuals), np.array([FREE] * width)
        gradient, moved, ray = np.zeros(width), np.zeros(width), np.zeros(width)
        return Descent(residuals, sides, gradient, held, np.eye(width), moved, ray)

    def _begin(self, residuals: Floats, pull: Floats, small: float) -> Descent:
        state = self._unheld(disturbed(residuals, small))
        if FEW_COLUMNS < len(pull) <= len(residuals) and small:
            self._hold_nearest(state, small)
        state.gradient[:] = self._gradient(state.sides, pull)
        return state

    def _gradient(self, sides: Floats, pull: Floats) -> Floats:
        return self.z.dot(self.w * (sides < 0)) - pull

    def _hold_nearest(self, state: Descent, small: float) -> None:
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
        state.sides[:] = np.copysign(1.0, state.residuals)
        state.residuals[held] = state.sides[held] = 0

    def _descend(self, state: Any, prefer: Floats, w: Floats | None = None, steps: int = 0) -> bool:
        """The usual limit is far more steps than it takes, unless rounding makes it go round."""
        width, size = self.z.shape
        scratch = np.empty(size), np.empty(size + width), np.empty(size, np.int64)
        w, steps = self.w if w is None else w, steps or 1000 + 200 * width
        return _compiled_descent()(self.z, w, *state, *scratch, prefer, self.noise, steps)

    def _prove(self, state: Descent, after: Floats, pull: Floats, coef: Floats) -> Vertex | None:
        """Check the conditions for an optimum, and whether they hold with room to spare."""
        space, held, directions = self.space, state.held, state.directions
        residuals = self.y - self.x.dot(coef)
        slack = space.slack(residuals, coef)
        astray = max(-least(state.sides * after), *map(abs, after[held].tolist()))
        # The held rows must balance the gradient, each with a force between zero and its weight.
        gradient = self._gradient(state.sides, pull)
        forces, lengths = -directions.dot(gradient), np.sqrt(np.vecdot(directions, directions))
        room = least(np.minimum(forces, self.w[held] - forces) / lengths)
        imbalance = dnrm2(gradient + self.z.take(held, axis=1).dot(forces))
        level = 10 * self.noise + 1e-10 * dnrm2(gradient)
        if not (astray <= slack and room >= -level and imbalance <= 100 * level):
            return None
        slack -= 4 * least(state.sides * residuals)
        way = None if room > level else self._level_way(state, coef, slack)
        if way is not None:
            way = way @ self.whitening / dnrm2(way)
        return Vertex(coef, True, slack, level=way)

    def _level_way(self, state: Descent, coef: Floats, slack: float) -> Floats | None:
        """Where the opposite preference leads, if anywhere. Ties can block a level edge."""
        before, prefer = state.moved.copy(), -preference(len(coef))
        self._descend(state, prefer, steps=4)
        if np.abs(state.moved - before).max() > 1e3 * slack:
            return state.moved - before
        self._descend(state, prefer)
        if state.held.min() < 0:
            return state.ray
        distance = np.abs(self.through(state.held, self.y) - coef) @ self.space.sizes
        way = state.moved - before
        return way if distance > 10 * slack and way.any() else None


def least(values: Floats) -> float:
    """The minimum, in a third of the time that `min` takes for a short array."""
    return float(values[values.argmin()])


def disturbed(residuals: Floats, small: float) -> Floats:
    """The residuals moved by rounding's worth, so that no step stalls among tied rows."""
    size = len(residuals)
    luck = _luck(size) if size > 2**13 else _some_luck()[:size]
    return residuals + (np.abs(residuals) + (small or 1e-100)) * luck


def _luck(size: int) -> Floats:
    return np.random.default_rng(0).uniform(-1e-13, 1e-13, size)


@cache
def _some_luck() -> Floats:
    return _luck(2**13)


@lru_cache(maxsize=16)
def preference(width: int) -> Floats:
    """Of equal optima, the lowest on average; a slight, irregular tilt settles the rest."""
    prefer = np.random.default_rng(0).uniform(1e-5, 2e-5, width)
    prefer[0] = 1
    return prefer


@cache
def _compiled_descent() -> Any:
    """A loaded model predicts without it, and so without numba."""
    return import_module("ogive.solvers.quantile.pivoting").descend
