"""What every fit shares. A model adds its estimates as fields, and the abstract methods."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import as_source
from ogive.data.tables import Library, Table, one_row
from ogive.errors import OgiveError, check_choice, check_level, listing
from ogive.formula.design import Design
from ogive.formula.model_data import ModelData, new_data
from ogive.formula.prepare import no_rows_left
from ogive.formula.terms import update_formula
from ogive.models.call import Call
from ogive.numerics.least_squares import Counts
from ogive.report.summary import Summary

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution


class remembered[T](cached_property[T]):
    """A small result that is worked out from the training rows when it is first needed.

    Saving works all of these out and stores them, since a loaded fit has no rows.
    """


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(ABC):
    """A fitted model. It never changes, whatever happens to the data that it came from."""

    call: Call
    design: Design
    nobs: int  # the rows used, not counting those of zero weight
    missing: int  # the rows left out for a missing value
    library: Library  # of the tables that it gives
    data: ModelData | None  # None once it has been saved and loaded

    @property
    def designs(self) -> tuple[Design, ...]:
        """Every design that a prediction needs."""
        return (self.design,)

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self.call.formula

    @property
    def training(self) -> ModelData:
        """The rows that were fitted."""
        if self.data is None:
            raise OgiveError(
                "A loaded model holds no training rows. Pass data to predict(), distribution() "
                "or augment(), or fit again with update(data=...)."
            )
        return self.data

    def rows_of(self, new: Any = None, *, response: bool = False, weights: Any = None) -> ModelData:
        """New rows encoded as the training rows were or, for None, the training rows."""
        if new is None and weights is not None:
            raise OgiveError("weights= is for new data. Pass the data as well.")
        if new is None:
            return self.training
        return new_data(self.designs, new, response=response, weights=weights)

    @abstractmethod
    def summary(self) -> Summary:
        """The fit, laid out as R lays it out."""

    @abstractmethod
    def _glance(self) -> Mapping[str, Any]:
        """The values of `glance`."""

    @abstractmethod
    def predict(
        self,
        new: Any = None,
        *,
        type: str = "response",
        interval: str | None = None,
        level: float = 0.95,
    ) -> Any:
        """An array of predictions or, with `interval`, a table of fit, se_fit, lower and upper."""

    @abstractmethod
    def distribution(self, new: Any = None) -> Distribution:
        """The distribution of the response in each row."""

    def glance(self) -> Table:
        """The statistics of the whole fit, as a table of one row.

        >>> import ogive as og
        >>> og.lm("dist ~ speed", og.datasets.load("cars")).glance()["r_squared"].round(3).item()
        0.651
        """
        return one_row(self._glance(), self.library)

    @property
    def fitted(self) -> Floats:
        """The prediction for each training row, as a read-only array."""
        self.training.source.check_unchanged()
        return self._fitted

    @cached_property
    def _fitted(self) -> Floats:
        values = self.predict()
        if isinstance(values, np.ndarray):
            values.flags.writeable = False
        return values

    def observed(self, new: Any = None) -> Floats:
        """The response in each row, on the scale of the predictions."""
        return self.rows_of(new, response=True).per_row(lambda rows: rows.y)

    def model_matrix(self) -> Floats:
        """R's model matrix: one row for each row used, and one column for each of `coef`.

        >>> import ogive as og
        >>> og.lm("y ~ g", {"y": [1, 2, 4], "g": ["a", "b", "b"]}).model_matrix().tolist()
        [[1.0, 0.0], [1.0, 1.0], [1.0, 1.0]]
        """
        self.training.source.check_unchanged()
        return np.concatenate(list(self.training.rows.results(lambda rows: rows.x.to_array())))

    def augment(self, new: Any = None) -> Table:
        """The data with `.fitted`, `.resid` and, for training rows, any measures of influence.

        >>> import ogive as og
        >>> og.lm("dist ~ speed", og.datasets.load("cars")).augment().columns[2:]
        ['.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std_resid']
        """
        if new is None:
            return self.training.source.with_columns(self._training_columns())
        source = as_source(new)
        columns = {".fitted": self.predict(source)}
        if all(name in source for name in self.design.response_columns):
            columns[".resid"] = self.observed(source) - columns[".fitted"]
        return source.with_columns(columns)

    def _training_columns(self) -> dict[str, Floats]:
        """What `augment` adds to the training rows."""
        return {".fitted": self.fitted, ".resid": self.observed() - self.fitted}

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Any:
        """A new fit with some arguments changed. In `formula`, `.` is what that side was.

        >>> import ogive as og
        >>> og.lm("mpg ~ wt + hp", og.datasets.load("mtcars")).update(". ~ . - hp + qsec").formula
        'mpg ~ wt + qsec'
        """
        if formula is not None:
            formula = update_formula(self.design.terms, formula)
        return self.call.run(self.training.source if data is None else data, formula, **options)

    def plot(self, *arguments: Any, **options: Any) -> Any:
        """The data, the fitted curve and its band. See `og.plot.fit` for the options."""
        return import_module("ogive.plot").fit(self, *arguments, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `og.load`."""
        import_module("ogive.storage").save(self, path)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page with the data summary, the fit, its figures and what to look into."""
        import_module("ogive.page").write_report(self, path)

    def heading(self) -> list[str]:
        """The first lines of a summary."""
        return ["Call:", str(self.call), ""]

    def __repr__(self) -> str:
        return f"<{self.call}, {self.nobs:,} rows>"


def common_fields(call: Call, data: ModelData, counts: Counts) -> dict[str, Any]:
    """The fields of `Fit`, for a model's constructor."""
    if not counts.rows:
        raise no_rows_left()
    return {
        "call": call.settled(),
        "design": data.design,
        "nobs": counts.rows,
        "missing": counts.missing,
        "library": data.source.library,
        "data": data,
    }


def require_numeric_response(design: Design, model: str) -> None:
    """Refuse a response of text or of several columns; true and false count as 1 and 0."""
    coding, label = design.response, design.response_label
    assert coding is not None
    if coding.levels not in ((), ("FALSE", "TRUE")):
        raise OgiveError(
            f"{model}() needs a numeric response, but '{label}' has the levels "
            f"{listing(coding.levels, 4)}. For two outcomes use glm(family='binomial')."
        )
    if len(coding.columns) > 1:
        raise OgiveError(
            f"{model}() fits one response, but '{label}' has {len(coding.columns)} columns. Fit "
            "each on its own; for successes and failures use glm(family='binomial')."
        )


def check_prediction(type: str, interval: str | None, level: float) -> None:
    """Refuse arguments that `predict` does not know."""
    check_choice("type", type, ("response", "link"))
    check_choice("interval", interval, (None, "confidence", "prediction"))
    check_level(level)
