"""Profile-likelihood intervals, solved for exactly (Venzon and Moolgavkar, 1988).

A bound is the value of a coefficient at which the best deviance over all the others has risen by
a chi-squared quantile, times the dispersion.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.data.progress import track
from ogive.distributions.families import Family
from ogive.errors import OgiveError
from ogive.inference.estimates import Estimates
from ogive.inference.term_tests import contrasts
from ogive.inference.wald import critical_value
from ogive.numerics.compact import Square
from ogive.numerics.matrix import Rows
from ogive.solvers.scoring.likelihood import Likelihood
from ogive.solvers.scoring.newton import examine
from ogive.solvers.scoring.separation import Separation
from ogive.solvers.scoring.solve import solve

# In standard errors. The step that is this small is still taken, and leaves about its square.
_LAST_STEP = 1e-4
_MOST_STEPS, _MOST_SHARED_STEPS = 15, 5
_BATCH = 32  # bounds that share a pass
MOST_COEFFICIENTS = 1000


def profile_intervals(
    blocks: Blocks[Rows],
    family: Family,
    estimates: Estimates,
    deviance: float,
    separation: Separation | None,
    level: float,
) -> tuple[Floats, Floats]:
    """The lower and upper bound of each coefficient. A side without a bound is infinite."""
    reach, basis = critical_value(level, math.inf), estimates.basis
    rise = reach**2 * estimates.dispersion
    if not rise > 1e-12 * deviance or (family.name == "gaussian" and family.is_canonical):
        margin = reach * estimates.std_errors  # the profile is a parabola
        return estimates.coef - margin, estimates.coef + margin
    if basis.rank > MOST_COEFFICIENTS:
        raise OgiveError(
            f"Profile intervals are limited to {MOST_COEFFICIENTS:,} coefficients, and the model "
            f"has {basis.rank:,}. Use tidy(conf_int=True, method='wald')."
        )
    likelihood, finite = Likelihood.of(blocks, family, basis), estimates
    if separation is not None and np.isfinite(estimates.coef).any():
        # The other rows decide the finite coefficients, with the columns that those rows need.
        remaining = likelihood.blocks.map(separation.remaining)
        rest = solve(remaining, family)
        likelihood = Likelihood.of(remaining, family, rest.basis)
        finite = replace(estimates, basis=rest.basis, working=rest.working, bread=rest.bread)

    def search(place: int, side: int) -> _Search:
        contrast = contrasts(basis, [place])[0]
        if finite is not estimates:
            contrast = finite.basis.working_totals(contrast[finite.basis.kept])
        return _Search(finite, contrast, deviance, side * reach)

    bounds = np.full((2, basis.width), np.nan)
    ends = [(place, side) for place in range(basis.rank) for side in (-1, 1)]
    size = 1 if blocks.is_single else _BATCH
    batches = [ends[first : first + size] for first in range(0, len(ends), size)]
    for batch in track(batches, "Profile intervals", len(batches)):
        searches = {
            (place, side): search(place, side)
            for place, side in batch
            if math.isfinite(estimates.coef[basis.kept[place]])
        }
        if not blocks.is_single:
            _together(likelihood, finite.bread, list(searches.values()))
        for place, side in batch:
            bound = searches[place, side].finish(likelihood) if (place, side) in searches else None
            if bound is None:
                bound = _Refits(blocks, family, estimates, place).crossing(deviance + rise, side)
            bounds[int(side > 0), basis.kept[place]] = bound
    return bounds[0], bounds[1]


class _Search:
    """Solves for a bound of `contrast @ working` and the other coefficients together."""

    def __init__(
        self, estimates: Estimates, contrast: Floats, deviance: float, reach: float
    ) -> None:
        self.contrast, self._least, self._reach = contrast, deviance, reach
        self._dispersion, along = estimates.dispersion, estimates.bread @ contrast
        self._error = math.sqrt(self._dispersion * (contrast @ along))
        self.point = estimates.working + along * (reach * self._dispersion / self._error)  # Wald's
        self.is_done = False

    def advance(
        self, deviance: float, score: Floats, solve: Callable[[Floats], Floats], tolerance: float
    ) -> bool:
        """One step, if the surface is enough like a bowl. `solve` divides by the information."""
        # The step has a part that changes the coefficient, and a part that refits the others.
        step, along, dispersion = solve(score), solve(self.contrast), self._dispersion
        variance, change = float(self.contrast @ along), float(self.contrast @ step)
        refit_gain = max(float(score @ step) - change**2 / variance, 0)
        squared = (deviance - refit_gain - self._least) / dispersion
        if not (0 < squared < math.inf and change * self._reach < 0):
            return False
        # The signed root of the rise in deviance is nearly straight, so that is what is solved.
        root = math.copysign(math.sqrt(squared), self._reach)
        move = (root - self._reach) * root * dispersion * variance / change
        self.point = self.point + step + along * ((move - change) / variance)
        self.is_done = abs(move) < tolerance * self._error and refit_gain < 1e-6 * dispersion
        return True

    def finish(self, likelihood: Likelihood) -> float | None:
        """The bound by Newton's method, or None if that fails."""
        for _ in range(_MOST_STEPS):
            if self.is_done:
                return float(self.contrast @ self.point)
            here = examine(likelihood, self.point, likelihood(self.point, True))
            if here is None or not self.advance(*here.surface[:2], here.whitener.solve, _LAST_STEP):
                break
        return None


