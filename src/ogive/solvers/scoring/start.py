"""Where Newton's method starts. On many rows, most of the way is gone without a full pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.distributions.families import Family
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import Whitener, whiten, whiten_if_definite
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Rows
from ogive.numerics.products import products
from ogive.solvers.scoring.likelihood import Likelihood, held
from ogive.solvers.scoring.newton import Iterate

# The sample accounts for the last step, but for its own relative error. What is left may promise
# this share of the deviance, which moves a typical linear predictor by about 1e-6.
_LAST_GAIN = 1e-12
_LAST_DRIFT = 3e-7  # and it may change a variance by this share
_MOST_ROUGH_STEPS = 12
_HARMLESS_GROWTH = 1e3


class Start(NamedTuple):
    """Working columns, and coefficients for them."""

    basis: Basis
    point: Floats
    whitener: Whitener  # of a rough information, which gives each coefficient its units
    # A sample that has a finite optimum, which proves that all the rows have one too.
    sample: Likelihood | None = None
    deviance: float = 0.0  # as the sample estimates it
    is_hastened: bool = False  # whether light steps are to follow each of Newton's

    @property
    def units(self) -> Floats:
        return np.sqrt(self.whitener.variances())

    def after_last_step(self, here: Iterate) -> Iterate | None:
        """`here` with the information that its step leads to, if the sample can tell that."""
        if self.sample is None:
            return None
        surface, errors = here.surface, np.abs(np.log(here.variances / self.whitener.variances()))
        squared_error = max(4 * float(errors @ errors) / max(len(errors), 1), 1e-4)
        if here.gain * min(squared_error, 1) > _LAST_GAIN * surface.deviance:
            return None
        before, after = self.sample(here.point, False), self.sample(here.target, False)
        whitener = whiten(
            surface.information + (np.asarray(after.information) - before.information)
        )
        drifts = np.abs(np.log(whitener.variances() / here.variances))
        if not (drifts * np.expm1(errors + 0.01) <= _LAST_DRIFT).all():
            return None
        pearson = surface.pearson + (after.pearson - before.pearson)
        return here._replace(surface=surface._replace(pearson=pearson), whitener=whitener)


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
    x = rows.x
    with np.errstate(all="ignore"):
        whitener = whiten_if_definite(products(x, rows.w).compact(x))
    if whitener is None or not whitener.growth.max(initial=1) < _HARMLESS_GROWTH:
        return None
    point = whitener.solve(x.transposed_times(rows.weighted(rows.net_y)))
    return Start(Basis(x.width, np.arange(x.width)), point, whitener)


@np.errstate(over="ignore", invalid="ignore")  # a wild step is simply not taken
def approach(score_at: Callable[[Floats], Floats], start: Start) -> Floats:
    """A better point from the score alone, by the BFGS method, for as long as that pays."""
    inverse, point = start.whitener.inverse(), start.point
    score, enough = score_at(point), _LAST_GAIN * start.deviance / 10
    for _ in range(_MOST_ROUGH_STEPS):
        step = inverse @ score
        later = score_at(point + step)
        gain, later_gain = score @ step, later @ inverse @ later
        change, curvature = score - later, (score - later) @ step
        if not (later_gain < gain and curvature > 0):
            break
        point, score, pulled = point + step, later, inverse @ change / curvature
        stretch = (1 + change @ pulled) / curvature
        inverse += np.outer(step, stretch * step - pulled) - np.outer(pulled, step)
        rate = later_gain / gain  # about the square of the relative error of the information
        if rate > 0.5:
            break
        if later_gain * rate * max(1e6 * rate**3, 1e-4) <= enough:
            return point + inverse @ score
    return point
