"""`conformalize`: split conformal prediction (Lei and others, 2018) on a fit's own spread.

A row's score is its distance from the predicted median, in units of the distance from that median
to the end of the fit's own interval on the same side. Intervals thus keep their width and skew.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import Source, as_source, restarting
from ogive.data.tables import Table, make_table, table_columns
from ogive.distributions.base import Distribution
from ogive.distributions.quantiles import Quantiles
from ogive.errors import OgiveError, check_level
from ogive.formula.design import Design
from ogive.inference.forecasts import distribution_of, point_of, taus_of
from ogive.models.base import Fit, check_prediction
from ogive.models.call import Call
from ogive.report.numbers import format_number
from ogive.report.summary import Summary
from ogive.validation.samples import single_fit

# The fit's own interval that is stretched, and the central levels that a distribution goes through.
OWN_LEVEL = 0.9
_LEVELS = np.array([0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99])
# What calibration leaves as it is, where the fit has it.
_UNCHANGED = ("coef", "vcov", "tidy", "residuals")


class _Ruler(NamedTuple):
    """For each row: the median, the unit on each side of it, and the range of possible values."""

    centre: Floats
    below: Floats
    above: Floats
    least: Floats
    most: Floats

    @staticmethod
    def of(fit: Fit, new: Source | None) -> _Ruler:
        if len(taus_of(fit)) == 1:  # one quantile has no spread, so scores are plain distances
            ones = np.ones(len(point := point_of(fit, new)))
            return _Ruler(point, ones, ones, -np.inf * ones, np.inf * ones)
        distribution = distribution_of(fit, new)
        shares = [0, (1 - OWN_LEVEL) / 2, 0.5, (1 + OWN_LEVEL) / 2, 1]
        least, lower, centre, upper, most = np.asarray(distribution.quantile(shares)).T
        below, above = centre - lower, upper - centre
        if not (below * above).all():  # counts, whose quantiles may coincide
            spare = np.where((sd := np.asarray(distribution.sd())) == 0, 1, sd)
            below, above = np.where(below == 0, spare, below), np.where(above == 0, spare, above)
        return _Ruler(centre, below, above, least, most)

    def score(self, y: Floats) -> Floats:
        return np.maximum((self.centre - y) / self.below, (y - self.centre) / self.above)

    def reach(self, score: float) -> tuple[Floats, Floats]:
        score *= 1 + 1e-12  # so that rounding cannot shut out a tied value
        lower, upper = self.centre - score * self.below, self.centre + score * self.above
        return np.maximum(lower, self.least), np.minimum(upper, self.most)


def _score_for(scores: Floats, level: float) -> float:
    """The score that a new row stays within with probability `level` or more."""
    check_level(level)
    rank = math.ceil((len(scores) + 1) * level - 1e-9)
    if rank > len(scores):
        raise OgiveError(
            f"A {100 * level:g}% interval needs at least {math.ceil(level / (1 - level) - 1e-9)} "
            f"calibration rows, but there are {len(scores)}. Use more rows or a lower level."
        )
    return float(scores[max(rank, 1) - 1])


@dataclass(frozen=True, eq=False, repr=False)
class Calibrated(Quantiles):
    """Passes through conformal intervals at a few levels; `interval` is exact at every level."""

    ruler: _Ruler
    scores: Floats

    @property
    def description(self) -> str:
        return f"Calibrated on {len(self.scores):,} rows"

    def _take(self, rows: Any) -> Self:
        ruler = _Ruler(*(column[rows] for column in self.ruler))
        return replace(self, values=self.values[rows], ruler=ruler)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        return self.ruler.reach(_score_for(self.scores, level))


@restarting
def conformalize(fit: Any, data: Any, *, level: float | None = None) -> ConformalModel:
    """Calibrate a fit's prediction intervals on rows that it was not fitted to.

    If new rows are exchangeable with these, an interval at any level covers them with at least
    that probability, whether or not the model is right.

    Args:
        fit: Any fit.
        data: Held-out rows, with their responses.
        level: The default level of `predict`, instead of 0.95.

    >>> import ogive as og
    >>> cars = og.datasets.load("cars")
    >>> fit = og.conformalize(og.lm("dist ~ speed", cars[::2]), cars[1::2])
    >>> fit.predict({"speed": [20]}, interval="prediction", level=0.9).columns
    ['fit', 'se_fit', 'lower', 'upper']
    """
    fit, source = single_fit(fit, "conformalize"), as_source(data)
    scores = np.asarray(_Ruler.of(fit, source).score(fit.observed(source)))
    scores = np.sort(scores[~np.isnan(scores)])
    if not len(scores):
        raise OgiveError("No row has both a response and a prediction. Calibrate on other rows.")
    _score_for(scores, 0.5 if level is None else level)
    return ConformalModel(
        call=Call("conformalize", fit.formula, {}),
        design=fit.design,
        nobs=fit.nobs,
        missing=fit.missing,
        library=fit.library,
        data=fit.data,
        fit=fit,
        scores=scores,
        level=0.95 if level is None else float(level),
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConformalModel(Fit):
    """What `conformalize` gives. `fit` is the fit whose intervals were calibrated."""

    fit: Fit
    scores: Floats  # sorted
    level: float

    @property
    def designs(self) -> tuple[Design, ...]:
        return self.fit.designs

    def __getattr__(self, name: str) -> Any:
        if name not in _UNCHANGED:
            raise AttributeError(f"A calibrated fit has no attribute '{name}'. See its .fit.")
        return getattr(self.fit, name)

    def observed(self, new: Any = None) -> Floats:
        return self.fit.observed(new)

    def predict(
        self,
        new: Any = None,
        *,
        type: str = "response",
        interval: str | None = None,
        level: float | None = None,
    ) -> Any:
        """The fit's own prediction or, with `interval="prediction"`, its calibrated interval."""
        level = self.level if level is None else level
        check_prediction(type, interval, level)
        if interval == "confidence" or type != "response":
            return self.fit.predict(new, type=type, interval=interval, level=level)
        source = None if new is None else as_source(new)
        point = point_of(self.fit, source)
        if interval is None:
            return point
        lower, upper = _Ruler.of(self.fit, source).reach(_score_for(self.scores, level))
        columns = {"fit": point, "se_fit": point * np.nan, "lower": lower, "upper": upper}
        return (source or self.training.source).table(columns, self.library)

    def distribution(self, new: Any = None) -> Distribution:
        """For each row, a distribution whose central intervals are the calibrated ones."""
        ruler = _Ruler.of(self.fit, None if new is None else as_source(new))
        levels = _LEVELS[len(self.scores) / (len(self.scores) + 1) >= _LEVELS]
        lowers, uppers = zip(
            *(ruler.reach(_score_for(self.scores, v)) for v in levels), strict=True
        )
        taus = np.concatenate([(1 - levels) / 2, [0.5], (1 + levels) / 2])
        return Calibrated(
            taus, np.column_stack([*lowers, ruler.centre, *uppers]), ruler, self.scores
        )

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Any:
        raise OgiveError("A calibration holds for one fit. Update its .fit, and conformalize that.")

    def _glance(self) -> dict[str, Any]:
        has_interval = len(taus_of(self.fit)) != 1
        own_coverage = float(np.mean(self.scores <= 1)) if has_interval else math.nan
        return {"n_calibration": len(self.scores), "own_coverage": own_coverage}

    def glance(self) -> Table:
        """The fit's own statistics, the calibration rows, and what its 90% intervals covered."""
        own = table_columns(self.fit.glance())
        added = {name: [value] * len(own["nobs"]) for name, value in self._glance().items()}
        return make_table(own | added, self.library)

    def heading(self) -> list[str]:
        return self.fit.heading()

    def summary(self) -> Summary:
        """The fit's own summary, and how its intervals fared on the calibration rows."""
        line = f"Prediction intervals are calibrated on {len(self.scores):,} held-out rows"
        if not math.isnan(coverage := self._glance()["own_coverage"]):
            share = format_number(100 * coverage, 3)
            line += f", of which the fit's own {100 * OWN_LEVEL:g}% intervals covered {share}%"
        return Summary((*self.fit.summary().parts, "", f"{line}."))

    def __repr__(self) -> str:
        return f"<{self.fit.call}, calibrated on {len(self.scores):,} rows>"
