"""Samples: just the columns that a fit needs, cheap to cut into folds or to resample."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ogive.data.columns import Column, Factor, Integers, Mask, is_missing
from ogive.data.sources import MemorySource, Source
from ogive.errors import OgiveError, check_count, listing, warn
from ogive.formula.design import variables_of
from ogive.formula.model_data import ModelData
from ogive.formula.parser import parse_expression
from ogive.models.base import Fit
from ogive.numerics.distinct import told_apart


class Sample(MemorySource):
    """Columns that are already converted. Those that `.` must not see are `attached`."""

    def __init__(self, columns: Mapping[str, Column], size: int, like: Source) -> None:
        super().__init__(columns, [name for name in like.names if name in columns])
        self.attached = {name: v for name, v in columns.items() if name not in self.names}
        self._size = size
        self.units: dict[str, Any] = getattr(like, "units", {})  # of the columns of dates

    def time_unit(self, name: str) -> Any:
        return self.units.get(name)

    @property
    def size(self) -> int:
        return self._size

    def take(self, rows: Integers) -> Sample:
        return Sample({name: column[rows] for name, column in self.data.items()}, len(rows), self)

    def adding(self, columns: Mapping[str, Column]) -> Sample:
        return Sample({**self.data, **columns}, self.size, self)


def named_fits(fits: Any, function: str) -> dict[Any, Any]:
    """One fit, a list of them or a dict, as a dict by name."""
    if hasattr(fits, "call"):
        fits = [fits]
    if isinstance(fits, list | tuple) and all(hasattr(fit, "call") for fit in fits):
        names = [str(fit.call) for fit in fits]
        if len(set(names)) < len(names):
            names = [f"{place + 1}: {name}" for place, name in enumerate(names)]
        fits = dict(zip(names, fits, strict=True))
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(hasattr(f, "call") for f in fits.values())
    ):
        raise OgiveError(
            f"{function}() takes a fit, or a dict of fits by name, as its first argument."
        )
    return dict(fits)


def check_responses(fits: Iterable[Any]) -> None:
    """Warn if the fits predict different things."""
    labels = {fit.design.response_label for fit in fits if isinstance(fit, Fit)}
    if len(labels) > 1:
        warn(
            f"The fits have different responses ({listing(sorted(labels))}), so their scores do "
            "not compare."
        )


def single_fit(fit: Any, function: str) -> Fit:
    """The fit, unless it is something else, such as fits by group."""
    if not isinstance(fit, Fit):
        raise OgiveError(
            f"{function}() takes a fit, such as og.lm() gives, not {type(fit).__name__}. "
            "From fits by group, choose one with [key]."
        )
    return fit


def refittable(fit: Any, function: str) -> Fit:
    """The fit, if it can be made again from other rows."""
    if single_fit(fit, function).call.model == "conformalize":
        raise OgiveError(f"{function}() fits again, and a calibration cannot. Give its .fit.")
    return fit


def seed_sequence(seed: Any) -> np.random.SeedSequence:
    """The root of all random numbers in a run; None gives different ones each time."""
    return np.random.SeedSequence(None if seed is None else check_count("seed", seed, 0, 2**64))


def needed_columns(fit: Fit, source: Source) -> list[str]:
    """The columns of `source` that a fit's formulas and options mention."""
    names: list[str] = []
    for design in fit.designs:
        names += [name for node in variables_of(design.terms) for name in node.names()]
    for option in ("weights", "subset", "cluster"):
        names += _mentioned(fit.call.options.get(option), source)
    return [name for name in dict.fromkeys(names) if name in source]


def _mentioned(option: Any, source: Source) -> Iterable[str]:
    if not isinstance(option, str):
        return option or ()
    return [option] if option in source else parse_expression(option).names()


def training_sample(fit: Fit, purpose: str) -> Sample:
    """All the rows that a fit was given, in memory."""
    source = fit.training.source
    source.check_unchanged()
    names = needed_columns(fit, source)
    loaded = source.loaded(names, purpose)
    sample = Sample({name: loaded.column(name) for name in names}, loaded.size, source)
    sample.units = {name: source.time_unit(name) for name in names}
    return sample


def used_rows(data: ModelData, sample: Source) -> Mask:
    """Which rows of a sample count in a model: complete, in its subset and of some weight."""
    used = np.zeros(sample.size, bool)
    for positions in replace(data, source=sample).frames.results(lambda frame: frame.counted()):
        used[positions] = True
    return used


def group_codes(fit: Fit, argument: str, labels: Any) -> Integers | None:
    """A column's or an array's groups, numbered from 0 without gaps; -1 where one is missing."""
    if labels is None:
        return None
    source, name = fit.training.source, labels
    if not isinstance(labels, str):
        source, name = source.attach(f"({argument})", labels), f"({argument})"
    column = source.loaded([name], f"{argument}=").column(name)
    missing, codes = is_missing(column), np.full(len(column), -1)
    values = column.codes if isinstance(column, Factor) else told_apart(column)
    codes[~missing] = renumbered(values[~missing])
    return codes


def renumbered(values: Any) -> Integers:
    """The place of each value among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def refit(fit: Fit, sample: Source, formula: str | None = None) -> Fit:
    """The same model on a sample whose rows have already been chosen."""
    changes = {} if fit.call.options.get("subset") is None else {"subset": None}
    return (
        fit.update(data=sample, **changes)
        if formula is None
        else fit.call.run(sample, formula, **changes)
    )
