"""What figures need of a fit, and the rows that it used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.grouping import Grouping
from ogive.data.sources import as_source
from ogive.errors import OgiveError, missing_column
from ogive.formula import syntax
from ogive.formula.design import Design, variables_of
from ogive.formula.frame import Frame
from ogive.formula.model_data import ModelData, frames_of
from ogive.formula.prepare import no_rows_left
from ogive.plot.canvas import check_panel_count
from ogive.plot.variables import Variable, joined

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
    def formula(self) -> str: ...
    def rows_of(self, new: Any = None, *, response: bool = False) -> ModelData: ...
    def observed(self, new: Any = None) -> Floats: ...
    def predict(
        self, new: Any = None, *, interval: str | None = None, level: float = ...
    ) -> Any: ...
    def distribution(self, new: Any = None) -> Distribution: ...


def named(fits: Any, data: Any = None) -> dict[str, tuple[Any, Any]]:
    """One fit, a list or dict of them, or fits by group: each by name, with its rows of `data`."""
    if hasattr(fits, "by"):
        return _by_group(fits, data)
    if isinstance(fits, Mapping):
        found = {str(key): fit for key, fit in fits.items()}
    elif isinstance(fits, list | tuple):
        found = {f"{n + 1}: {getattr(fit, 'formula', '')}": fit for n, fit in enumerate(fits)}
    else:
        found = {getattr(fits, "formula", ""): fits}
    if not found or not all(hasattr(fit, "designs") for fit in found.values()):
        raise OgiveError("Give a fitted model, such as og.lm() returns, or a dict of them by name.")
    source = None if data is None else as_source(data)
    return {name: (fit, source) for name, fit in found.items()}


def _by_group(fits: Any, data: Any) -> dict[str, tuple[Any, Any]]:
    check_panel_count(len(fits))
    groups = fits.grouping
    if data is not None:
        source = as_source(data)
        groups = Grouping(source.loaded(source.names, "A figure by group"), fits.by)
    places = {key: groups.find(key if len(fits.by) > 1 else (key,)) for key in fits}
    found = {
        groups.name(place): (fits[key], None if data is None else groups.part(place))
        for key, place in places.items()
        if place is not None
    }
    if not found:
        raise OgiveError("The data have no rows of any group that was fitted.")
    return found


def taus_of(fit: Model) -> Floats:
    """The probabilities of the quantiles that a fit predicts; none for a model of the mean."""
    return np.atleast_1d(np.asarray(fit.call.options.get("tau", ()), float))


def centres(fit: Model, data: Any = None) -> Floats:
    """One prediction a row: of several quantiles, the one nearest the median."""
    values = fit.predict(data)
    return values if values.ndim == 1 else values[:, np.abs(taus_of(fit) - 0.5).argmin()]


def predictors_of(designs: Sequence[Design]) -> list[str]:
    return list(dict.fromkeys(name for design in designs for name in design.predictors))


def plain_name(node: syntax.Node) -> str:
    """An expression as a label: a column's name goes without backticks."""
    return node.value if node.kind == "name" else node.text


class UsedRows(NamedTuple):
    """Complete rows of positive weight; `total` counts them before any were dropped at random."""

    columns: Mapping[str, Variable]
    y: Variable  # numbers: 0 and 1 for two outcomes, and a proportion for successes of trials
    weights: Floats | None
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
        if rows.trials is not None:
            y, weights = y / np.maximum(rows.trials, 1e-300), weights * rows.trials
        keep = weights > 0
        if total > most:
            keep &= np.random.default_rng(frame.place.start).random(frame.size) < most / total
        columns = [frame.values[syntax.quote(name)] for name in names]
        return [values[keep] for values in (y, weights, frame.place.positions(), *columns)]

    y, weights, positions, *columns = map(joined, zip(*frames.results(step), strict=True))
    if not len(y):
        raise no_rows_left()
    assert isinstance(weights, np.ndarray) and isinstance(positions, np.ndarray)
    return UsedRows(
        {n: Variable(n, c, source.time_unit(n)) for n, c in zip(names, columns, strict=True)},
        Variable(_response_name(design), y),
        None if (weights == 1).all() else weights,
        positions.astype(np.intp, copy=False),
        total if total > most else len(y),
    )


def _response_name(design: Design) -> str:
    assert design.terms.response is not None and design.response is not None
    parts = design.response.columns
    return plain_name(design.terms.response) if len(parts) < 2 else f"Proportion of {parts[0]}"
