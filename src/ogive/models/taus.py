"""What the models of quantiles share: results with one column for each of a list of taus."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import as_source
from ogive.data.tables import Table, make_table
from ogive.errors import OgiveError, check_choice, check_level
from ogive.formula.model_data import ModelData
from ogive.models.base import Fit, check_prediction

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution


def checked_taus(tau: Any) -> tuple[float, ...]:
    """One probability or several, as a tuple."""
    taus = np.asarray(tau, object).ravel().tolist()
    for each in taus:
        check_level(each, "tau")
    if not taus or len(set(taus)) < len(taus):
        raise OgiveError(f"tau={tau!r} must hold one or more probabilities, each only once.")
    return tuple(map(float, taus))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class QuantileFit(Fit):
    """A fit of quantiles. With a list of taus, results have one column or table row for each."""

    taus: tuple[float, ...]

    @abstractmethod
    def _quantiles(self, data: ModelData) -> Floats:
        """Rows x taus."""

    @abstractmethod
    def _confidence(self, data: ModelData, level: float) -> tuple[Floats, Floats, Floats, Floats]:
        """The quantiles, their standard errors, and their lower and upper bounds: rows x taus."""

    @property
    def _is_list(self) -> bool:
        return isinstance(self.call.options["tau"], list | tuple)

    def _shaped(self, values: Any) -> Any:
        """Without the last axis, which runs over the taus, if tau was a number."""
        return values if self._is_list else values[..., 0]

    def _table_by_tau(self, columns: dict[str, Any], each: int) -> Table:
        first = {"tau": np.repeat(self.taus, each)} if self._is_list else {}
        return make_table(first | columns, self.library)

    def predict(
        self,
        new: Any = None,
        *,
        type: str = "response",
        interval: str | None = None,
        level: float = 0.95,
    ) -> Any:
        """The fitted quantiles or, with `interval`, a table of fit, se_fit, lower and upper.

        A "confidence" interval is for each quantile, one tau after another. A "prediction"
        interval is that of `distribution`, and its fit is the median.

        >>> import ogive as og
        >>> fit = og.rq("foodexp ~ income", og.datasets.load("engel"), tau=[0.1, 0.9])
        >>> fit.predict({"income": [1000]}).round()
        array([[512., 754.]])
        """
        check_prediction(type, interval, level)
        data = self.rows_of(new)
        if interval is None:
            return self._shaped(self._quantiles(data))
        if interval == "prediction":
            shares = [0.5, (1 - level) / 2, (1 + level) / 2]
            fit, lower, upper = self._distribution(data).quantile(shares).T
            error = fit * np.nan
        else:
            fit, error, lower, upper = (part.T.ravel() for part in self._confidence(data, level))
        columns = {"fit": fit, "se_fit": error, "lower": lower, "upper": upper}
        if interval == "confidence" and self._is_list:
            return self._table_by_tau(columns, len(fit) // len(self.taus))
        return data.source.table(columns, self.library)

    def distribution(self, new: Any = None) -> Distribution:
        """For each row, the distribution through its sorted quantiles, with normal tails.

        >>> import ogive as og
        >>> fit = og.rq("foodexp ~ income", og.datasets.load("engel"), tau=[0.1, 0.5, 0.9])
        >>> fit.distribution({"income": [1000]}).cdf(700).round(2)
        array([0.75])
        """
        return self._distribution(self.rows_of(new))

    def _distribution(self, data: ModelData) -> Distribution:
        from ogive.distributions.lazy import distribution_of
        from ogive.distributions.quantiles import Quantiles

        return distribution_of(partial(Quantiles, np.array(self.taus)), self._quantiles(data))

    def residuals(self, type: str = "response") -> Floats:
        """Observed less fitted, with one column for each of a list of taus."""
        check_choice("type", type, ("response",))
        return self._shaped(self.observed()[:, None] - self._quantiles(self.training))

    def augment(self, new: Any = None) -> Table:
        """The data with `.fitted` and `.resid` or, for a list of taus, `.fitted_0.1` and so on."""
        if not self._is_list:
            return super().augment(new)
        source = self.training.source if new is None else as_source(new)
        given = None if new is None else source
        values = {".fitted": self.predict(given)}
        if all(name in source for name in self.design.response_columns):
            values[".resid"] = self.observed(given)[:, None] - values[".fitted"]
        places = list(enumerate(self.taus))
        return source.with_columns(
            {f"{name}_{tau:.12g}": v[:, i] for name, v in values.items() for i, tau in places}
        )
