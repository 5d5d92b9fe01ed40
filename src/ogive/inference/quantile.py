"""The covariance of regression quantiles (Koenker, 2005, chapter 3), and the test of equal slopes.

All but the bootstrap are the sandwich tau (1 - tau) H^-1 J H^-1. J holds the cross-products of the
weighted rows, and H the same with each row times the density of its response at the quantile.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.linalg.lapack import dsyevd

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers, Mask
from ogive.data.shared_passes import for_each_key
from ogive.inference import wald
from ogive.numerics.cholesky import whiten
from ogive.numerics.compact import Compact, Square, selector
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.moments import moments
from ogive.numerics.order import quantiles
from ogive.numerics.products import Products, products
from ogive.solvers.quantile.problem import Space, weights_of
from ogive.solvers.quantile.simplex import Simplex
from ogive.solvers.quantile.solve import refit_at_random, refit_nearby

KINDS = {
    "nid": "nid (a density for each row, from nearby quantiles)",
    "iid": "iid (one density for all rows)",
    "ker": "ker (a kernel density for each row)",
    "boot": "boot (refits with random weights)",
}
# Below this share of the highest density, what is left in a direction is rounding.
_NO_DENSITY = 1e-11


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

    roots: Floats | tuple[Square, ...]  # for each tau, columns x any
    overlap: Floats
    # For each tau, the whitened directions (as rows) in which no density could be estimated.
    blind: tuple[Square, ...]
    # For each tau, the rows at which the quantiles just above and below it meet or cross.
    flat_rows: tuple[int, ...] = ()

    def covariance(self, place: int) -> Square:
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
        is_below, crossings = residuals < 0, 0
        losses = rows.weighted(residuals * (taus[:, None] - is_below)).sum(axis=1)
        if len(taus) > 1:
            rises = np.diff(residuals[np.argsort(taus)], axis=0) > 2 * slacks.max()
            crossings = int(rises.any(axis=0).sum())
        return losses, is_below.sum(axis=1), (residuals > 0).sum(axis=1), crossings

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
    space, whitening = planes.space, planes.space.whitening
    shape, is_weighted = planes.rows.first(lambda rows: (rows.x.without_rows(), rows.w is not None))

    def square(sums: Products) -> Square:
        return sums.compact(shape) if space.has_levels else sums.assemble(shape)

    root: Any = math.sqrt(space.weight) * _identity(space)  # of the whitened J
    if is_weighted:
        filling = square(planes.rows.reduce(lambda rows: products(rows.x, weights_of(rows) ** 2)))
        root = whitening @ filling @ whiten(filling).matrix.T
    flat_rows: tuple[int, ...] = ()
    if kind == "iid":
        breads = [root @ root.T * density for density in _common_densities(planes)]
    else:
        if kind == "ker":
            sums = _kernel_products(planes)
        else:
            sums, flat_rows = _difference_products(planes)
        breads = [whitening @ square(each) @ whitening.T for each in sums]
    inverted = (
        _invert_levels(b, space.is_level) if space.has_levels else _invert(b) for b in breads
    )
    inverses, blind = zip(*inverted, strict=True)
    roots: Any = tuple(whitening.T @ inverse @ root for inverse in inverses)
    taus = np.array(planes.taus)
    overlap = np.minimum.outer(taus, taus) - taus[:, None] * taus
    return Errors(roots if space.has_levels else np.array(roots), overlap, blind, flat_rows)


def _identity(space: Space) -> Square:
    width = len(space.sizes)
    return Compact(np.ones(width), *np.empty((2, 0, width))) if space.has_levels else np.eye(width)


def _invert(bread: Floats, largest: float = 0.0) -> tuple[Floats, Floats]:
    """The inverse where there is one, and the directions in which there is none."""
    values, vectors = dsyevd(bread)[:2]  # in ascending order
    blind = values.searchsorted(_NO_DENSITY * max([largest, *values[-1:]]), "right")
    return (vectors[:, blind:] / values[blind:]).dot(vectors[:, blind:].T), vectors[:, :blind].T


def _invert_levels(bread: Compact, is_level: Mask) -> tuple[Square, Square]:
    """The same, by taking out the levels first, whose block is diagonal."""
    diagonal, others = bread.diagonal(), np.flatnonzero(~is_level)
    is_seen = is_level & (diagonal > _NO_DENSITY * diagonal.max())
    spine = np.divide(1, diagonal, np.zeros(len(bread)), where=is_seen)
    picks, border = selector(others, len(bread)), bread[others]
    ways = picks - border * spine
    inverse, null = _invert(border @ ways.T, diagonal.max())
    null, is_blind = np.linalg.qr((null @ ways).T)[0].T, is_level & ~is_seen
    blind = Compact(is_blind.astype(float), picks[: len(null)], null) if is_blind.any() else null
    away = Compact(np.ones(len(bread)), -null, null)
    return away @ Compact(spine, ways, inverse @ ways) @ away, blind


def _difference_products(planes: Planes) -> tuple[tuple[Products, ...], tuple[int, ...]]:
    """Each row's density from the gap between nearby quantiles (Hendricks and Koenker, 1992)."""
    space, steps = planes.space, [_step(tau, planes.space.count) for tau in planes.taus]
    nearby = np.array([(tau - h, tau + h) for tau, h in zip(planes.taus, steps, strict=True)])
    found = refit_nearby(planes.rows, space, nearby, planes.coefs)
    spans = list(zip(found[:, 1] - found[:, 0], steps, planes.slacks.tolist(), strict=True))

    def step(rows: Rows) -> tuple[tuple[Products, ...], tuple[int, ...]]:
        rows, sums, flat_rows = rows.with_weight(), [], []
        for span, h, slack in spans:
            gaps = rows.x.times(span)
            is_flat = gaps <= 20 * (slack + space.rounding(span))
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

    found = _weighted_residuals(planes).reduce(
        step, lambda a, b: list(map(_Nearest.merge, a, b, strict=True))
    )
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
    held = simplex.descend_from_zero(line.x.dense.sum(axis=1) / 2, np.zeros(2)).held
    sparsity = float(simplex.through(held, line.y)[1])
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
        vectors, sizes, _ = np.linalg.svd(space.root.T @ root, False)
        blind.append(vectors[:, : draws - 1][:, sizes[: draws - 1] <= 10 * slack].T)
    return Errors(roots, np.ones((len(roots),) * 2), tuple(blind))


def equal_slopes(errors: Errors, coefs: Floats, first: int) -> tuple[int, float]:
    """The degrees of freedom and F statistic for the coefficients from `first` on being equal."""
    count, width = len(coefs), coefs.shape[1] - first
    covariance = errors.joint(np.array(errors.roots)[:, first:]).reshape(count, width, count, width)
    df = (count - 1) * width
    changes = np.diff(np.diff(covariance, axis=0), axis=2).reshape(df, df)
    return df, wald.chi_square(np.diff(coefs[:, first:], axis=0).ravel(), changes) / df