def _together(likelihood: Likelihood, bread: Square, searches: list[_Search]) -> None:
    """With many rows the information hardly changes, and one light pass serves many searches."""
    for _ in range(_MOST_SHARED_STEPS):
        if not searches:
            return
        slopes = zip(*likelihood.slopes(np.array([s.point for s in searches])), strict=True)
        searches = [
            search
            for search, slope in zip(searches, slopes, strict=True)
            if search.advance(*slope, bread.__matmul__, _LAST_STEP / 10) and not search.is_done
        ]


class _Refits:
    """The profile of one coefficient by whole fits, which cope with separation and boundaries."""

    def __init__(
        self, blocks: Blocks[Rows], family: Family, estimates: Estimates, place: int
    ) -> None:
        basis = estimates.basis
        self._blocks, self._family = blocks, family
        self._column, self._others = basis.kept[place : place + 1], np.delete(basis.kept, place)
        self._estimate = float(estimates.coef[basis.kept[place]])
        self._error = float(estimates.std_errors[basis.kept[place]])

    def deviance(self, value: float) -> float:
        """The least deviance with the coefficient at `value`; infinite if that cannot be."""
        column, others = self._column, self._others

        def fixed(rows: Rows) -> Rows:
            offset = rows.x.select(column).times(np.array([value]))
            offset = offset if rows.offset is None else offset + rows.offset
            return rows._replace(x=rows.x.select(others), offset=offset)

        try:
            return solve(self._blocks.map(fixed), self._family).deviance
        except OgiveError:
            return math.inf

    def crossing(self, target: float, side: int) -> float:
        """Where, on one side of the estimate, the profile reaches `target`."""
        from scipy.optimize import brentq

        if self._estimate == side * math.inf or math.isnan(self._estimate):
            return side * math.inf
        excess = cache(lambda value: min(self.deviance(value) - target, 1e6 * target))
        stride = self._stride()
        inside = self._estimate
        if math.isinf(inside):
            inside = _first_where(lambda value: excess(value) < 0, 0.0, -side * stride)
        outside = _first_where(lambda value: excess(value) > 0, inside, side * stride)
        if not math.isfinite(outside - inside):
            return outside if math.isfinite(inside) else math.nan

        def known_inside(value: float) -> float:  # a fit at the very boundary may fail
            return -1.0 if value == self._estimate else excess(value)

        return float(brentq(known_inside, inside, outside, xtol=1e-9 * stride, rtol=1e-10))

    def _stride(self) -> float:
        """The standard error, or else a change that moves the linear predictor by about 1."""
        if self._error > 0 and self._family.eta_range == (-math.inf, math.inf):
            return self._error
        column = self._column
        sizes = self._blocks.results(
            lambda rows: np.abs(rows.x.select(column).times(np.ones(1))).max(initial=0)
        )
        return max(1 / float(max(sizes)), np.nan_to_num(self._error))


def _first_where(holds: Callable[[float], bool], start: float, stride: float) -> float:
    """The first value at which something holds, in strides that grow; infinite if there is none."""
    if math.isfinite(start):
        for value in start + stride * 2.0 ** np.array([*range(8), *range(8, 36, 3)]):
            if holds(value):
                return float(value)
    return math.copysign(math.inf, stride)
