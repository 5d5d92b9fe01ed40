"""What the models that work from nearby rows share: all of their rows at once, as points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.errors import OgiveError, check_positive, did_you_mean, warn
from ogive.formula.design import Design, variables_of
from ogive.formula.frame import WEIGHTS, Frame
from ogive.formula.model_data import ModelData
from ogive.formula.prepare import no_rows_left
from ogive.models.base import Fit
from ogive.numerics.least_squares import Counts
from ogive.numerics.matrix import Place

MOST_PREDICTORS = 4
Period = float | Mapping[str, float] | None


class Gathered(NamedTuple):
    """The rows that a model uses, and where they were among those given."""

    x: Floats  # predictors x rows
    y: Floats
    w: Floats | None
    place: Place

    @property
    def counts(self) -> Counts:
        rows = len(self.y) if self.w is None else int(np.count_nonzero(self.w))
        return Counts(rows, self.place.missing, 0)


def gather(data: ModelData, purpose: str, design: Design | None, response: bool = True) -> Gathered:
    """Join the blocks, with the predictors of `design`. A stream too large to hold is refused."""
    data.source.check_unchanged()
    if not data.source.in_memory:
        data = replace(data, source=data.source.loaded(_columns_used(data), purpose))
    frames = list(data.frames.results(lambda frame: frame))
    size, missing = (sum(getattr(f.place, name) for f in frames) for name in ("size", "missing"))
    x = np.concatenate([_points(design, frame) for frame in frames], axis=1)
    y = np.hstack([_response(data.design, f) for f in frames]) if response else np.zeros(x.shape[1])
    weights: list[Any] = [frame.values.get(WEIGHTS) for frame in frames]
    w = None if data.selection.weights is None else np.hstack(weights)
    kept = None if len(y) == size else np.hstack([frame.place.positions() for frame in frames])
    if data.has_response and not (len(y) if w is None else w.any()):
        raise no_rows_left()
    return Gathered(x, y, w, Place(0, size, kept, missing))


def _columns_used(data: ModelData) -> list[str]:
    nodes = [node for d in data.designs for node in variables_of(d.terms, data.has_response)]
    nodes += filter(None, (data.selection.weights, data.selection.subset))
    names = dict.fromkeys(name for node in nodes for name in data.design.scope.columns(node))
    return [name for name in names if name not in data.source.attached]


def _response(design: Design, frame: Frame) -> Floats:
    assert design.response is not None
    label = design.response_label
    return np.asarray(design.response.conform(frame.values[label], label), float)


def _points(design: Design | None, frame: Frame) -> Floats:
    if design is None:
        return np.empty((0, frame.size))
    columns = [design.codings[v].conform(frame.values[v], v) for v in design.terms.variables]
    return np.atleast_2d(columns[0] if len(columns) == 1 else np.vstack(columns))


def at_rows(data: ModelData, design: Design | None, function: Callable[[Floats], Floats]) -> Floats:
    """A function of the predictors for each row given, block by block; NaN for those left out."""
    data.source.check_unchanged()
    return data.frames.joined(lambda f: f.place.scatter(function(_points(design, f))))


def count_rows(data: ModelData, design: Design, test: Callable[[Floats], Any]) -> int:
    """The number of rows whose predictors meet a test."""
    return data.frames.reduce(lambda frame: int(test(_points(design, frame)).sum()))


def predictor_labels(design: Design, model: str, advice: str) -> list[str]:
    """The name of each predictor. `advice` says what to do if they have no distances."""
    labels = []
    for label in design.terms.variables:
        if design.codings[label].levels:
            raise OgiveError(
                f"{model} needs numeric predictors, but '{label}' is a factor. {advice}"
            )
        labels += [label + suffix for suffix in design.codings[label].columns]
    if not 1 <= len(labels) <= MOST_PREDICTORS:
        raise OgiveError(
            f"{model} takes 1 to {MOST_PREDICTORS} predictors, but the formula has {len(labels)}. "
            + advice
        )
    if design.terms.offsets:
        raise OgiveError(f"{model} takes no offset. Subtract it in the response, as in I(y - z).")
    return labels


def periods(period: Period, labels: Sequence[str]) -> Floats:
    """The length of each predictor's cycle, or zero."""
    if period is None:
        return np.zeros(len(labels))
    if not isinstance(period, Mapping):
        if len(labels) > 1:
            raise OgiveError(
                f"Say which predictor is cyclic, as in period={{'{labels[0]}': {period!r}}}."
            )
        period = {labels[0]: period}
    for label, length in period.items():
        check_positive("period", length, "52 for weeks")
        if label not in labels:
            raise OgiveError(
                f"period= names '{label}', which is not a predictor. {did_you_mean(label, labels)}"
            )
    return np.array([period.get(label, 0) for label in labels], float)


def precisions(fit: Fit, data: ModelData) -> Any:
    """What divides the variance of each row's response: its weight, or 1."""
    if data.selection.weights is not None:
        return data.per_row(lambda rows: np.where(rows.w, rows.w, np.nan))  # type: ignore[arg-type]
    if fit.call.options["weights"] is not None:
        warn("The fit is weighted, and new rows are taken to have weight 1. Pass weights=.")
    return 1.0
