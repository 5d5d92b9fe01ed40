"""Many small regressions at once, as arrays whose first axis runs over the groups.

Only plain problems are solved here. A group that is ill-conditioned, aliased or fitted perfectly
is marked as not plain, and left to the solvers for a single problem, which know what to do.
"""

from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.numerics.cholesky import MOST_GROWTH

# Residuals this small beside the response, as sums of squares, are near to its rounding.
_CLOSE_FIT = 1e-10


class Stack(NamedTuple):
    """Groups padded to one length: `x` is groups x columns x rows, the rest groups x rows.

    Padding repeats a row of the same group, with weight zero. `x` has had `centre` subtracted.
    """

    x: Floats
    y: Floats
    w: Floats | None
    offset: Floats | None
    trials: Floats | None
    centre: Floats  # groups x columns

    @property
    def net_y(self) -> Floats:
        return self.y if self.offset is None else self.y - self.offset

    def weighted(self, values: Floats) -> Floats:
        """`values` times the weights."""
        return values if self.w is None else values * self.w

    def total_weight(self) -> Floats:
        """Of each group."""
        return self.counts().astype(float) if self.w is None else self.w.sum(axis=1)

    def average(self) -> Floats:
        """The mean response of each group."""
        return self.weighted(self.y).sum(axis=1) / self.total_weight()

    def counts(self) -> Integers:
        """The number of rows with some weight in each group."""
        return np.full(len(self.y), self.y.shape[1]) if self.w is None else (self.w > 0).sum(axis=1)


class Solutions(NamedTuple):
    """One solution a group. All refer to the centred columns."""

    centre: Floats
    working: Floats
    whitener: Floats  # the inverse Cholesky factor of Z'WZ
    deviance: Floats
    is_plain: Mask

    def bread(self) -> Floats:
        """The inverse of Z'WZ."""
        return self.whitener.mT @ self.whitener

    def coef(self) -> Floats:
        coef = self.working.copy()
        coef[:, 0] -= np.vecdot(self.centre, self.working)
        return coef

    def variances(self) -> Floats:
        """Of the coefficients, for a dispersion of 1."""
        rows = self.whitener.copy()
        rows[:, :, 0] -= times(self.whitener, self.centre)
        return np.einsum("gij,gij->gj", rows, rows)


def taken(nested: Any, chosen: int | Integers | Mask) -> Any:
    """One or some of the groups, from tuples of arrays."""
    if not isinstance(nested, tuple):
        return None if nested is None else nested[chosen]
    return getattr(nested, "_make", tuple)(taken(field, chosen) for field in nested)


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector."""
    return (matrices @ vectors[:, :, None])[:, :, 0]


def predictor(z: Floats, working: Floats) -> Floats:
    """Each group's columns times its coefficients."""
    return (working[:, None, :] @ z)[:, 0]


def heaviest(values: Floats, w: Floats | None) -> Floats:
    """The values in one row of each group that counts. One of no weight might be far out."""
    return values[..., 0] if w is None else values[np.arange(len(w)), ..., w.argmax(axis=1)]


def whiten(z: Floats, weighted: Floats) -> tuple[Floats, Mask]:
    """The inverse Cholesky factor of each Z'WZ, and which of those are well conditioned.

    LAPACK would refuse all groups for the sake of one that is singular; here that one gets NaN.
    """
    gram = weighted @ z.mT
    inverse = np.zeros(gram.shape)
    for j in range(gram.shape[1]):
        known = inverse[:, :j, :j]
        shared = np.einsum("gik,gk->gi", known, gram[:, j, :j])
        inverse[:, j, j] = scale = 1 / np.sqrt(gram[:, j, j] - np.vecdot(shared, shared))
        inverse[:, j, :j] = np.einsum("gi,gik->gk", shared * -scale[:, None], known)
    growth = np.einsum("gij,gij,gjj->gi", inverse, inverse, gram)
    return inverse, (growth <= MOST_GROWTH).all(axis=1)


def least_squares(stack: Stack, intercept: bool) -> tuple[Solutions, Floats]:
    """The solutions, and their effects: squared, what each column explains in turn."""
    z = stack.x
    origin = heaviest(stack.net_y, stack.w) if intercept else np.zeros(len(z))
    y = stack.net_y - origin[:, None]
    weighted = z if stack.w is None else z * stack.w[:, None]
    whitener, is_sound = whiten(z, weighted)
    effects = times(whitener, times(weighted, y))
    working = times(whitener.mT, effects)
    # Regressing the residuals again wins back the digits that cross-products lose.
    residuals = y - predictor(z, working)
    working += times(whitener.mT, times(whitener, times(weighted, residuals)))
    rss = np.vecdot(residuals, stack.weighted(residuals))
    working[:, 0] += origin
    effects[:, 0] += origin / whitener[:, 0, 0]
    is_plain = is_sound & np.isfinite(rss) & (rss > _CLOSE_FIT**2 * np.vecdot(effects, effects))
    slopes = effects[:, int(intercept) :]
    is_plain &= rss > _CLOSE_FIT * np.vecdot(slopes, slopes)
    return Solutions(stack.centre, working, whitener, rss, is_plain), effects
