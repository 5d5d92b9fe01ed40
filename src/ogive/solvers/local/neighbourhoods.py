"""Polynomials fitted to the rows nearest to each of many centres."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError
from ogive.solvers.local import kernels

# Pairs of a centre and a row: enough to be worth a thread, few enough to stay in the cache.
PAIRS_A_TASK = 1 << 18
MOST_PAIRS = 10**11
_NEWTON_STEPS = 200


class Windows(NamedTuple):
    """Each centre (a row of `centres`) with its radius, and the rows that may lie within it."""

    centres: Floats
    radius: Floats
    first: Integers
    last: Integers

    def take(self, which: Integers | Mask | slice) -> Windows:
        return Windows(self.centres[which], self.radius[which], self.first[which], self.last[which])


class LocalFits(NamedTuple):
    """Coefficients in units of the radius (NaN where not determined), and inverse QR triangles."""

    windows: Windows
    coef: Floats
    inverses: Floats

    def take(self, which: Integers | Mask | slice) -> LocalFits:
        return LocalFits(self.windows.take(which), self.coef[which], self.inverses[which])

    def values_and_slopes(self) -> Floats:
        """The value at each centre, then the slope along each predictor."""
        centres, radius = self.windows[:2]
        values = np.zeros((len(centres), centres.shape[1] + 1))
        values[:, : self.coef.shape[1]] = self.coef[:, : values.shape[1]]
        values[:, 1:] /= radius[:, None]
        return values


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Rows, with near ones together (sorted, for one predictor), and how to fit around a centre.

    `period` is zero for a predictor that is not cyclic.
    """

    x: Floats
    span: float
    degree: int
    period: Floats

    @property
    def terms(self) -> int:
        """The number of coefficients of a local polynomial."""
        return count_terms(len(self.x), self.degree)

    @cached_property
    def idle_squares(self) -> list[int]:
        """The predictors with just two values, whose squares add nothing to a quadratic."""
        return [axis for axis, x in enumerate(self.x) if self.degree == 2 and _has_two_values(x)]

    def windows(self, centres: Floats) -> Windows:
        """The neighbourhood of each centre: out to its `span * n`-th nearest row."""
        size, centres = self.x.shape[1], np.array(centres, order="C")
        nearest = max(1, int(size * min(self.span, 1) + 1e-5))
        on_line = len(self.x) == 1 and not self.period[0]
        if len(centres) * (nearest if on_line else size) > MOST_PAIRS:
            raise OgiveError(
                f"{len(centres):,} local fits among {size:,} rows are past the limit of "
                f'{MOST_PAIRS:.0e} pairs. Use surface="interpolate" with a span that is not tiny.'
            )
        if on_line:
            radius, first = _nearest_on_line(self.x[0], centres[:, 0], nearest)
            last = first + nearest
        else:
            radius = self._nearest_in_space(centres, nearest)
            first, last = np.zeros(len(centres), np.int64), np.full(len(centres), size)
        return Windows(centres, radius * max(self.span, 1) ** 0.5, first, last)

    def _nearest_in_space(self, centres: Floats, nearest: int) -> Floats:
        def distances(part: slice) -> Floats:
            squares = np.zeros((len(centres[part]), self.x.shape[1]))
            kernels.add_squared_distances(self.x, self.period, centres[part], squares)
            squares.partition(nearest - 1, axis=1)
            return np.sqrt(squares[:, nearest - 1])

        return np.concatenate(list(parallel_map(distances, tasks(len(centres), self.x.shape[1]))))

    def least_squares(self, windows: Windows, y: Floats, w: Floats) -> LocalFits:
        """Fit each neighbourhood by weighted least squares."""
        return self._solve(windows, y, w, np.empty((len(windows.radius), 0)))[0]

    def log_gamma(self, windows: Windows, y: Floats, w: Floats) -> LocalFits:
        """Fit the log of a positive response's mean in each neighbourhood, by gamma likelihood."""
        fits = self.least_squares(windows, y, w)
        if np.isnan(fits.coef).any():
            return fits
        means = replace(self, degree=0).least_squares(windows, y, w)
        coef, total = np.zeros_like(fits.coef), means.inverses[:, 0, 0] ** -2
        coef[:, :1] = np.log(means.coef)
        step, best = np.zeros_like(coef), np.full(len(coef), np.inf)
        going = np.arange(len(coef))
        for _ in range(_NEWTON_STEPS):
            trial, losses = self._solve(windows.take(going), y, w, coef[going] + step[going])
            loss, gain = losses.T / total[going]
            better = (loss <= best[going] + 1e-11) & ~np.isnan(trial.coef[:, 0])
            moved = going[better]
            coef[moved] += step[moved]
            step[going] /= 2
            step[moved], best[moved] = trial.coef[better], loss[better]
            going = going[~better | (gain > 1e-13)]
            if not len(going):
                return fits._replace(coef=coef + step)
        raise OgiveError("The local likelihood did not converge. Use a larger span.")

    def _solve(
        self, windows: Windows, y: Floats, w: Floats, log_coef: Floats
    ) -> tuple[LocalFits, Floats]:
        """The fits; for a Newton step, also the loss before it and twice the gain expected."""
        count, terms = len(windows.radius), self.terms
        coef, inverses = np.zeros((count, terms)), np.zeros((count, terms, terms))
        losses = np.zeros((count, 2))

        def solve(part: slice) -> None:
            given = (self.x, y, w, self.period, *windows.take(part), log_coef[part])
            triangles = np.zeros((len(coef[part]), terms, terms + 1))
            kernels.solve_windows(*given, triangles, coef[part], inverses[part], losses[part])
            if np.isnan(coef[part, 0]).any() and self.idle_squares:
                rank = terms - len(self.idle_squares)
                coef[part], inverses[part], losses[part, 1] = _shortest_solutions(triangles, rank)

        widest = int(windows.last[0] - windows.first[0]) if count else 1
        list(parallel_map(solve, tasks(count, widest)))
        return LocalFits(windows, coef, inverses), losses

    def operator(self, fits: LocalFits, w: Floats, part: slice, width: int) -> Floats:
        """What some rows' responses count for in each fit's value and, after it, its slopes.

        The result is fits x `width` x rows.
        """
        rows = np.zeros((len(fits.coef), width, len(w[part])))
        places = np.empty(len(rows), np.int64)
        given = (self.x, w, part.start, rows.shape[2], self.period, *fits.windows, fits.inverses)
        filled = kernels.fill_operator(*given, rows, places)
        if filled == len(rows):
            return rows
        spread = np.zeros_like(rows)
        spread[places[:filled]] = rows[:filled]
        return spread

    def reaching(self, windows: Windows, x: Floats) -> Integers:
        """The windows that may hold some of the rows `x`."""
        low, high = x.min(axis=1), x.max(axis=1)
        offset = windows.centres - (low + high) / 2
        cyclic = self.period > 0
        offset[:, cyclic] -= self.period[cyclic] * np.rint(offset[:, cyclic] / self.period[cyclic])
        gap = np.maximum(np.abs(offset) - (high - low) / 2, 0)
        return np.flatnonzero((gap**2).sum(axis=1) <= windows.radius**2)


