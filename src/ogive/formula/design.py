"""A Design: a formula after it has met data. Fitting and predicting encode rows through it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.formula.encoder import Coding, Encoder
from ogive.formula.frame import CLUSTERS, WEIGHTS, Frame
from ogive.formula.scope import Scope
from ogive.formula.syntax import Node
from ogive.formula.terms import Terms, expand
from ogive.numerics.matrix import Rows


@dataclass(frozen=True, eq=False)
class Design:
    """All that is needed to turn rows into columns again, as plain values."""

    formula: str
    dot: tuple[str, ...]  # the columns that `.` stands for
    scope: Scope
    codings: dict[str, Coding]  # by the label of each predictor
    response: Coding | None  # a factor response is given to solvers as its codes

    def __getstate__(self) -> dict[str, Any]:
        return {key: self.__dict__[key] for key in self.__dataclass_fields__}

    @cached_property
    def terms(self) -> Terms:
        return expand(self.formula, self.dot)

    @cached_property
    def encoder(self) -> Encoder:
        return _encoder(self.terms, tuple(self.codings.items()))

    @property
    def names(self) -> list[str]:
        """R's name for each column."""
        return self.encoder.names

    @property
    def response_label(self) -> str:
        return "" if self.terms.response is None else self.terms.response.text

    @property
    def predictors(self) -> list[str]:
        """The columns of the data that a prediction needs."""
        return self._columns(variables_of(self.terms, response=False))

    @property
    def response_columns(self) -> list[str]:
        """The columns of the data that the response is made of."""
        return self._columns([] if self.terms.response is None else [self.terms.response])

    def _columns(self, nodes: list[Node]) -> list[str]:
        return list(dict.fromkeys(name for node in nodes for name in self.scope.columns(node)))

    def term_columns(self) -> dict[str, list[int]]:
        """The places of the columns of each term, by its label."""
        labels = self.terms.labels
        columns: dict[str, list[int]] = {label: [] for label in labels}
        for place, term in enumerate(self.encoder.assign):
            if term >= 0:
                columns[labels[term]].append(place)
        return columns

    def rows(self, frame: Frame, response: bool = True) -> Rows:
        """Encode a block. Without a response, `y` is NaN."""
        values: dict[str, Any] = frame.values
        offset = None
        for node in self.terms.offsets:
            offset = values[node.text] if offset is None else offset + values[node.text]
        y, trials = self._response(frame) if response else (np.full(frame.size, np.nan), None)
        clusters = tuple(values[label] for label in CLUSTERS if label in values)
        x = self.encoder(values, frame.size)
        return Rows(x, y, values.get(WEIGHTS), offset, frame.place, clusters, trials)

    def _response(self, frame: Frame) -> tuple[Floats, Floats | None]:
        if self.response is None:
            return np.full(frame.size, np.nan), None
        label = self.response_label
        y = self.response.conform(frame.values[label], label).astype(float, copy=False)
        return (y, None) if y.ndim == 1 else (y[0], y.sum(axis=0))


@lru_cache(maxsize=8)
def _encoder(terms: Terms, codings: tuple[tuple[str, Coding], ...]) -> Encoder:
    """Loops over groups, folds or simulations fit the same design again and again."""
    return Encoder(terms, dict(codings))


def variables_of(terms: Terms, response: bool = True) -> list[Node]:
    """Every expression that a formula needs evaluated."""
    first = [terms.response] if response and terms.response is not None else []
    return [*first, *terms.variables.values(), *terms.offsets]
