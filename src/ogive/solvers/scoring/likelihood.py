"""The pass that every iteration makes: the deviance and its derivatives at some coefficients."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks, add, even_slices
from ogive.data.columns import Floats
from ogive.distributions.families import Family, Terms
from ogive.numerics.basis import Basis
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.products import Products, products
from ogive.solvers.scoring.newton import Surface

T = TypeVar("T")

_KEPT_BYTES = 2**22
_SMALL_VALUES = 2**14
_PIECE_ROWS = 26_000


@dataclass(frozen=True)
class Likelihood:
    """A family on blocks of working columns. Calling it makes one pass."""

    blocks: Blocks[Rows]
    family: Family
    shape: Matrix  # the working columns of few rows or none

    @classmethod
    def of(cls, blocks: Blocks[Rows], family: Family, basis: Basis) -> Self:
        """From blocks of the model's own columns."""
        if isinstance(blocks, _Small) and basis.apply(blocks.rows.x) is blocks.rows.x:
            return cls(blocks, family, blocks.rows.x)
        working = held(blocks, lambda rows: Rows(basis.apply(rows.x), *rows[1:5]))
        return cls(working, family, working.first(lambda rows: rows.x.without_rows()))

    def __call__(self, point: Floats, observed: bool) -> Surface:
        family = self.family

        def terms(y: Floats, eta: Floats) -> Terms:
            if family.allows(eta):
                return family.terms(y, eta, observed)
            return Terms(np.full(len(y), math.inf), np.zeros(len(y)), np.zeros(len(y)))

        # Pearson's statistic needs the expected information, and only the dispersion needs it.
        with_pearson = not family.fixed_dispersion and (family.is_canonical or not observed)
        return self.total(point, terms, with_pearson)

    def total(
        self, point: Floats, terms: Callable[[Floats, Floats], Terms], with_pearson: bool = False
    ) -> Surface:
        """The sum of any `terms` of the response and the linear predictor."""

        def step(rows: Rows) -> tuple[float, Floats, Products, float]:
            rows = rows.with_weight()
            with np.errstate(all="ignore"):
                deviance, score, information = terms(rows.y, predictor(rows, point))
                weighted = rows.weighted(score)
                return (
                    weighted_sum(rows, deviance),
                    rows.x.transposed_times(weighted),
                    products(rows.x, rows.weighted(information)),
                    float(weighted @ (score / information)) if with_pearson else math.nan,
                )

        deviance, score, information, pearson = self.reduce(step)
        return Surface(deviance, score, information.compact(self.shape), pearson)

    def reduce(self, step: Callable[[Rows], T]) -> T:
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
            rows = rows.with_weight()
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
            rows = rows.with_weight()
            with np.errstate(all="ignore"):
                return np.array([at(rows, point) for point in points])

        found = self.blocks.reduce(step)
        return found[:, 0], found[:, 1:]


class _Small(Blocks[Rows]):
    """One block that is too small for BLAS to use threads on, so that a pass is a plain call."""

    is_single = True

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def first(self, step: Callable[[Rows], T]) -> T:
        return step(self.rows)

    def results(self, step: Callable[[Rows], T]) -> Iterator[T]:
        return iter((step(self.rows),))

    def reduce(self, step: Callable[[Rows], T], merge: Callable[[T, T], T] = add) -> T:
        return step(self.rows)


def held(blocks: Blocks[Rows], transform: Callable[[Rows], Rows]) -> Blocks[Rows]:
    """The blocks seen through `transform`, which is not run again on those that are small."""
    if blocks.is_single:
        rows = blocks.first(transform)
        return _Small(rows) if rows.x.dense.size <= _SMALL_VALUES else LocalBlocks([rows])
    return blocks.keep(transform, lambda rows: rows.x.dense.nbytes + 4 * rows.y.nbytes, _KEPT_BYTES)


def predictor(rows: Rows, point: Floats) -> Floats:
    """The linear predictor, offset included. A point may have further parameters at its end."""
    eta = rows.x.times(point[: rows.x.width])
    return eta if rows.offset is None else eta + rows.offset


def weighted_sum(rows: Rows, values: Floats) -> float:
    """The sum of `values` times the weights."""
    return float(values.sum() if rows.w is None else values @ rows.w)
