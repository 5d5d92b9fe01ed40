"""The linear programme of quantile regression, and what the methods for it share.

The check loss is tau * r + max(-r, 0), so a fit minimises

    sum(w * max(x'b - y, 0)) - pull'b,    where pull = tau * X'w.

A row that is known to lie above the plane can be left out, and one known to lie below can be left
out after taking its w * x off the pull. That is how a large problem becomes a small one.

Here the offset of `Rows` is a slight jitter. It shares out tied rows between the two sides of a
plane, so that only a part of them count as near it. Solutions and proofs use `y` itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dasum
from scipy.linalg.lapack import dtrtri

from ogive.data.columns import Floats, Mask
from ogive.numerics.cholesky import Whitener
from ogive.numerics.compact import Compact, Square, selector
from ogive.numerics.matrix import Rows

# Streams this far apart do not overlap: 2^128 over the golden ratio, as NumPy jumps.
_JUMP = 0x9E3779B97F4A7C15F39CC0605CEDC835
# What the simplex method says of a direction, unless it names the row that the plane is held to.
FREE, UNBOUNDED = -1, -2


@dataclass(frozen=True, eq=False)
class Space:
    """The geometry of all rows together, whichever of them are at hand."""

    count: int  # of rows with a weight above zero
    weight: float
    whitening: Square  # gives uncorrelated columns with a mean square of 1
    sizes: Floats  # the root mean square of each column

    @staticmethod
    def of(whitener: Whitener, count: int, weight: float) -> Space:
        whitening = whitener.matrix * np.sqrt(weight)
        root = _inverse(whitening)
        squares = (root @ root.T).diagonal() if isinstance(root, Compact) else np.vecdot(root, root)
        return Space(count, weight, whitening, np.sqrt(squares))

    @cached_property
    def root(self) -> Square:
        """The inverse of `whitening`."""
        return _inverse(self.whitening)

    @property
    def has_levels(self) -> bool:
        """Whether most columns are the levels of one factor, so that no square array is held."""
        return isinstance(self.whitening, Compact)

    @cached_property
    def is_level(self) -> Mask:
        """Which columns those are."""
        return getattr(self.whitening, "spine", np.zeros(len(self.sizes))) != 0

    def rounding(self, coef: Floats) -> float:
        """About the largest error in a computed residual; above 0 even for the plane y = 0."""
        return 4e-15 * dasum(coef * self.sizes) + 1e-100

    def slack(self, residuals: Floats, coef: Floats) -> float:
        """A residual within this of zero may count as lying on either side of the plane."""
        return 1e-10 * self.small_residual(residuals, coef) + self.rounding(coef)

    def small_residual(self, residuals: Floats, coef: Floats) -> float:
        """The lowest decile of the sizes that are more than rounding; 0 for a perfect fit."""
        sizes = np.abs(residuals[:: 1 + len(residuals) // 2000])
        sizes.sort()
        first = int(sizes.searchsorted(100 * self.rounding(coef), "right"))
        return float(sizes[first + (len(sizes) - first) // 10]) if first < len(sizes) else 0.0


def _inverse(whitening: Square) -> Square:
    if not isinstance(whitening, Compact):
        return dtrtri(whitening, lower=True)[0]
    picks = selector(np.flatnonzero(whitening.spine == 0), len(whitening))
    rows = picks @ whitening
    spine = np.divide(1, whitening.spine, np.zeros(len(whitening)), where=whitening.spine != 0)
    border: Any = np.linalg.solve(rows @ picks.T, picks - rows * spine)
    return Compact(spine, picks, border)


class Vertex(NamedTuple):
    """An optimum; or a plane on the way to one; or a `ray` along which the loss falls for ever."""

    coef: Floats
    is_optimal: bool = False
    slack: float = 0.0
    ray: Floats | None = None
    level: Floats | None = None  # a direction in which the loss stays the same, if there is one


def weights_of(rows: Rows) -> Floats:
    return np.ones(len(rows.y)) if rows.w is None else rows.w


def uniforms(rows: Rows, seed: int, draws: Sequence[int] = (0,)) -> Floats:
    """Draws x rows uniform numbers, each fixed by the seed, its draw and its place in the data."""
    rng, at = np.random.Generator(bits := np.random.PCG64(seed)), 0
    found = np.empty((len(draws), rows.place.size or len(rows.y)))
    for draw, values in zip(draws, found, strict=True):
        first = int(rows.place.start) + draw * _JUMP
        bits.advance(first - at)
        rng.random(out=values)
        at = first + len(values)
    return found if rows.place.kept is None else found[:, rows.place.kept]


def jitter_size(rows: Rows, space: Space, start: Floats) -> float:
    """A size far below that of the residuals, and well above that of rounding."""
    # Outliers can drag the start far away, and then the response alone is the better guide.
    guides = (rows.y - rows.x.times(start), rows.y - np.median(rows.y))
    small = min(space.small_residual(residuals, start) or np.inf for residuals in guides)
    return (1e-4 * small if small < np.inf else 0.0) + 100 * space.rounding(start)


def jittered(rows: Rows, size: float) -> Rows:
    return rows._replace(offset=size * (uniforms(rows, 1)[0] - 0.5))
