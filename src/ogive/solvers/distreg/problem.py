"""The passes over the data that distributional regression makes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrf

from ogive.data.blocks import Blocks, add
from ogive.data.columns import Floats, Mask
from ogive.numerics.basis import Basis
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.products import cross, products
from ogive.solvers.distreg.families import NEAR, Family

# One block of rows, as the formula of each parameter encodes it.
Parts = tuple[Rows, ...]
# Derivatives take dozens of temporary arrays, which stay in cache for this many rows.
PIECE_ROWS = 2**14
# A direction is flat if rows away from a limit have less than this share of its squares.
_FLAT = 1e-11


class Point(NamedTuple):
    """The log-likelihood around some working coefficients."""

    coef: Floats
    log_lik: float
    score: Floats
    information: Floats
    at_limit: int  # rows and parameters at which the likelihood has levelled off
    least_sigma: float  # on the scale of its link
    reach: float  # the most that the step to here moved a row's predictor of sigma or nu


class _Sums(NamedTuple):
    totals: tuple[Any, ...]
    peaks: Floats

    @np.errstate(all="ignore")
    def merge(self, other: _Sums) -> _Sums:
        return _Sums(add(self.totals, other.totals), np.maximum(self.peaks, other.peaks))


def predictor(z: Matrix, coef: Floats, offset: Floats | None) -> Floats:
    """A linear predictor: one value a row, or a single value that stands for all."""
    values = coef[0] if z.intercept and z.width == 1 else z.times(coef)
    return values if offset is None else values + offset


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A family and the working columns of each parameter. It holds no data, so it can travel."""

    family: Family
    bases: tuple[Basis, ...]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each parameter's working coefficients are among them all."""
        ends = accumulate((basis.rank for basis in self.bases), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    def _working(self, parts: Parts) -> list[Rows]:
        pairs = zip(self.bases, map(Rows.with_weight, parts), strict=True)
        return [rows._replace(x=basis.apply(rows.x)) for basis, rows in pairs]

    def _predictors(self, parts: list[Rows], coef: Floats) -> list[Floats]:
        pairs = zip(parts, self.spans, strict=True)
        return [predictor(rows.x, coef[span], rows.offset) for rows, span in pairs]

    def _at_limit(self, y: Floats, predictors: list[Floats], near: float = NEAR) -> dict[int, Mask]:
        limits = self.family.limits
        gaps = {} if limits is None else limits.gaps(y, *predictors)
        return {j: np.broadcast_to(gap < near, y.shape) for j, gap in gaps.items()}

    @np.errstate(all="ignore")
    def _sums(self, parts: list[Rows], coef: Floats, step: Floats) -> _Sums:
        first, predictors = parts[0], self._predictors(parts, coef)
        value, score, information = self.family.derivatives(first.y, *predictors)

        def weighted(values: Floats) -> Floats:
            return first.weighted(values if values.ndim else np.full(first.x.size, values))

        z = [rows.x for rows in parts]
        at_limit = self._at_limit(first.y, predictors)
        totals = (
            weighted(value).sum(),
            np.concatenate([z[j].transposed_times(weighted(u)) for j, u in enumerate(score)]),
            tuple(products(z[j], weighted(row[j])) for j, row in enumerate(information)),
            tuple(cross(z[j], z[k], weighted(information[j][k])) for j, k in _pairs(len(z))),
            sum(map(np.count_nonzero, at_limit.values())),
        )
        peaks = [-predictors[1].min(initial=np.inf), self._reach(parts, coef - step, step)]
        return _Sums(totals, np.array(peaks))

    def _reach(self, parts: list[Rows], origin: Floats, step: Floats) -> float:
        limits = self.family.limits
        settled = self._at_limit(parts[0].y, self._predictors(parts, origin)) if limits else {}
        changes = (
            np.abs(predictor(parts[j].x, step[self.spans[j]], None)) * ~settled.get(j, np.False_)
            for j in range(1, len(parts))
        )
        return max(change.max(initial=0) for change in changes)

    @np.errstate(all="ignore")
    def evaluate(
        self, blocks: Blocks[Parts], shapes: list[Matrix], origin: Floats, step: Floats
    ) -> Point:
        """One pass: the point that `step` leads to. Where it is impossible, log_lik is -inf."""
        coef, spans = origin + step, self.spans

        def sums(parts: Parts) -> _Sums:
            pieces = (self._sums(piece, coef, step) for piece in _pieces(self._working(parts)))
            return reduce(_Sums.merge, pieces)

        totals, peaks = blocks.reduce(sums, _Sums.merge)
        log_lik, score, squares, crosses, at_limit = totals
        information = np.empty((len(coef), len(coef)))
        for span, square, basis, shape in zip(spans, squares, self.bases, shapes, strict=True):
            information[span, span] = square.assemble(basis.apply(shape))
        for (j, k), block in zip(_pairs(len(spans)), crosses, strict=True):
            information[spans[j], spans[k]], information[spans[k], spans[j]] = block, block.T
        if not all(np.isfinite(part).all() for part in (log_lik, score, information)):
            log_lik = -np.inf
        return Point(coef, float(log_lik), score, information, at_limit, -peaks[0], peaks[1])

    @np.errstate(all="ignore")
    def _grams(self, parts: list[Rows], coef: Floats, near: float) -> tuple[Any, ...]:
        """For parameters with a limit: the cross-products of all rows, and of those not at it."""
        at_limit = self._at_limit(parts[0].y, self._predictors(parts, coef), near)
        free = {j: parts[j].weighted(np.where(mask, 0.0, 1.0)) for j, mask in at_limit.items()}
        return tuple(
            (products(parts[j].x, parts[j].w), products(parts[j].x, free[j])) for j in free
        )

    def flat_directions(
        self, blocks: Blocks[Parts], shapes: list[Matrix], coef: Floats, near: float
    ) -> dict[int, Flat]:
        """One pass: by parameter, the directions that move no rows but those `near` a limit."""
        assert self.family.limits is not None
        limited, flats = list(self.family.limits.meaning), {}
        grams = blocks.reduce(lambda parts: self._grams(self._working(parts), coef, near))
        for j, pair in zip(limited, grams, strict=True):
            whole, free = (gram.assemble(self.bases[j].apply(shapes[j])) for gram in pair)
            if not dpotrf(free - _FLAT * whole)[1]:  # a quick proof that there are none
                continue
            shares, directions = eigh(free, whole)
            if (shares < _FLAT).any():
                flats[j] = Flat(directions[:, shares < _FLAT], whole)
        return flats

    def largest_error(
        self, blocks: Blocks[Parts], shape: Matrix, j: int, covariance: Floats
    ) -> float:
        """One pass: the largest standard error of parameter `j`'s predictor in any row."""
        basis = self.bases[j]
        form = basis.apply(shape).quadratic_form(covariance)

        def largest(parts: Parts) -> float:
            return float(form(basis.apply(parts[j].with_weight().x)).max(initial=0))

        return float(np.sqrt(blocks.reduce(largest, max)))


class Flat(NamedTuple):
    """Directions in one parameter's working coefficients, orthonormal under `gram`."""

    directions: Floats
    gram: Floats


def _pieces(parts: list[Rows]) -> Iterator[list[Rows]]:
    size = parts[0].x.size
    if size <= PIECE_ROWS:
        yield parts
        return
    for start in range(0, size, PIECE_ROWS):
        yield [rows.take(slice(start, start + PIECE_ROWS)) for rows in parts]


def _pairs(count: int) -> list[tuple[int, int]]:
    return [(j, k) for j in range(count) for k in range(j)]
