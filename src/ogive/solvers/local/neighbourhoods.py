"""Polynomials fitted to the rows nearest to each of many centres."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers, Mask
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError
from ogive.solvers.local import kernels
from ogive.solvers.local.condensed import Condensed, is_worth_condensing

# Pairs of a centre and a row: enough to be worth a thread, few enough to stay in the cache.
PAIRS_A_TASK = 1 << 18
MOST_PAIRS = 10**11
# Rows are taken this many at a time, so that their columns stay in the first-level cache.
_BATCH = 384
_VALUES_IN_CACHE = 1 << 16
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

    def multipliers(self, width: int) -> Floats:
        """What takes a row's weighted columns to its part in the first `width` of those."""
        count, terms = self.coef.shape
        multipliers = np.zeros((count, width, terms))
        multipliers[:, :terms] = self.inverses[:, :width] @ self.inverses.swapaxes(1, 2)
        multipliers[:, 1:] /= self.windows.radius[:, None, None]
        return multipliers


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

    @property
    def nearest(self) -> int:
        """The number of rows in a neighbourhood."""
        return max(1, int(self.x.shape[1] * min(self.span, 1) + 1e-5))

    @property
    def is_line(self) -> bool:
        """Whether there is one predictor, and no neighbourhood laps its cycle."""
        return len(self.x) == 1 and not (self.period[0] and self.span > 1)

    def windows(self, centres: Floats) -> Windows:
        """The neighbourhood of each centre: out to its `span * n`-th nearest row."""
        size, centres = self.x.shape[1], np.array(centres, order="C")
        if self.is_line:
            radius, first, last = self._nearest_on_line(centres[:, 0])
        else:
            check_pairs(len(centres), size)
            radius = self._nearest_in_space(centres)
            first, last = np.zeros(len(centres), np.int64), np.full(len(centres), size)
        return Windows(centres, radius * max(self.span, 1) ** 0.5, first, last)

    def _nearest_on_line(self, centres: Floats) -> tuple[Floats, Integers, Integers]:
        """The radius and the run of rows around each centre: all rows, if it crosses the seam."""
        x, nearest, cycle = self.x[0], self.nearest, self.period[0]
        size = len(x)
        if cycle:
            x = np.concatenate([x[-nearest:] - cycle, x, x[:nearest] + cycle])
        # A run gives way to the next once the centre has passed the middle of what they differ in.
        first = (x[: len(x) - nearest] + x[nearest:]).searchsorted(2 * centres)
        last = first + nearest
        radius = np.maximum(centres - x[first], x[last - 1] - centres)
        if cycle:
            crosses = (first < nearest) | (first > size)
            first, last = np.where(crosses, [[0], [size]], [first - nearest, first])
        return radius, first, last

    def _nearest_in_space(self, centres: Floats) -> Floats:
        def distances(part: slice) -> Floats:
            squares = np.zeros((len(centres[part]), self.x.shape[1]))
            kernels.add_squared_distances(self.x, self.period, centres[part], squares)
            squares.partition(self.nearest - 1, axis=1)
            return np.sqrt(squares[:, self.nearest - 1])

        return np.concatenate(list(parallel_map(distances, tasks(len(centres), self.x.shape[1]))))

    def least_squares(self, windows: Windows, y: Floats, w: Floats) -> LocalFits:
        """Fit each neighbourhood by weighted least squares."""
        return self._solve(windows, y, w)[0]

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
            trial, *sums = self._solve(windows.take(going), y, w, coef[going] + step[going])
            loss, gain = sums / total[going]
            better = (loss <= best[going] + 1e-11) & ~np.isnan(trial.coef[:, 0])
            moved = going[better]
            coef[moved] += step[moved]
            step[going] /= 2
            step[moved], best[moved] = trial.coef[better], loss[better]
            going = going[~better | (gain > 1e-13)]
            if not len(going):
                return fits._replace(coef=coef + step)
        raise OgiveError("The local likelihood did not converge. Use a larger span.")

    def variances(self, fits: LocalFits, w: Floats, given: Floats | float) -> Floats:
        """The variance of the value of each fit by the weights `w`, `given` those of responses."""

        def of_part(part: slice, triangles: Floats, _: Floats) -> Floats:
            inverses = np.where(np.isnan(fits.coef[part, :1, None]), np.nan, fits.inverses[part])
            root = np.einsum("cij,cj->ci", triangles[:, :, :-1] @ inverses, inverses[:, 0])
            return np.einsum("ci,ci->c", root, root)

        parts = self._decompose(of_part, fits.windows, w, w * np.sqrt(given), squared=True)
        return np.concatenate(parts)

    def _solve(
        self, windows: Windows, y: Floats, w: Floats, log_coef: Floats | None = None
    ) -> tuple[LocalFits, Floats, Floats]:
        """The fits; for a Newton step, also the loss before it and twice the gain expected."""

        def solve(_: slice, triangles: Floats, losses: Floats) -> tuple[Floats, ...]:
            if self.idle_squares:
                return *_shortest_solutions(triangles, self.terms - len(self.idle_squares)), losses
            shape = triangles.shape[:2]
            found = np.zeros(shape), np.zeros((*shape, shape[1])), np.zeros(len(losses))
            kernels.back_substitute(triangles, *found)
            return *found, losses

        parts = self._decompose(solve, windows, y, w, log_coef=log_coef)
        joined = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        coef, inverses, gains, losses = joined
        return LocalFits(windows, coef, inverses), losses, gains

    def _decompose(
        self, finish: Callable[[slice, Floats, Floats], Any], windows: Windows, y: Floats,
        w: Floats, squared: bool = False, log_coef: Floats | None = None,
    ) -> list[Any]:  # fmt: skip
        """`finish(part, triangles, losses)` for each part of the windows: see the kernel."""
        count, terms, condensed = len(windows.radius), self.terms, None
        rows_each = self.nearest if self.is_line else len(y)
        if self.is_line and log_coef is None and is_worth_condensing(count, rows_each, len(y)):
            condensed = Condensed.of(self.x[0], y, w * w if squared else w, self.period[0])
            rows_each = condensed.most_rows // 2
        starts = np.empty((count, 0)) if log_coef is None else log_coef

        def of_part(part: slice) -> Any:
            some = windows.take(part)
            given = (self.x, y, w, self.period, *some)
            if condensed:
                given = condensed.around(some.centres[:, 0], some.radius, roots=squared)
            results = np.zeros((len(some.radius), terms, terms + 1)), np.zeros(len(some.radius))
            kernels.decompose(*given, squared, starts[part], *self.room(_BATCH), *results)
            return finish(part, *results)

        return list(parallel_map(of_part, tasks(count, rows_each)))

    def room(self, rows: int, centres: int = 1) -> tuple[Floats, Floats]:
        """For the kernels to write columns, with the response after them, and weights."""
        columns = np.empty((centres, max(self.terms, len(self.x)) + 1, rows))
        columns[:, 0] = 1
        return columns, np.empty((centres, rows))

    def operator(self, fits: LocalFits, w: Floats, part: slice, width: int) -> Floats:
        """What some rows' responses count for in each fit's value and, after it, its slopes.

        The result is fits x `width` x rows.
        """
        (centres, radius, _, _), count, terms = fits.windows, len(w[part]), self.terms
        multipliers = fits.multipliers(width)
        rows = np.empty((len(radius), width, count))
        each = min(_VALUES_IN_CACHE // ((terms + 2) * count), len(radius)) or 1
        columns, weights = self.room(count, each)
        for some in even_slices(len(radius), each):
            given = (self.x, w, part.start, count, self.period, centres[some], radius[some])
            kernels.fill_polynomials(*given, terms, columns, weights)
            filled = len(rows[some])
            np.matmul(multipliers[some], columns[:filled, :terms], out=rows[some])
            rows[some] *= weights[:filled, None]
        return rows

    def reaching(self, windows: Windows, part: slice) -> Integers:
        """The windows that may hold some of the rows at `part`."""
        low, high = self.x[:, part].min(axis=1), self.x[:, part].max(axis=1)
        return self.meeting(windows.centres, windows.radius, low, high)

    def meeting(self, centres: Floats, radius: Floats | float, low: Any, high: Any) -> Integers:
        """Which of some balls meet the box from `low` to `high`."""
        offset = centres - (low + high) / 2
        if self.period.any():
            offset -= self.period * np.rint(offset / np.where(self.period, self.period, np.inf))
        gap = np.maximum(np.abs(offset) - (high - low) / 2, 0)
        return np.flatnonzero(np.einsum("ca,ca->c", gap, gap) <= radius**2)


def check_pairs(centres: int, rows: int) -> None:
    """Refuse so many local fits, each of which looks at every row, that they would take hours."""
    if centres * rows > MOST_PAIRS:
        raise OgiveError(
            f"{centres:,} local fits among {rows:,} rows are past the limit of {MOST_PAIRS:.0e} "
            'pairs. Predict at fewer points, or use surface="interpolate" with a span that is '
            "not tiny."
        )


def count_terms(predictors: int, degree: int) -> int:
    """The number of coefficients of a polynomial."""
    return (1, predictors + 1, (predictors + 1) * (predictors + 2) // 2)[degree]


def _has_two_values(x: Floats) -> bool:
    if x[0] != x[len(x) // 2] != x[-1] != x[0]:  # saves most predictors a pass
        return False
    others = x[x != x[0]]
    return bool(len(others) and (others == others[0]).all())


def _shortest_solutions(triangles: Floats, rank: int) -> tuple[Floats, Floats, Floats]:
    """What `back_substitute` gives, for problems of a lower `rank`; NaN if it is lower still.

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


def tasks(count: int, pairs_each: int) -> list[slice]:
    """Part `count` items, each of so many pairs, into at least one task."""
    return even_slices(count, max(1, PAIRS_A_TASK // pairs_each))
