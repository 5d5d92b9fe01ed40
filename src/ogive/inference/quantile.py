"""The covariance of regression quantiles (Koenker, 2005, chapter 3), and the test of equal slopes.

All but the bootstrap are the sandwich tau (1 - tau) H^-1 J H^-1. J holds the cross-products of the
weighted rows, and H the same with each row times the density of its response at the quantile.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg.lapack import dsyevd

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers
from ogive.inference import wald
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.moments import moments
from ogive.numerics.order import quantiles
from ogive.numerics.products import Products, products
from ogive.solvers.quantile.problem import Space, weights_of
from ogive.solvers.quantile.simplex import Simplex
from ogive.solvers.quantile.solve import refit_at_random, solve_quantiles

KINDS = {
    "nid": "nid (a density for each row, from nearby quantiles)",
    "iid": "iid (one density for all rows)",
    "ker": "ker (a kernel density for each row)",
    "boot": "boot (refits with random weights)",
}


class Planes(NamedTuple):
    """Fitted quantiles and the working rows that they came from."""

    rows: Blocks[Rows]
    space: Space
    taus: Sequence[float]
    coefs: Floats  # taus x columns
    slacks: Floats  # for each tau, the size of a residual that is only rounding


@dataclass(frozen=True, eq=False)
class Errors:
    """The covariance of the working coefficients at taus i and j is overlap * root_i root_j'."""

    roots: Floats  # taus x columns x any
    overlap: Floats
    # For each tau, the whitened directions (as rows) in which no density could be estimated.
    blind: tuple[Floats, ...]
    # For each tau, the rows at which the quantiles just above and below it meet or cross.
    flat_rows: tuple[int, ...] = ()

    def covariance(self, place: int) -> Floats:
        return self.overlap[place, place] * (self.roots[place] @ self.roots[place].T)

    def joint(self, roots: Floats) -> Floats:
        """The covariance at all taus together, of whatever `roots` were transformed to."""
        flat, width = roots.reshape(-1, roots.shape[2]), roots.shape[1]
        return (flat @ flat.T) * self.overlap.repeat(width, 0).repeat(width, 1)


@dataclass(frozen=True, eq=False)
class Tally:
    """For each tau the loss and the rows on each side; and the rows at which quantiles cross."""

    losses: Floats
    below: Integers
    above: Integers
    crossings: int


def tally(planes: Planes) -> Tally:
    """One pass over the residuals."""
    taus, coefs, slacks = np.array(planes.taus), planes.coefs, planes.slacks[:, None]

    def step(rows: Rows) -> tuple[Floats, Integers, Integers, int]:
        rows = rows.with_weight()
        residuals = _residuals(rows, coefs.T, slacks)
        is_below = residuals < 0
        losses = (residuals * (taus[:, None] - is_below)) @ weights_of(rows)
        crossings = (np.diff(residuals[np.argsort(taus)], axis=0) > 2 * slacks.max()).any(axis=0)
        return losses, is_below.sum(axis=1), (residuals > 0).sum(axis=1), int(crossings.sum())

    return Tally(*planes.rows.reduce(step))


def _bandwidth(tau: float, count: int) -> float:
    """Hall and Sheather's (1988) step in tau."""
    score = float(special.ndtri(tau))
    curvature = 1.5 * math.exp(-score * score) / (2 * math.pi) / (2 * score * score + 1)
    return float(special.ndtri(0.975) ** 2 * curvature / count) ** (1 / 3)


def _step(tau: float, count: int) -> float:
    """The bandwidth, halved until tau stays within 0 and 1."""
    step = _bandwidth(tau, count)
    while step > min(tau, 1 - tau):
        step /= 2
    return step


