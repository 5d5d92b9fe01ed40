"""Links that can give impossible means, such as the log for a probability.

They need a start at which every mean is possible, and their optimum may lie on the boundary, where
some rows are fitted by exactly 0 or 1.
"""

import math
from dataclasses import replace
from itertools import islice

import numpy as np

from ogive.data.columns import Floats
from ogive.distributions.families import Family, Terms
from ogive.numerics.matrix import Rows
from ogive.solvers.scoring.likelihood import Likelihood, predictor
from ogive.solvers.scoring.newton import Surface, iterates

# Moving a response off the boundary adds a logarithmic barrier to the deviance. These are the
# sizes of the move, on the way to none (Fiacco and McCormick, 1968).
NUDGES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8, 1e-10)


def is_bounded(family: Family) -> bool:
    """Whether some linear predictors give impossible means."""
    return any(map(math.isfinite, family.eta_range))


def edges(family: Family) -> list[float]:
    """The ends of the range that a response may take and a finite predictor reaches."""
    pairs = zip(family.mean_range, family.eta_range, strict=True)
    return [end for end, eta in pairs if family.reaches_ends and math.isfinite(eta)]


def feasible_start(likelihood: Likelihood, start: Floats, average: float) -> Floats | None:
    """A point near `start` at which every mean is possible, if there is one."""
    family = likelihood.family

    def is_feasible(point: Floats) -> bool:
        return all(likelihood.blocks.results(lambda r: family.allows(predictor(r, point))))

    if is_feasible(start):
        return start
    middle = family.link(family.first_guess(np.array([average]), None, average))[0]
    room = min(abs(middle - end) for end in family.eta_range)
    for margin in (room / 4, room / 1e2, room / 1e4, room / 1e7):
        for here in islice(iterates(_Trespass(likelihood, margin), start), 15):
            if is_feasible(start := here.target):
                return start
    return None


class _Trespass:
    """The sum of the squared distances by which rows come nearer to the boundary than `margin`."""

    def __init__(self, likelihood: Likelihood, margin: float) -> None:
        low, high = likelihood.family.eta_range
        self._likelihood, self._range = likelihood, (low + margin, high - margin)

    def __call__(self, point: Floats, observed: bool) -> Surface:
        low, high = self._range

        def terms(y: Floats, eta: Floats) -> Terms:
            shortfall = eta.clip(low, high) - eta
            return Terms(shortfall**2, shortfall, (shortfall != 0) + 1e-8)

        return self._likelihood.total(point, terms)


def nudged(likelihood: Likelihood, nudge: float, average: float) -> Likelihood:
    """With the responses that lie on the boundary moved slightly inside."""
    ends, inside = edges(likelihood.family), _inside(likelihood.family, average)

    def move(rows: Rows) -> Rows:
        return rows._replace(y=rows.y + nudge * (inside - rows.y) * np.isin(rows.y, ends))

    return replace(likelihood, blocks=likelihood.blocks.map(move))


def rows_on_boundary(likelihood: Likelihood, point: Floats, average: float) -> int:
    """How many rows are fitted by a mean at the end of its range."""
    family, ends = likelihood.family, edges(likelihood.family)
    reach = 1e-7 * _inside(family, average)

    def step(rows: Rows) -> int:
        gap = np.abs(family.link.inverse(predictor(rows, point)) - rows.y)
        return int(np.count_nonzero(np.isin(rows.y, ends) & (gap < reach)))

    return likelihood.blocks.reduce(step) if ends else 0


def _inside(family: Family, average: float) -> float:
    return average if 0 < average < family.mean_range[1] else 0.5
