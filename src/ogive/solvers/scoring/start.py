"""Where Newton's method starts."""

from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.distributions.families import Family
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import Whitener, whiten_if_definite
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Rows
from ogive.numerics.products import Products, products
from ogive.solvers.scoring.likelihood import held

_HARMLESS_GROWTH = 3e4


class Start(NamedTuple):
    """Working columns, and coefficients for them."""

    basis: Basis
    point: Floats
    whitener: Whitener  # of a rough information, which gives each coefficient its units
    is_hastened: bool = False  # whether light steps are to follow each of Newton's

    @property
    def units(self) -> Floats:
        return np.sqrt(self.whitener.variances())


def from_responses(
    blocks: Blocks[Rows], family: Family, average: float, is_sample: bool = False
) -> Start:
    """One scoring step from means near the responses. It also finds the aliased columns."""

    def linearised(rows: Rows) -> Rows:
        eta = family.link(family.first_guess(rows.y, rows.w, average))
        score, information = family.derivatives(rows.y, eta, family.link.mean(eta))
        return Rows(rows.x, eta + score / information, rows.weighted(information), rows.offset)

    blocks = held(blocks, linearised)
    if (is_sample or blocks.is_single) and (start := _if_well_conditioned(blocks)):
        return start
    found = least_squares(blocks, refine=False, compact=True)
    return Start(found.basis, found.working, found.whitener)


def _if_well_conditioned(blocks: Blocks[Rows]) -> Start | None:
    """Columns that are far from dependent serve as they are, which spares every pass a copy."""
    shape = blocks.first(lambda rows: rows.x)
    if shape.large_factor() is not None:  # whose levels together all but make the intercept
        return None

    @np.errstate(all="ignore")
    def step(rows: Rows) -> tuple[Products, Floats]:
        return products(rows.x, rows.w), rows.x.transposed_times(rows.weighted(rows.net_y))

    squares, totals = blocks.reduce(step)
    whitener = whiten_if_definite(squares.assemble(shape))
    if whitener is None or not whitener.growth.max(initial=1) < _HARMLESS_GROWTH:
        return None
    return Start(Basis(shape.width, np.arange(shape.width)), whitener.solve(totals), whitener)
