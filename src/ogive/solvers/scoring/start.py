"""Where Newton's method starts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.distributions.families import Family
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import Whitener, whiten_if_definite
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Rows
from ogive.numerics.products import products
from ogive.solvers.scoring.likelihood import held

_HARMLESS_GROWTH = 1e3


class Start(NamedTuple):
    """Working columns, and coefficients for them."""

    basis: Basis
    point: Floats
    whitener: Whitener  # of a rough information, which gives each coefficient its units
    is_hastened: bool = False  # whether light steps are to follow each of Newton's

    @property
    def units(self) -> Floats:
        return np.sqrt(self.whitener.variances())


def from_responses(blocks: Blocks[Rows], family: Family, average: float) -> Start:
    """One scoring step from means near the responses. It also finds the aliased columns."""

    def linearised(rows: Rows) -> Rows:
        eta = family.link(family.first_guess(rows.y, rows.w, average))
        score, information = family.derivatives(rows.y, eta, family.link.mean(eta))
        return Rows(rows.x, eta + score / information, rows.weighted(information), rows.offset)

    blocks = held(blocks, linearised)
    if blocks.is_single and (start := blocks.first(_if_well_conditioned)):
        return start
    found = least_squares(blocks, refine=False, compact=True)
    return Start(found.basis, found.working, found.whitener)


def _if_well_conditioned(rows: Rows) -> Start | None:
    """Columns that are far from dependent serve as they are, which spares a small fit a fifth."""
    if (x := rows.x).large_factor() is not None:  # whose levels together all but make the intercept
        return None
    with np.errstate(all="ignore"):
        whitener = whiten_if_definite(products(x, rows.w).compact(x))
    if whitener is None or not whitener.growth.max(initial=1) < _HARMLESS_GROWTH:
        return None
    point = whitener.solve(x.transposed_times(rows.weighted(rows.net_y)))
    return Start(Basis(x.width, np.arange(x.width)), point, whitener)
