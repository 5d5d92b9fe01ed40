"""What figures need of a fit, and the rows that it used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ogive.data.columns import Column, Floats, Integers
from ogive.data.grouping import Grouping
from ogive.data.sources import as_source
from ogive.errors import OgiveError, missing_column
from ogive.formula import syntax
from ogive.formula.design import Design, variables_of
from ogive.formula.frame import Frame
from ogive.formula.model_data import ModelData, frames_of
from ogive.formula.parser import parse_formula
from ogive.formula.prepare import no_rows_left
from ogive.inference.forecasts import distribution_of, taus_of, weights_of
from ogive.plot.canvas import check_panel_count
from ogive.plot.variables import Variable, fitted_unit, joined, plain_name

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution

# Beyond this a random share of the rows is drawn, so that memory stays bounded.
MOST_ROWS = 5_000_000


class Model(Protocol):
    """A fit, as figures see it."""

    @property
    def call(self) -> Any: ...
    @property
    def designs(self) -> tuple[Design, ...]: ...
    @property
    def data(self) -> ModelData | None: ...
    def rows_of(
        self, new: Any = None, *, response: bool = False, weights: Any = None
    ) -> ModelData: ...
    def observed(self, new: Any = None) -> Floats: ...
    def predict(
        self, new: Any = None, *, interval: str | None = None, level: float = ...
    ) -> Any: ...
    def distribution(self, new: Any = None) -> Distribution: ...


def named(fits: Any, data: Any = None) -> dict[str, tuple[Any, Any]]:
    """One fit, a list or dict of them, or fits by group: each by name, with its rows of `data`."""
    if hasattr(fits, "group_keys"):
        return _by_group(fits, data)
    if isinstance(fits, list | tuple):
        fits = dict(enumerate(fits, 1))
    found = fits if isinstance(fits, Mapping) else {None: fits}
    if not found or not all(hasattr(fit, "designs") for fit in found.values()):
        raise OgiveError("Give a fitted model, such as og.lm() returns, or a dict of them by name.")
    source = None if data is None else as_source(data)
    return {_name(key, fit): (fit, source) for key, fit in found.items()}


def _name(key: Any, fit: Model) -> str:
    if isinstance(key, str):
        return key
    formula = parse_formula(fit.designs[0].formula).text
    return formula if key is None else f"{key}: {formula}"


def only(fit: Any, figure: str) -> str:
    """The title of a figure that takes one fit."""
    if not hasattr(fit, "designs"):
        raise OgiveError(f"{figure}() takes one fitted model. Of fits by group, choose fits[key].")
    return _name(None, fit)


def _by_group(fits: Any, data: Any) -> dict[str, tuple[Any, Any]]:
    check_panel_count(len(fits))
    keys = {key: key if len(fits.by) > 1 else (key,) for key in fits}
    if data is None:
        return {fits.group_keys.name_of(full): (fits[key], None) for key, full in keys.items()}
    source = as_source(data)
    groups = Grouping(source.loaded(source.names, "A figure by group"), fits.by)
    found = {
        groups.keys.name(place): (fits[key], groups.part(place))
        for key, full in keys.items()
        if (place := groups.keys.find(full)) is not None
    }
    if not found:
        raise OgiveError("The data have no rows of any group that was fitted.")
    return found


def rows_of(fit: Model, data: Any) -> ModelData:
    """The training rows or, with their responses and weights, those of `data`."""
    if data is None and fit.data is None:
        raise OgiveError("A loaded model holds no rows to draw. Pass some as data=.")
    return fit.rows_of(data, response=True, weights=weights_of(fit, data))


def in_memory(fit: Any, data: Any) -> Distribution:
    """The distribution of each row, gathered from a cluster if it is there."""
    found = distribution_of(fit, data)
    return found.compute() if hasattr(found, "compute") else found


def centres(fit: Model, data: Any = None) -> Floats:
    """One prediction a row that lies on a drawn curve: of quantiles, the nearest to the median."""
    values = np.asarray(fit.predict(data))
    return values if values.ndim == 1 else values[:, np.abs(taus_of(fit) - 0.5).argmin()]


def predictors_of(designs: Sequence[Design]) -> list[str]:
    return list(dict.fromkeys(name for design in designs for name in design.predictors))


class UsedRows(NamedTuple):
    """Complete rows of positive weight; `total` counts them before any were dropped at random."""

    columns: Mapping[str, Variable]
    y: Variable  # numbers: 0 and 1 for two outcomes, and a proportion for successes of trials
    weights: Floats | None  # or trials
    offset: Floats
    positions: Integers
    total: int


def used_rows(data: ModelData, names: Sequence[str], most: int = MOST_ROWS) -> UsedRows:
    """The response and some columns of the data, as they were before any formula changed them."""
    source, design = data.source, data.design
    source.check_unchanged()
    for name in names:
        if not isinstance(name, str) or name not in source:
            raise missing_column(name, source.names)
    nodes = [node for each in data.designs for node in variables_of(each.terms)]
    wanted = {node.text: node for node in [*nodes, *map(syntax.name, names)]}
    wanted |= data.selection.variables()
    frames = frames_of(source, design.scope, wanted, data.selection.subset)
    total = frames.reduce(lambda frame: frame.size)

    def step(frame: Frame) -> list[Any]:
        rows = design.rows(frame)
        y, weights = rows.y, np.ones(frame.size) if rows.w is None else rows.w
        offset = np.zeros(frame.size) if rows.offset is None else rows.offset
        if rows.trials is not None:
            y, weights = y / np.maximum(rows.trials, 1e-300), (weights > 0) * rows.trials
        keep = weights > 0
        if total > most:
            keep &= np.random.default_rng(frame.place.start).random(frame.size) < most / total
        columns = [frame.values[syntax.quote(name)] for name in names]
        parts = [y, weights, offset, frame.place.positions(), *columns]
        return parts if keep.all() else [values[keep] for values in parts]

    found: list[Any] = [*map(joined, zip(*frames.results(step), strict=True))]
    y, weights, offset, positions, *columns = found
    if not len(y):
        raise no_rows_left()
    return UsedRows(
        {n: _variable(data, n, c) for n, c in zip(names, columns, strict=True)},
        _response(data, y),
        None if (weights == 1).all() else weights,
        offset,
        positions.astype(np.intp, copy=False),
        total if total > most else len(y),
    )


def _response(data: ModelData, y: Floats) -> Variable:
    node, response = data.design.terms.response, data.design.response
    assert node is not None and response is not None
    if len(response.columns) > 1:
        return Variable(f"Proportion of {response.columns[0]}", y)
    return _variable(data, plain_name(node), y)


def _variable(data: ModelData, name: str, column: Column) -> Variable:
    return Variable(name, column, fitted_unit(data.design, name) or data.source.time_unit(name))
