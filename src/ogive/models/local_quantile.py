"""Quantiles in a moving window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import restarting
from ogive.errors import check_positive, listing, warn
from ogive.formula.model_data import ModelData
from ogive.inference import wald
from ogive.models import nearby
from ogive.models.base import common_fields, remembered, require_numeric_response
from ogive.models.call import Call
from ogive.models.groups import by_group
from ogive.models.taus import QuantileFit, checked_taus
from ogive.report import summary as layout
from ogive.report.numbers import counted
from ogive.solvers.local.moving import MovingWindow

_WINDOWS_PROBED = 64


@restarting
def local_quantile(
    formula: str,
    data: Any,
    tau: float | Sequence[float] = 0.5,
    *,
    radius: float,
    weights: Any = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
) -> LocalQuantileModel | Any:
    """Take quantiles of the response among the rows near each point.

    Args:
        formula, data, subset, env, by: As for `lm`, with one to four numeric predictors.
        tau: A probability, or a list of them, which gives results one column for each.
        radius: A row is near if its distance, in the predictors' own units, is below this.
        weights: The share of each row in a quantile: a column's name, an expression or an array.

    >>> import ogive as og
    >>> fit = og.local_quantile("dist ~ speed", og.datasets.load("cars"), [0.25, 0.75], radius=2)
    >>> fit.predict({"speed": [13]})
    array([[25.5, 38.5]])
    """
    taus = checked_taus(tau)
    check_positive("radius", radius, "a tenth of the predictor's range")
    options = {"tau": list(taus) if np.ndim(tau) else taus[0], "radius": radius}
    others = {"weights": weights, "subset": subset, "env": env}
    call = Call("local_quantile", formula, options | others)
    if by is not None:
        return by_group(call, data, by)
    prepared = call.prepare(data)
    require_numeric_response(prepared.design, "local_quantile")
    advice = "Use by= for quantiles in each group, or rq() for more terms."
    nearby.predictor_labels(prepared.design, "local_quantile()", advice)
    rows = nearby.gather(prepared, "local_quantile()", prepared.design)
    window = MovingWindow.of(rows.x, rows.y, rows.w, float(radius))
    fit = LocalQuantileModel(**common_fields(call, prepared, rows.counts), taus=taus, window=window)
    for caution in fit.cautions():
        warn(caution)
    return fit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LocalQuantileModel(QuantileFit):
    """What `local_quantile` gives. It keeps its rows, which every prediction needs."""

    window: MovingWindow

    def _shifted(self, data: ModelData, shifts: Sequence[float]) -> Floats:
        """Shifts x rows x taus: the quantiles with each tau moved by so many standard errors."""
        rows = nearby.gather(data, "local_quantile()", self.design, response=False)
        taus, moves = np.tile(self.taus, len(shifts)), np.repeat(shifts, len(self.taus))
        values, sizes = self.window.quantiles(rows.x, taus, moves)
        if count := int(np.count_nonzero(sizes == 0)):
            warn(
                f"The prediction is NaN for {counted(count, 'row')} with no data within "
                f"radius={self.window.radius:g}. Use a larger radius."
            )
        return (
            rows.place.scatter(values)
            .reshape(rows.place.size, len(shifts), len(self.taus))
            .swapaxes(0, 1)
        )

    def _quantiles(self, data: ModelData) -> Floats:
        return self._shifted(data, [0.0])[0]

    def _confidence(self, data: ModelData, level: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Woodruff's interval: that of the share of rows below the quantile, turned into values."""
        z = wald.critical_value(level, np.inf)
        fit, lower, upper = self._shifted(data, [0.0, -z, z])
        return fit, (upper - lower) / (2 * z), lower, upper

    @remembered
    def _window_sizes(self) -> Floats:
        """The quartiles of the number of rows near each training row."""
        return np.quantile(self.window.sizes(), layout.QUARTILES)

    def _glance(self) -> dict[str, Any]:
        least, _, median, _, _ = self._window_sizes.tolist()
        sizes = {"min_window": int(least), "median_window": median}
        return {"radius": self.window.radius, **sizes, "nobs": self.nobs}

    def cautions(self) -> list[str]:
        """Whether some tau lies beyond what a typical window can show."""
        size = np.median(self.window.sizes(step=self.nobs // _WINDOWS_PROBED + 1))
        if extreme := [tau for tau in self.taus if min(tau, 1 - tau) * size < 1]:
            return [
                f"tau = {listing(extreme)} is extreme for windows of about {size:g} rows: less "
                "than 1 row lies beyond it. Use a larger radius or a tau nearer to 0.5."
            ]
        return []

    def summary(self) -> layout.Summary:
        """The call, and how many rows the windows hold."""
        sizes = layout.residual_quartiles(self._window_sizes, "Rows in a window:")
        rows = [f"Number of Observations: {self.nobs}", *layout.missing_lines(self.missing)]
        return layout.Summary((*self.heading(), *sizes, "", *rows, *self.cautions()))