def sandwich(planes: Planes, kind: str) -> Errors:
    """The errors of kind "nid", "iid" or "ker"."""
    whitening = planes.space.whitening
    shape, is_weighted = planes.rows.first(lambda rows: (rows.x.without_rows(), rows.w is not None))

    def whitened(sums: Products) -> Floats:
        return whitening.dot(sums.assemble(shape)).dot(whitening.T)

    filling = planes.space.weight * np.eye(len(whitening))
    root = np.sqrt(filling)
    if is_weighted:
        filling = whitened(planes.rows.reduce(lambda rows: products(rows.x, weights_of(rows) ** 2)))
        values, vectors = np.linalg.eigh(filling)
        root = vectors * np.sqrt(np.maximum(values, 0))
    flat_rows: tuple[int, ...] = ()
    if kind == "iid":
        breads = [filling * density for density in _common_densities(planes)]
    elif kind == "ker":
        breads = [whitened(each) for each in _kernel_products(planes)]
    else:
        sums, flat_rows = _difference_products(planes)
        breads = [whitened(each) for each in sums]
    inverses, blind = zip(*map(_invert, breads), strict=True)
    roots = np.array([whitening.T.dot(inverse).dot(root) for inverse in inverses])
    taus = np.array(planes.taus)
    return Errors(roots, np.minimum.outer(taus, taus) - taus[:, None] * taus, blind, flat_rows)


def _invert(bread: Floats) -> tuple[Floats, Floats]:
    """The inverse where there is one, and the directions in which there is none."""
    values, vectors = dsyevd(bread)[:2]
    blind = values.searchsorted(1e-13 * values[-1], "right")  # they come in ascending order
    return (vectors[:, blind:] / values[blind:]).dot(vectors[:, blind:].T), vectors[:, :blind].T


def _difference_products(planes: Planes) -> tuple[tuple[Products, ...], tuple[int, ...]]:
    """Each row's density from the gap between nearby quantiles (Hendricks and Koenker, 1992)."""
    steps = [_step(tau, planes.space.count) for tau in planes.taus]
    nearby = [tau + way * h for tau, h in zip(planes.taus, steps, strict=True) for way in (-1, 1)]
    found = solve_quantiles(planes.rows, planes.space, nearby, list(planes.coefs.repeat(2, axis=0)))
    pairs = list(zip(found[::2], found[1::2], steps, strict=True))

    def step(rows: Rows) -> tuple[tuple[Products, ...], tuple[int, ...]]:
        rows, sums, flat_rows = rows.with_weight(), [], []
        for low, high, h in pairs:
            gaps = rows.x.times(high.coef - low.coef)
            is_flat = gaps <= 10 * (low.slack + high.slack)
            gaps[is_flat] = np.inf
            sums.append(products(rows.x, rows.weighted(2 * h / gaps)))
            flat_rows.append(int(np.count_nonzero(is_flat)))
        return tuple(sums), tuple(flat_rows)

    return planes.rows.reduce(step)


def _residuals(rows: Rows, coef: Floats, slack: Floats | float) -> Floats:
    """The residuals, with zero for those that are only rounding."""
    residuals = rows.y - rows.x.times(coef)
    residuals[np.abs(residuals) <= slack] = 0
    return residuals


def _weighted_residuals(planes: Planes) -> Blocks[tuple[Rows, Floats]]:
    """The rows that count, and their residuals times their weights as taus x rows."""
    coefs, slacks = planes.coefs.T, planes.slacks[:, None]
    blocks = planes.rows.map(Rows.with_weight)
    return blocks.map(lambda rows: (rows, rows.weighted(_residuals(rows, coefs, slacks))))


def _robust_sd(residuals: Blocks[Floats]) -> float:
    lower, upper = quantiles(residuals, (0.25, 0.75))
    return min((upper - lower) / 1.34, math.sqrt(moments(residuals).variance))


def _kernel_products(planes: Planes) -> tuple[Products, ...]:
    """Each row's density from a normal kernel at its residual (Powell, 1991)."""
    from ogive.description.shared_passes import for_each_key

    blocks, widths = _weighted_residuals(planes), []
    by_tau: Blocks[Mapping[int, Floats]] = blocks.map(lambda block: dict(enumerate(block[1])))
    spreads = for_each_key(by_tau, range(len(planes.taus)), _robust_sd)
    for place, tau in enumerate(planes.taus):
        h = _step(tau, planes.space.count)
        widths.append(
            (special.ndtri(tau + h) - special.ndtri(tau - h)) * spreads[place] or math.inf
        )

    def step(block: tuple[Rows, Floats]) -> tuple[Products, ...]:
        rows, residuals = block
        scale = weights_of(rows) ** 2 / math.sqrt(2 * math.pi)
        pairs = zip(residuals, widths, strict=True)
        return tuple(products(rows.x, scale / h * np.exp(-0.5 * (r / h) ** 2)) for r, h in pairs)

    return blocks.reduce(step)


