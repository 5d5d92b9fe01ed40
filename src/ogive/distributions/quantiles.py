"""The distribution that passes through given quantiles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from ogive.data.columns import Floats
from ogive.distributions.base import Distribution, as_floats
from ogive.distributions.special import LOG_ROOT_TWO_PI
from ogive.errors import OgiveError

# A normal score beyond which no probability is left in double precision.
_FAR = 40.0


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(Distribution):
    """Through `values` (rows x taus), which are sorted in each row so that they never cross.

    The quantiles are joined by straight lines on a normal quantile plot, and the two outer lines
    go on for ever. So the tails are normal, and the quantiles of a normal distribution give back
    that distribution. Equal neighbours put all the probability between them on their value.

    >>> Quantiles([0.25, 0.5, 0.75], [[1, 2, 4]]).quantile([0.1, 0.5, 0.9]).round(2)
    array([[0.1, 2. , 5.8]])
    """

    taus: Floats
    values: Floats
    _costs: ClassVar = {"crps": 8}

    def __post_init__(self) -> None:
        taus = np.sort(as_floats(self.taus, "taus"), axis=None)
        values = np.atleast_2d(as_floats(self.values, "values"))
        if len(taus) < 2 or not (np.diff([0, *taus, 1]) > 0).all():
            raise OgiveError(
                "A distribution needs quantiles at two or more different values of tau, each "
                "between 0 and 1. Ask for several, as in tau=[0.05, 0.25, 0.5, 0.75, 0.95]."
            )
        if values.shape[1:] != taus.shape:
            raise OgiveError(
                f"values has shape {values.shape}. Give one column for each of {len(taus)} taus."
            )
        values.sort(axis=1)
        values[~np.isfinite(values[:, 0] + values[:, -1])] = np.nan
        for name, array in (("taus", taus), ("values", values)):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    @property
    def description(self) -> str:
        return f"Through {len(self.taus)} quantiles, with normal tails"

    def __len__(self) -> int:
        return len(self.values)

    def _take(self, rows: Any) -> Self:
        return replace(self, values=self.values[rows])

    @cached_property
    def _scores(self) -> Floats:
        return special.ndtri(self.taus)

    @cached_property
    def _edges(self) -> Floats:
        """The normal scores between which each line holds."""
        return np.array([-_FAR, *self._scores[1:-1], _FAR])

    @cached_property
    def _slopes(self) -> Floats:
        return np.diff(self.values) / np.diff(self._scores)

    def _levels(self, origin: Floats) -> Floats:
        """Where each line meets the score 0, measured from one value a row."""
        return self.values[:, :-1] - origin[:, None] - self._slopes * self._scores[:-1]

    def _mean_from(self, origin: Floats) -> Floats:
        shares, heights = np.diff(special.ndtr(self._edges)), np.diff(_density(self._edges))
        return self._levels(origin) @ shares - self._slopes @ heights

    def mean(self) -> Floats:
        return self.values[:, 0] + self._mean_from(self.values[:, 0])

    def var(self) -> Floats:
        edges, levels, slopes = self._edges, self._levels(self.mean()), self._slopes
        shares, heights = np.diff(special.ndtr(edges)), np.diff(_density(edges))
        squares = shares - np.diff(edges * _density(edges))
        return levels**2 @ shares - 2 * (levels * slopes) @ heights + slopes**2 @ squares

    def _line(self, lines: Any) -> tuple[Floats, Floats, Floats]:
        """The first score, first value and slope of one line in each row."""
        rows = np.arange(len(self))
        return self._scores[lines], self.values[rows, lines], self._slopes[rows, lines]

    def _quantile(self, p: Floats) -> Floats:
        score, value, slope = self._line(np.searchsorted(self.taus[1:-1], p, side="right"))
        return value + np.where(slope == 0, 0, slope * (special.ndtri(p) - score))

    def _score_and_slope(self, y: Floats) -> tuple[Floats, Floats]:
        """The normal score of `y`, which is infinite beyond a level tail, and the slope there."""
        score, value, slope = self._line((y[..., None] >= self.values[:, 1:-1]).sum(axis=-1))
        beyond = np.where(y >= value, np.inf, -np.inf)
        return np.where(slope == 0, beyond, score + (y - value) / slope), slope

    def _cdf(self, y: Floats) -> Floats:
        return special.ndtr(self._score_and_slope(y)[0])

    def _z_score(self, y: Floats) -> Floats:
        return self._score_and_slope(y)[0]

    def _logpdf(self, y: Floats) -> Floats:
        score, slope = self._score_and_slope(y)
        smooth = np.where(slope == 0, -np.inf, -0.5 * score**2 - np.log(slope) - LOG_ROOT_TWO_PI)
        is_atom = (y[..., None] == self.values).sum(axis=-1) > 1
        return np.where(is_atom, np.inf, smooth)

    def _crps(self, y: Floats) -> Floats:
        """E|X - y| less half of E|X - X'|, both from integrals of the cdf along each line."""
        edges, slopes = self._edges, self._slopes
        score, slope = self._score_and_slope(y)
        area = _area(np.where(slope == 0, np.clip(score, -_FAR, _FAR), score))
        ends = np.append(_area(edges[:-1]), np.inf)
        shortfall = ((np.clip(area[..., None], ends[:-1], ends[1:]) - ends[:-1]) * slopes).sum(-1)
        shortfall += np.where(slopes[:, -1] == 0, np.maximum(y - self.values[:, -1], 0), 0)
        cdf, density = special.ndtr(edges), _density(edges)
        spread = edges * cdf * (1 - cdf) + density * (1 - 2 * cdf)
        spread += special.ndtr(np.sqrt(2) * edges) / np.sqrt(np.pi)
        first = self.values[:, 0]
        score = first - y + self._mean_from(first) + 2 * shortfall - slopes @ np.diff(spread)
        return np.where(np.isinf(y), np.inf + first, score)


def _density(z: Floats) -> Floats:
    return np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)


def _area(z: Floats) -> Floats:
    """The integral of the normal cdf up to z."""
    return z * special.ndtr(z) + _density(z)
