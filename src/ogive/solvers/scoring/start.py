"""Where Newton's method starts. On many rows, most of the way is gone without a full pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.distributions.families import Family
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import Whitener
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Rows
from ogive.solvers.scoring.likelihood import Likelihood, held

_MOST_ROUGH_STEPS = 12


class Start(NamedTuple):
    """Working columns, and coefficients for them."""

    basis: Basis
    point: Floats
    whitener: Whitener  # of a rough information, which gives each coefficient its units
    # A sample that has a finite optimum, which proves that all the rows have one too.
    sample: Likelihood | None = None

    @property
    def units(self) -> Floats:
        return np.linalg.norm(self.whitener.matrix, axis=0)


def from_responses(blocks: Blocks[Rows], family: Family, average: float) -> Start:
    """One scoring step from means near the responses. It also finds the aliased columns."""

    def linearised(rows: Rows) -> Rows:
        eta = family.link(family.first_guess(rows.y, rows.w, average))
        score, information = family.derivatives(rows.y, eta, family.link.mean(eta))
        return Rows(rows.x, eta + score / information, rows.weighted(information), rows.offset)

    found = least_squares(held(blocks, linearised), refine=False)
    return Start(found.basis, found.working, found.whitener)


def approach(score_at: Callable[[Floats], Floats], start: Start, enough: float) -> Floats:
    """A better point from the score alone, by the BFGS method, for as long as that pays.

    It stops once the next step would promise a fall in deviance below `enough`.
    """
    inverse, point = start.whitener.inverse(), start.point
    score = score_at(point)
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
        if later_gain > gain / 2 or later_gain**2 <= enough * gain:
            return point + inverse @ score if later_gain < gain / 2 else point
    return point