class _Nearest(NamedTuple):
    """Of the residuals that are not zero: how many there are, and the `wanted` nearest to it."""

    total: int
    values: Floats
    wanted: int

    def trimmed(self) -> _Nearest:
        if len(self.values) <= self.wanted:
            return self
        sizes = np.abs(self.values)
        edge = np.partition(sizes, self.wanted)[self.wanted]
        kept = np.concatenate([self.values[sizes < edge], self.values[sizes == edge]])
        return self._replace(values=kept[: self.wanted])

    def merge(self, other: _Nearest) -> _Nearest:
        values = np.concatenate([self.values, other.values])
        return _Nearest(self.total + other.total, values, self.wanted).trimmed()


def _common_densities(planes: Planes) -> list[float]:
    """For each tau, one density for all rows."""
    count, width = planes.space.count, planes.coefs.shape[1]
    sizes = [1 + max(width + 1, math.ceil(count * _bandwidth(tau, count))) for tau in planes.taus]

    def step(block: tuple[Rows, Floats]) -> list[_Nearest]:
        pairs = zip((residuals[residuals != 0] for residuals in block[1]), sizes, strict=True)
        return [_Nearest(len(others), others, size).trimmed() for others, size in pairs]

    found = _weighted_residuals(planes).reduce(step, lambda a, b: list(map(_Nearest.merge, a, b)))
    return [_density(*pair, count, width) for pair in zip(found, planes.slacks, strict=True)]


def _density(nearest: _Nearest, slack: float, count: int, width: int) -> float:
    """From the slope of the sorted residuals nearest to zero."""
    others, small, wanted = nearest
    if len(small) < wanted:
        return 0.0
    shares = (count - others + 1 + np.arange(wanted)) / (count - width)
    line = Rows(Matrix(np.array([np.ones(wanted), shares]), intercept=True), np.sort(small))
    # This median line is often not unique. Unwhitened and from zero, it is the one quantreg finds.
    simplex = Simplex(line, Space(wanted, wanted, np.eye(2), np.ones(2)))
    sparsity = float(simplex.first_met(line.x.dense.sum(axis=1) / 2)[1])
    return 1 / sparsity if sparsity * np.ptp(shares) > 10 * slack else 0.0


def bootstrap(planes: Planes, draws: int, seed: int) -> Errors:
    """Refit with exponential weights on the rows (Jin, Ying and Wei, 2001).

    Unlike drawing rows, this never loses a rare level, and it needs only passes over blocks.
    """
    space = planes.space
    coefs = refit_at_random(planes.rows, space, planes.taus, list(planes.coefs), draws, seed)
    roots = (coefs - coefs.mean(axis=0)).transpose(1, 2, 0) / math.sqrt(draws - 1)
    blind = []
    for root, slack in zip(roots, planes.slacks, strict=True):
        # Ties can pin the plane, so that no refit moves it.
        vectors, sizes, _ = np.linalg.svd(np.linalg.solve(space.whitening.T, root), False)
        blind.append(vectors[:, : draws - 1][:, sizes[: draws - 1] <= 10 * slack].T)
    return Errors(roots, np.ones((len(roots),) * 2), tuple(blind))


def equal_slopes(errors: Errors, coefs: Floats, first: int) -> tuple[int, float]:
    """The degrees of freedom and F statistic for the coefficients from `first` on being equal."""
    count, width = len(coefs), coefs.shape[1] - first
    covariance = errors.joint(errors.roots[:, first:]).reshape(count, width, count, width)
    df = (count - 1) * width
    changes = np.diff(np.diff(covariance, axis=0), axis=2).reshape(df, df)
    return df, wald.chi_square(np.diff(coefs[:, first:], axis=0).ravel(), changes) / df