def count_terms(predictors: int, degree: int) -> int:
    """The number of coefficients of a polynomial."""
    return (1, predictors + 1, (predictors + 1) * (predictors + 2) // 2)[degree]


def _has_two_values(x: Floats) -> bool:
    if x[0] != x[len(x) // 2] != x[-1] != x[0]:  # saves most predictors a pass
        return False
    others = x[x != x[0]]
    return bool(len(others) and (others == others[0]).all())


def _shortest_solutions(triangles: Floats, rank: int) -> tuple[Floats, Floats, Floats]:
    """What the kernel gives, for problems of a lower `rank`; NaN where the rank is lower still.

    As in R, the solution is the shortest one for columns of length 1.
    """
    square, response = triangles[:, :, :-1], triangles[:, :, -1]
    lengths = np.linalg.norm(square, axis=1, keepdims=True)
    lengths[lengths == 0] = 1
    left, values, right = np.linalg.svd(square / lengths)
    is_determined = values[:, rank - 1] > kernels.RANK_TOLERANCE * values[:, 0]
    values[~is_determined] = values[:, rank:] = np.inf
    root = right / values[:, :, None] / lengths  # root' root inverts the cross-products
    along = np.einsum("cij,ci->cj", left, response)
    coef = np.where(is_determined[:, None], np.einsum("cji,cj->ci", root, along), np.nan)
    # With its columns reversed before and after, QR gives the root as an upper triangle.
    inverses = np.flip(np.linalg.qr(root[:, :, ::-1]).R, axis=(1, 2)).swapaxes(1, 2)
    return coef, inverses, (along[:, :rank] ** 2).sum(axis=1)


def tasks(count: int, pairs_each: int) -> Iterator[slice]:
    """Part `count` items, each of so many pairs, into at least one task."""
    each = max(1, PAIRS_A_TASK // pairs_each)
    return (slice(start, start + each) for start in range(0, max(count, 1), each))


def _nearest_on_line(x: Floats, centres: Floats, nearest: int) -> tuple[Floats, Integers]:
    """The radius and the start of the run of `nearest` sorted values closest to each centre."""
    # A run gives way to the next once the centre has passed the middle of what they differ in.
    first = (x[: len(x) - nearest] + x[nearest:]).searchsorted(2 * centres)
    return np.maximum(centres - x[first], x[first + nearest - 1] - centres), first
