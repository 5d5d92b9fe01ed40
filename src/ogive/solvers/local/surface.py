"""What is kept of a smooth in order to predict. Both kinds take predictors as they were given."""

from dataclasses import dataclass

import numpy as np

from ogive.data.columns import Floats
from ogive.solvers.local.cells import Cells
from ogive.solvers.local.neighbourhoods import LocalFits, Neighbourhoods
from ogive.solvers.local.smooth import Sample, Settings, Smooth, Space, Undetermined, arrange
from ogive.solvers.local.statistics import Covariance

_ROWS_TRIED = 64


@dataclass(frozen=True, eq=False)
class Interpolated:
    """The value and slopes at each vertex. Beyond the range of the data it holds its edge."""

    space: Space
    cells: Cells
    values: Floats

    @staticmethod
    def of(fit: Smooth) -> Interpolated:
        return Interpolated(fit.sample.space, fit.cells, fit.fits.values_and_slopes())

    def at(self, x: Floats) -> Floats:
        return self.cells.interpolate(self.values, self._points(x))

    def with_variances(self, x: Floats, covariance: Covariance) -> tuple[Floats, Floats]:
        """The surface and its variance, for a unit variance of the errors."""
        return self.at(x), covariance.variances(self.cells, self._points(x))

    def _points(self, x: Floats) -> Floats:
        return self.space.points(self.space.clip(x))


@dataclass(frozen=True, eq=False)
class Direct:
    """The rows themselves, for a new fit at each point; NaN where that is not determined."""

    space: Space
    near: Neighbourhoods
    y: Floats
    prior: Floats
    w: Floats  # the prior weights times any robustness weights

    @staticmethod
    def of(fit: Smooth) -> Direct:
        sample = fit.sample
        w = sample.w if fit.robustness is None else sample.w * fit.robustness
        return Direct(sample.space, fit.near, sample.y, sample.w, w)

    @staticmethod
    def without_fitting(sample: Sample, settings: Settings) -> Direct:
        """The least-squares surface, tried at only a few of the rows; or raise Undetermined."""
        sample, _, near = arrange(sample, settings)
        tried = sample.x[:, :: len(sample.y) // _ROWS_TRIED + 1].T
        if np.isnan(near.least_squares(near.windows(tried), sample.y, sample.w).coef[:, 0]).any():
            raise Undetermined
        return Direct(sample.space, near, sample.y, sample.w, sample.w)

    def at(self, x: Floats) -> Floats:
        return self._fits(x).coef[:, 0]

    def with_variances(self, x: Floats, covariance: None) -> tuple[Floats, Floats]:
        """The surface and its variance, for a unit variance of the errors."""
        fits = self._fits(x)
        given = 1 / np.where(self.prior > 0, self.prior, np.inf)
        return fits.coef[:, 0], self.near.variances(fits, self.w, given)

    def _fits(self, x: Floats) -> LocalFits:
        return self.near.least_squares(self.near.windows(self.space.points(x).T), self.y, self.w)
