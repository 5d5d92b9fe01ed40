"""The columns that `ogive predict` adds to a batch of rows."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ogive.cli.rows import Rows
from ogive.data.columns import LOGICAL_LEVELS
from ogive.data.labels import parse_number
from ogive.data.progress import track
from ogive.errors import OgiveError, listing, warn
from ogive.formula.design import Design
from ogive.formula.parser import parse_expression
from ogive.formula.syntax import quote
from ogive.inference.forecasts import weights_of


@dataclass(frozen=True)
class Predictor:
    """A fit, the quantiles to add, and the options of its `predict`."""

    fit: Any
    quantiles: list[float]
    options: dict[str, Any]

    def __post_init__(self) -> None:
        known = inspect.signature(self._members[0].predict).parameters
        for name in self.options.keys() - known.keys():
            raise OgiveError(f"{name}= does not apply to this model. Leave it out.")
        if "level" in self.options and "interval" not in self.options:
            raise OgiveError("level= is that of an interval. Give interval= as well.")
        if self.quantiles and self.options.get("type") == "link":
            raise OgiveError("Quantiles are those of the response. Leave type='link' out.")

    @cached_property
    def _members(self) -> list[Any]:
        """The fit itself, or the fit of each group."""
        return list(self.fit.values()) if hasattr(self.fit, "by") else [self.fit]

    @cached_property
    def _designs(self) -> list[Design]:
        return list(dict.fromkeys(design for fit in self._members for design in fit.designs))

    @property
    def text_columns(self) -> list[str]:
        """Columns with values such as "01" and "A1", some of which alone would pass for numbers."""
        labels = {
            label
            for design in self._designs
            for label, coding in design.codings.items()
            if coding.levels != LOGICAL_LEVELS and None in map(parse_number, coding.levels)
        }
        by = getattr(self.fit, "by", ())
        key = self.fit.group_keys[0] if by else ()
        names = {name for design in self._designs for name in design.predictors}
        return [
            *(name for name in names if {quote(name), f"factor({quote(name)})"} & labels),
            *(name for name, value in zip(by, key, strict=True) if isinstance(value, str)),
        ]

    def frames(self, rows: Rows) -> Iterator[pl.DataFrame]:
        """Each batch of the input, with the predictions beside it."""
        done, prefix = 0, None
        batches = rows.batches(self._needed(rows.names))
        for kept, values in track(batches, "Rows", None, lambda batch: batch[0].height):
            try:
                added = self._columns(values)
            except OgiveError as error:
                where = f"In the rows after the first {done:,}: " if done else ""
                raise OgiveError(f"{where}{error}") from None
            prefix = _free_prefix(list(added), kept.columns) if prefix is None else prefix
            yield kept.hstack(
                [pl.Series(prefix + name, it, nan_to_null=True) for name, it in added.items()]
            )
            done += kept.height

    def _needed(self, names: Sequence[str]) -> list[str]:
        """The columns to read as values. What is in the others never matters."""
        designs = self._designs
        needed = [*getattr(self.fit, "by", ()), *(n for it in designs for n in it.predictors)]
        optional: list[str] = []
        if weights := self.options.get("weights") or self._own_weights(names):
            optional += [weights] if weights in names else parse_expression(weights).names()
        if designs[0].response and len(designs[0].response.columns) > 1:  # the number of trials
            optional += designs[0].response_columns
        return list(dict.fromkeys([*needed, *(name for name in optional if name in names)]))

    def _own_weights(self, names: Sequence[str]) -> str | None:
        """The fit's `weights=` where a spread is asked for: a glm finds its precisions in them."""
        if not (self.quantiles or self.options.get("interval") == "prediction"):
            return None
        return weights_of(self.fit, pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)))

    def _columns(self, values: pl.DataFrame) -> dict[str, Any]:
        result = self.fit.predict(values, **self.options)
        if isinstance(result, np.ndarray):
            columns = {"fit": result}
        elif "tau" in result.columns:  # one tau after another
            shape = len(self._taus), values.height
            names = [name for name in result.columns if name != "tau"]
            columns = {name: result[name].to_numpy().reshape(shape).T for name in names}
        else:
            columns = {name: result[name].to_numpy() for name in result.columns}
        columns = dict(pair for item in columns.items() for pair in self._for_each_tau(*item))
        if self.quantiles:
            weights = {"weights": self.options["weights"]} if "weights" in self.options else {}
            found = self.fit.distribution(values, **weights).quantile(self.quantiles)
            columns |= {f"q{p:.12g}": it for p, it in zip(self.quantiles, found.T, strict=True)}
        return columns

    @property
    def _taus(self) -> Sequence[float]:
        return self._members[0].taus

    def _for_each_tau(self, name: str, values: Any) -> list[tuple[str, Any]]:
        if values.ndim == 1:
            return [(name, values)]
        return [(f"{name}_{tau:.12g}", it) for tau, it in zip(self._taus, values.T, strict=True)]


def _free_prefix(added: list[str], taken: list[str]) -> str:
    """Dots before the new names, if need be, so that no column of the input is replaced."""
    prefix = ""
    while any(prefix + name in taken for name in added):
        prefix += "."
    if prefix:
        clashes, names = [name for name in added if name in taken], [prefix + n for n in added]
        warn(f"The input has {listing(clashes)} already, so the new columns are {listing(names)}.")
    return prefix
