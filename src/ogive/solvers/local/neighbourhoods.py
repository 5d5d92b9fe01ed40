"""Polynomials fitted to the rows nearest to each of many centres."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError
from ogive.solvers.local import kernels

# Pairs of a centre and a row: enough to be worth a thread, few enough to stay in the cache.
PAIRS_A_TASK = 1 << 18
# A column with less than this share of its length apart from the earlier ones depends on them.
_RANK_TOLERANCE = 1e-12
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
    """Coefficients in units of the radius (NaN where not determined), and the QR triangles."""

    windows: Windows
    coef: Floats
    triangles: Floats

    def take(self, which: Integers | Mask | slice) -> LocalFits:
        return LocalFits(self.windows.take(which), self.coef[which], self.triangles[which])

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

    def windows(self, centres: Floats) -> Windows:
        """The neighbourhood of each centre: out to its `span * n`-th nearest row."""
        size, centres = self.x.shape[1], np.array(centres, order="C")
        nearest = max(1, min(size, int(size * self.span + 1e-5)))
        if len(self.x) == 1 and not self.period[0]:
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
        coef = np.where(np.isnan(fits.coef), np.nan, 0.0)
        if np.isnan(coef).any():
            return fits._replace(coef=coef)
        coef[:, 0] = np.log(fits.triangles[:, 0, -1] / fits.triangles[:, 0, 0])
        total = fits.triangles[:, 0, 0] ** 2
        step, best = np.zeros_like(coef), np.full(len(coef), np.inf)
        going = np.arange(len(coef))
        for _ in range(_NEWTON_STEPS):
            trial, loss = self._solve(windows.take(going), y, w, coef[going] + step[going])
            better = (loss <= best[going] + 1e-11 * total[going]) & ~np.isnan(trial.coef[:, 0])
            moved = going[better]
            coef[moved] += step[moved]
            step[going] /= 2
            step[moved], best[moved] = trial.coef[better], loss[better]
            # The likelihood that a further step would gain, for each unit of weight.
            gain = (trial.triangles[better, :, -1] ** 2).sum(axis=1) / total[moved]
            going = np.setdiff1d(going, moved[gain < 1e-13], assume_unique=True)
            if not len(going):
                return fits._replace(coef=coef + step)
        raise OgiveError("The local likelihood did not converge. Use a larger span.")

    def _solve(
        self, windows: Windows, y: Floats, w: Floats, log_coef: Floats
    ) -> tuple[LocalFits, Floats]:
        count, terms = len(windows.radius), self.terms
        triangles, loss = np.zeros((count, terms, terms + 1)), np.zeros(count)

        def reduce(part: slice) -> None:
            rows = (self.x, y, w, self.period)
            kernels.triangulate(*rows, *windows.take(part), log_coef[part], triangles[part], loss[part])

        list(parallel_map(reduce, tasks(count, int((windows.last - windows.first).max(initial=1)))))
        squares = triangles[:, :, :-1] ** 2
        apart = squares.diagonal(axis1=1, axis2=2) > _RANK_TOLERANCE**2 * squares.sum(axis=1)
        singular = ~apart.all(axis=1)
        triangles[singular] = np.eye(terms, terms + 1)
        coef = np.linalg.solve(triangles[:, :, :-1], triangles[:, :, -1:])[:, :, 0]
        coef[singular] = np.nan
        return LocalFits(windows, coef, triangles), loss

    def operator(self, fits: LocalFits, x: Floats, w: Floats, width: int) -> Floats:
        """What the responses of rows `x` count for in each fit's value and slopes.

        Each fit has `width` rows of the result, of which the first is for its value.
        """
        centres, radius = fits.windows[:2]
        columns = np.zeros((len(centres), max(self.terms, len(x) + 1), x.shape[1]))
        weights = np.empty((len(centres), x.shape[1]))
        x = np.array(x, order="C")
        kernels.polynomials(x, self.period, centres, radius, self.terms, columns, weights)
        inverse = np.linalg.inv(fits.triangles[:, :, :-1])
        wanted = np.zeros((len(centres), width, self.terms))
        wanted[:, : self.terms] = inverse[:, :width]
        wanted[:, 1:] /= radius[:, None, None]
        # Two products in turn: the inverse of the cross-products would square the condition.
        result = wanted @ (inverse.mT @ columns[:, : self.terms])
        weights *= w
        result *= weights[:, None]
        return result.reshape(-1, x.shape[1])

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


def tasks(count: int, pairs_each: int) -> Iterator[slice]:
    """Part `count` items, each of so many pairs, into at least one task."""
    each = max(1, PAIRS_A_TASK // pairs_each)
    return (slice(start, start + each) for start in range(0, max(count, 1), each))


def _nearest_on_line(x: Floats, centres: Floats, nearest: int) -> tuple[Floats, Integers]:
    """The radius and the start of the run of `nearest` sorted values closest to each centre."""
    # A run gives way to the next once the centre has passed the middle of what they differ in.
    first = (x[: len(x) - nearest] + x[nearest:]).searchsorted(2 * centres)
    return np.maximum(centres - x[first], x[first + nearest - 1] - centres), first
