"""The loess of Cleveland, Grosse and Shyu (1992): a surface through local polynomial fits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.solvers.local.cells import Cells, build_cells
from ogive.solvers.local.neighbourhoods import LocalFits, Neighbourhoods, count_terms
from ogive.solvers.local.ordering import sort_order, taken

ROBUST_ITERATIONS = 4


class Undetermined(Exception):
    """Some neighbourhood has too few distinct rows for its polynomial."""


class Settings(NamedTuple):
    """How to smooth. `log_link` fits the log of a positive response's mean."""

    span: float
    degree: int = 2
    robust: bool = False
    direct: bool = False
    log_link: bool = False


@dataclass(frozen=True, eq=False)
class Space:
    """From predictors to the points between which distance is measured. Fields are columns."""

    divisor: Floats
    period: Floats
    low: Floats
    high: Floats

    @staticmethod
    def of(x: Floats, period: Floats, normalize: bool) -> Space:
        """`period` is zero for a predictor that is not cyclic."""
        axes = []
        for values, cycle in zip(x, period.tolist(), strict=True):
            values = values % cycle if cycle else values
            low, high = values.min(), values.max()
            divisor = _trimmed_sd(values) if normalize and len(x) > 1 else 1.0
            # A cycle is opened in the middle of the gap between its last value and its first.
            axes.append((divisor, cycle, (low + high - cycle) / 2 if cycle else low, high))
        return Space(*np.array(axes).T[:, :, None])

    def points(self, x: Floats) -> Floats:
        if self.period.any():
            x, cyclic = x.copy(), self.period[:, 0] > 0
            x[cyclic] %= self.period[cyclic]
            x -= self.period * (x >= self.low + self.period)
            x += self.period * (x < self.low)
        return x if len(x) == 1 else x / self.divisor

    def outside(self, x: Floats) -> Mask:
        """Which rows lie beyond the range of the data in some predictor."""
        return np.asarray((((x < self.low) | (x > self.high)) & (self.period == 0)).any(axis=0))

    def clip(self, x: Floats) -> Floats:
        """Rows beyond the range of the data, moved to its edge."""
        clipped = np.minimum(np.maximum(x, self.low), self.high)
        return np.where(self.period > 0, x, clipped) if self.period.any() else clipped


def _trimmed_sd(values: Floats) -> float:
    """The standard deviation without the lowest and the highest tenth, unless that is zero."""
    trim = -(-len(values) // 10)
    middle = np.sort(values)[trim:-trim]
    spread = middle if len(middle) > 1 and middle[0] < middle[-1] else values
    return float(spread.std(ddof=1)) or 1.0


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows to smooth, as points. Row `i` was given at position `order[i]`."""

    space: Space
    x: Floats
    y: Floats
    w: Floats
    order: Integers

    @staticmethod
    def of(x: Floats, y: Floats, w: Floats | None, period: Floats, normalize: bool) -> Sample:
        """With a single predictor, the rows are sorted by it."""
        space = Space.of(x, period, normalize)
        points = space.points(x)
        order = sort_order(points[0]) if len(x) == 1 else np.arange(len(y))
        weights = np.ones(len(y)) if w is None else taken(w, order)
        return Sample(space, taken(points, order), taken(y, order), weights, order)

    def take(self, rows: Integers) -> Sample:
        columns = (self.x, self.y, self.w, self.order)
        return Sample(self.space, *(taken(column, rows) for column in columns))


@dataclass(frozen=True, eq=False)
class Smooth:
    """A fitted surface, with the rows behind it.

    `plain` has the local fits before any robustness weights: at the vertices of the cells or, on
    the direct surface, at the rows. `fits` has the final ones.
    """

    settings: Settings
    sample: Sample
    cells: Cells
    near: Neighbourhoods
    plain: LocalFits
    fits: LocalFits
    robustness: Floats | None = None

    @cached_property
    def fitted(self) -> Floats:
        """The surface at the sample's rows, in its order."""
        return self._through(self.fits)

    def _through(self, fits: LocalFits) -> Floats:
        if self.settings.direct:
            return fits.coef[:, 0]
        return self.cells.interpolate(fits.values_and_slopes(), self.sample.x)

    def residual_squares(self) -> float:
        """The weighted sum of squared residuals: for a robust fit, those of its pseudo-values."""
        w, residuals = self.sample.w, self.sample.y - self.fitted
        if self.robustness is not None:
            # Least squares on the pseudo-values behaves, in large samples, like the robust fit.
            scaled = (np.abs(residuals) * np.sqrt(w))[w > 0]
            slope = 1 - 5 * (scaled / (6 * np.median(scaled) or np.inf)) ** 2
            pseudo = self.robustness * residuals / (slope * np.sqrt(self.robustness[w > 0])).mean()
            pseudo += self.fitted
            refit = self.near.least_squares(self.plain.windows, pseudo, w)
            residuals = pseudo - self._through(refit)
        return float(np.einsum("i,i,i", w, residuals, residuals))


def arrange(sample: Sample, settings: Settings) -> tuple[Sample, Cells, Neighbourhoods]:
    """The rows in the order of their cells, the cells, and how to fit; or raise Undetermined."""
    if len(sample.y) * settings.span < count_terms(len(sample.x), settings.degree):
        raise Undetermined
    period = (sample.space.period / sample.space.divisor)[:, 0]
    cells, order = build_cells(sample.x, settings.span, period)
    sample = sample if order is None else sample.take(order)
    return sample, cells, Neighbourhoods(sample.x, settings.span, settings.degree, period)


def smooth(sample: Sample, settings: Settings) -> Smooth:
    """Fit the surface, or raise Undetermined."""
    sample, cells, near = arrange(sample, settings)
    windows = near.windows(sample.x.T if settings.direct else cells.vertices)
    solve = near.log_gamma if settings.log_link else near.least_squares
    plain = _determined(solve(windows, sample.y, sample.w))
    result = Smooth(settings, sample, cells, near, plain, plain)
    for _ in range(ROBUST_ITERATIONS - 1 if settings.robust else 0):
        robustness = _bisquare(sample, result.fitted)
        if robustness is None:
            break
        fits = _determined(solve(windows, sample.y, sample.w * robustness))
        result = replace(result, fits=fits, robustness=robustness)
    return result


def _determined(fits: LocalFits) -> LocalFits:
    if np.isnan(fits.coef[:, 0]).any():
        raise Undetermined
    return fits


def _bisquare(sample: Sample, fitted: Floats) -> Floats | None:
    """Tukey's weights for the residuals; None if most of them are only rounding."""
    sizes = np.abs(sample.y - fitted)
    limit = 6 * float(np.median(sizes))
    if limit <= 1e-13 * np.abs(fitted).mean():
        return None
    sizes /= limit
    # R rounds the weights off at both ends.
    return np.where(sizes > 0.999, 0.0, np.where(sizes > 0.001, (1 - sizes**2) ** 2, 1.0))
