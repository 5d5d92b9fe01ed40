"""The pass that every iteration makes: the deviance and its derivatives at some coefficients."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks, add, even_slices
from ogive.data.columns import Floats, Mask
from ogive.distributions.families import Family
from ogive.numerics.basis import Basis
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.products import Products, products
from ogive.solvers.scoring.newton import Surface

_KEPT_BYTES = 2**22
_PIECE_ROWS = 26_000


@dataclass(frozen=True)
class Likelihood:
    """A family on blocks of working columns, all with some weight. Calling it makes one pass."""

    blocks: Blocks[Rows]
    family: Family
    shape: Matrix  # the working columns of few rows or none
    with_expected: bool = False  # whether the expected information comes along with the observed

    @classmethod
    def of(
        cls, blocks: Blocks[Rows], family: Family, basis: Basis, with_expected: bool = False
    ) -> Self:
        """From blocks of the model's own columns."""

        def as_working(rows: Rows) -> Rows:
            rows = Rows(basis.apply(rows.x), *rows[1:5])
            return rows if rows.w is None else only(rows, rows.w > 0)

        working = held(blocks, as_working)
        shape = working.first(lambda rows: rows.x if blocks.is_single else rows.x.without_rows())
        return cls(working, family, shape, with_expected)

    def __call__(self, point: Floats, observed: bool) -> Surface:
        family = self.family
        observed &= not family.is_canonical
        is_both = observed and self.with_expected

        def terms(y: Floats, eta: Floats) -> tuple[Floats, ...]:
            mean = family.link.mean(eta)
            deviance = family.deviance(y, mean) if family.allows(eta) else np.full(len(y), np.inf)
            expected = family.derivatives(y, eta, mean)[1:] if is_both else ()
            return deviance, *family.derivatives(y, eta, mean, observed), *expected

        return self.total(point, terms, ends_in_expected=is_both or not observed)

    def total(
        self,
        point: Floats,
        terms: Callable[[Floats, Floats], tuple[Floats, ...]],
        ends_in_expected: bool = False,
    ) -> Surface:
        """The sum of each row's deviance, score and information, of which there may be two."""
        # Pearson's statistic needs the expected information, and only the dispersion needs it.
        with_pearson = ends_in_expected and not self.family.fixed_dispersion

        def step(rows: Rows) -> tuple[float, Floats, float, tuple[Products, ...]]:
            with np.errstate(all="ignore"):
                deviance, score, *informations = terms(rows.y, predictor(rows, point))
                weighted = rows.weighted(score)
                return (
                    weighted_sum(rows, deviance),
                    rows.x.transposed_times(weighted),
                    float(weighted.dot(score / informations[-1])) if with_pearson else math.nan,
                    tuple([products(rows.x, rows.weighted(each)) for each in informations]),
                )

        deviance, score, pearson, sums = self.reduce(step)
        squares = [each.compact(self.shape) for each in sums]
        return Surface(
            deviance, score, squares[0], pearson, squares[-1] if ends_in_expected else None
        )

    def reduce[T](self, step: Callable[[Rows], T]) -> T:
        """The sum of a step with many temporary arrays, taken on pieces that keep them small."""

        def in_pieces(rows: Rows) -> T:
            if rows.x.size <= _PIECE_ROWS:
                return step(rows)
            table = math.prod(sorted(cells.size for cells in rows.x.cells)[-2:])
            pieces = map(rows.take, even_slices(rows.x.size, max(_PIECE_ROWS, table)))
            return functools.reduce(add, map(step, pieces))

        return self.blocks.reduce(in_pieces)

    def score(self, point: Floats) -> Floats:
        """A pass for the score alone, which costs a third as much or less."""
        family = self.family

        def step(rows: Rows) -> Floats:
            with np.errstate(all="ignore"):
                score = family.score(rows.y, predictor(rows, point))
                return rows.x.transposed_times(rows.weighted(score))

        return self.blocks.reduce(step)

    def slopes(self, points: Floats) -> tuple[Floats, Floats]:
        """One pass for the deviance and the score at each of several points, one in each row."""
        family = self.family

        def at(rows: Rows, point: Floats) -> Floats:
            eta = predictor(rows, point)
            deviance, score, _ = family.terms(rows.y, eta)
            total = weighted_sum(rows, deviance) if family.allows(eta) else math.inf
            return np.append(total, rows.x.transposed_times(rows.weighted(score)))

        def step(rows: Rows) -> Floats:
            with np.errstate(all="ignore"):
                return np.array([at(rows, point) for point in points])

        found = self.blocks.reduce(step)
        return found[:, 0], found[:, 1:]


def held(blocks: Blocks[Rows], transform: Callable[[Rows], Rows]) -> Blocks[Rows]:
    """The blocks seen through `transform`, which is not run again on those that are small."""
    if blocks.is_single:
        return LocalBlocks([blocks.first(transform)])
    return blocks.keep(transform, lambda rows: rows.x.dense.nbytes + 4 * rows.y.nbytes, _KEPT_BYTES)


def only(rows: Rows, is_kept: Mask) -> Rows:
    """Some of the rows, which still know their place, as a sample needs them to."""
    if is_kept.all():
        return rows
    kept, place = np.flatnonzero(is_kept), rows.place
    place = place._replace(kept=kept if place.kept is None else place.kept[kept])
    return rows.take(kept)._replace(place=place)


def predictor(rows: Rows, point: Floats) -> Floats:
    """The linear predictor, offset included. A point may have further parameters at its end."""
    eta = rows.x.times(point[: rows.x.width])
    return eta if rows.offset is None else eta + rows.offset


def weighted_sum(rows: Rows, values: Floats) -> float:
    """The sum of `values` times the weights."""
    return float(values.sum() if rows.w is None else values.dot(rows.w))
