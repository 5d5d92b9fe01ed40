"""The exact optimum for rows in memory, by the simplex method with long steps.

The plane is held to as many rows as it has coefficients. A step lets go of one of them and turns
the plane for as long as the loss falls, through any number of rows (Barrodale and Roberts, 1973).
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv, dgetrf, dgetrs

from ogive.data.columns import Floats, Integers
from ogive.errors import OgiveError
from ogive.numerics.matrix import Rows
from ogive.solvers.quantile.problem import Space, Vertex, weights_of

# Residuals are disturbed by these shares, so that no step stalls among tied rows.
_LUCK = np.random.default_rng(0).uniform(-1e-13, 1e-13, 65_537)
# A slope below this share of the total weight is rounding, and counts as level.
_LEVEL = 2e-14
_ATTEMPTS = 8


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
        self.rows, self.space, self.w = rows, space, np.require(weights_of(rows), None, "CW")
        self.z = np.ascontiguousarray(rows.x.times(space.whitening.T))
        self.noise = _LEVEL * space.weight

    def solve(self, pull: Floats, start: Floats) -> Vertex:
        """The optimum, proved afresh from the rows that it passes through."""
        pull = self.space.whitening @ pull
        # A second attempt only follows a start so far off that the residuals lost digits.
        for _ in range(_ATTEMPTS):
            residuals = self.rows.y - self.rows.x.times(start)
            state = self._begin(residuals, pull, self.space.small_residual(residuals, start))
            self._descend(state, 1)
            if state.ray.any():
                coef = start + state.moved @ self.space.whitening
                return Vertex(coef, ray=state.ray @ self.space.whitening)
            start = self._through(state.held)
            if (vertex := self._prove(state, residuals, pull, start)) is not None:
                return vertex
        raise not_solved()

    def _begin(self, residuals: Floats, pull: Floats, small: float) -> _State:
        width, size = self.z.shape
        luck = _LUCK[:size] if size <= len(_LUCK) else np.resize(_LUCK, size)
        disturbed = residuals + (np.abs(residuals) + (small or 1e-100)) * luck
        sides = np.copysign(1.0, disturbed)
        gradient, free = self._gradient(sides, pull), np.full(width, -1, np.int64)
        return _State(disturbed, sides, gradient, free, np.eye(width), *np.zeros((2, width)))

    def _gradient(self, sides: Floats, pull: Floats) -> Floats:
        return self.z @ (self.w * (sides < 0)) - pull

    def _descend(self, state: _State, way: int) -> None:
        from ogive.solvers.quantile.pivoting import descend

        descend(self.z, self.w, *state, way * _preference(len(self.z)), self.noise)

    def _through(self, held: Integers) -> Floats:
        """The plane through these rows. Whitening is left out, which keeps round numbers round."""
        held = np.sort(held)
        x, y = self.rows.x.take(held), self.rows.y[held]
        origin = y[np.abs(y).argmin()] if x.intercept else 0.0
        coef = dgesv(x.to_array(), y - origin)[2]
        coef[0] += origin
        return coef + 0.0  # no negative zeros

    def _prove(self, state: _State, before: Floats, pull: Floats, coef: Floats) -> Vertex | None:
        """Check that each row is on the side it was counted on, and that no edge leads down."""
        held, space = state.held, self.space
        factors, order, _ = dgetrf(self.z[:, held])
        directions = dgetrs(factors, order, np.eye(len(held)))[0]
        after = before - dgetrs(factors, order, before[held], trans=1)[0] @ self.z
        residuals = self.rows.y - self.rows.x.times(coef)
        slack = 1e-10 * space.small_residual(residuals, coef) + space.rounding(coef)

        gradient = self._gradient(state.sides, pull)
        down = directions @ gradient
        lengths = np.sqrt(np.einsum("ij,ij->i", directions, directions))
        fall = (np.maximum(down, -down - self.w[held]) / lengths).max()
        level = 10 * (self.noise + 1e-11 * np.sqrt(gradient @ gradient))
        if not (fall <= level and (after * state.sides).min() >= -slack):
            return None
        slack += 4 * max(-(residuals * state.sides).min(), 0.0)
        is_unique = bool(fall < -level) or self._is_alone(state, coef, slack)
        return Vertex(coef, True, is_unique, slack)

    def _is_alone(self, state: _State, coef: Floats, slack: float) -> bool:
        """Whether the opposite preference ends on the same plane. Ties can block a level edge."""
        self._descend(state, -1)
        if state.ray.any():
            return False
        return bool(np.abs(self._through(state.held) - coef) @ self.space.sizes <= 10 * slack)


@lru_cache(maxsize=16)
def _preference(width: int) -> Floats:
    """Of equal optima, the lowest on average; a slight, irregular tilt settles the rest."""
    prefer = np.random.default_rng(0).uniform(1e-5, 2e-5, width)
    prefer[0] = 1
    return prefer
