"""From the values of variables to the columns of the model matrix, in R's order and names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Factor, Floats, Integers
from ogive.data.labels import parse_number
from ogive.errors import OgiveError, did_you_mean
from ogive.formula.contrasts import Contrast, indicators, make_contrast
from ogive.formula.terms import Term, Terms
from ogive.formula.values import Columns, PerRow, as_factor, is_text, numbers
from ogive.numerics.matrix import Cells, Matrix

MOST_COLUMNS = 10_000
# Up to this many columns, multiplying a factor out is faster than counting its codes.
_MOST_DENSE_LEVELS = 4


@dataclass(frozen=True)
class Coding:
    """How a variable enters the model: as a factor with `levels`, or as numeric `columns`."""

    columns: tuple[str, ...] = ("",)
    levels: tuple[str, ...] = ()
    contrast: str = "treatment"
    base: int = 0
    coarse: bool = False  # stored as float32

    def conform(self, value: PerRow, label: str) -> Floats | Integers:
        """Codes of the learned levels, or numbers (columns x rows if there are several)."""
        if self.levels:
            return self._codes(value, label)
        if isinstance(value, np.ndarray):
            return value
        if isinstance(value, Columns):
            return value.values
        if is_text(value) and len(value):
            odd = min(value.used_levels(), key=lambda level: parse_number(level) is not None)
            raise OgiveError(
                f"Column '{label}' held numbers in the fit, but here it has text such as "
                f"'{odd}'. Convert it to numbers."
            )
        return numbers(value)

    def _codes(self, value: PerRow, label: str) -> Integers:
        factor = as_factor(value)
        if self.levels == ("FALSE", "TRUE") and set(factor.levels) <= {"0", "1"}:
            factor = Factor(factor.recode(("0", "1")).codes, self.levels, "logical")
        codes = factor.recode(self.levels).codes
        if codes is not factor.codes and codes.min(initial=0) < 0:
            level = factor.levels[factor.codes[np.argmin(codes)]]
            raise OgiveError(
                f"Column '{label}' has the level '{level}', which the fit has not seen. "
                + did_you_mean(level, self.levels)
            )
        return codes


class _Part(NamedTuple):
    """One variable in one term."""

    label: str
    suffixes: tuple[str, ...]
    contrast: Contrast | None = None

    def columns(self, values: Mapping[str, Any]) -> Floats:
        if self.contrast is None:
            return np.atleast_2d(values[self.label])
        return self.contrast.as_matrix().T.take(values[self.label], axis=1)


def _multiply(first: Floats, second: Floats) -> Floats:
    """Every product of a column of each, with the first changing fastest."""
    return (second[:, None] * first).reshape(len(first) * len(second), first.shape[1])


class _Counted:
    """A term whose factors stay as codes: one `Cells` for each of its numeric columns."""

    def __init__(self, parts: Sequence[_Part]) -> None:
        self.numeric = [part for part in parts if part.contrast is None]
        self.factors = [(part.label, part.contrast) for part in parts if part.contrast is not None]
        self.size = math.prod(contrast.size for _, contrast in self.factors)
        self.contrast: Floats | None = None
        if any(contrast.picks is None for _, contrast in self.factors):
            matrices: list[Any] = [c.as_matrix() for _, c in reversed(self.factors)]
            self.contrast = reduce(np.kron, matrices)
        each = self.size if self.contrast is None else self.contrast.shape[1]
        self.width = each * math.prod(len(part.suffixes) for part in self.numeric)
        self.places = self._places(parts, each)

    def _places(self, parts: Sequence[_Part], each: int) -> Integers:
        """Where each of the term's model columns is among its stored ones."""
        places, factor_stride, numeric_stride = np.zeros(1, np.intp), 1, each
        for part in parts:
            count = len(part.suffixes)
            if part.contrast is None:
                steps, numeric_stride = np.arange(count) * numeric_stride, numeric_stride * count
            elif self.contrast is None and part.contrast.picks is not None:
                steps = part.contrast.picks * factor_stride
                factor_stride *= part.contrast.size
            else:
                steps, factor_stride = np.arange(count) * factor_stride, factor_stride * count
            places = np.add.outer(steps, places).ravel()
        return places

    def cells(self, values: Mapping[str, Floats | Integers]) -> list[Cells]:
        codes: Integers = values[self.factors[-1][0]].astype(np.intp)
        for label, contrast in reversed(self.factors[:-1]):
            codes = codes * contrast.size + values[label]  # type: ignore[assignment]
        if not self.numeric:
            return [Cells(codes, self.size, None, self.contrast)]
        columns = reduce(_multiply, [part.columns(values) for part in self.numeric])
        return [Cells(codes, self.size, column, self.contrast) for column in columns]


class Encoder:
    """Makes the Matrix of a block. `names` and `assign` give each column's name and term."""

    def __init__(self, terms: Terms, codings: Mapping[str, Coding]) -> None:
        self._codings = {label: codings[label] for label in terms.variables}
        self._intercept = terms.intercept
        self.names = ["(Intercept)"] if terms.intercept else []
        self.assign = [-1] * len(self.names)
        self._dense: list[tuple[slice, list[_Part]]] = []
        self._counted: list[_Counted] = []
        self.dense_width = len(self.names)
        self._coarse: tuple[int, ...] = ()
        placed = [self._add(i, parts) for i, parts in enumerate(_term_parts(terms, codings))]
        self._order = self._stored_order(placed) if self._counted else None
        if len(set(self.names)) < len(self.names):
            self.names = _distinguished(self.names)

    def _add(self, index: int, parts: list[_Part]) -> slice | _Counted:
        if len(parts) == 1:
            names = [parts[0].label + suffix for suffix in parts[0].suffixes]
            self._coarse += (len(self.names),) if self._codings[parts[0].label].coarse else ()
        else:
            pieces = [[part.label + suffix for suffix in part.suffixes] for part in parts]
            names = [":".join(reversed(chosen)) for chosen in product(*reversed(pieces))]
        self.names += names
        self.assign += [index] * len(names)
        if _is_worth_counting([part.contrast for part in parts if part.contrast is not None]):
            self._counted.append(_Counted(parts))
            return self._counted[-1]
        span = slice(self.dense_width, self.dense_width + len(names))
        self._dense.append((span, parts))
        self.dense_width = span.stop
        return span

    def _stored_order(self, placed: list[slice | _Counted]) -> Integers:
        order, start = [np.arange(int(self._intercept))], self.dense_width
        for term in placed:
            if isinstance(term, slice):
                order.append(np.arange(term.start, term.stop))
            else:
                order.append(start + term.places)
                start += term.width
        return np.concatenate(order)

    def __call__(self, given: Mapping[str, PerRow], size: int) -> Matrix:
        values = {name: coding.conform(given[name], name) for name, coding in self._codings.items()}
        dense = np.empty((self.dense_width, size))
        if self._intercept:
            dense[0] = 1
        for span, parts in self._dense:
            if len(parts) == 1 and parts[0].contrast is None:
                dense[span] = values[parts[0].label]
            else:
                dense[span] = reduce(_multiply, [part.columns(values) for part in parts])
        cells = tuple(cells for term in self._counted for cells in term.cells(values))
        return Matrix(dense, cells, self._order, self._intercept, self._coarse)


def _is_worth_counting(contrasts: list[Contrast]) -> bool:
    if not contrasts:
        return False
    width = math.prod(len(contrast.names) for contrast in contrasts)
    return width > _MOST_DENSE_LEVELS and math.prod(c.size for c in contrasts) <= 4 * width


def _distinguished(names: list[str]) -> list[str]:
    """Column `a1` and level 1 of `a` get the same name in R, which a mapping cannot hold."""
    unique: dict[str, None] = {}
    for name in names:
        candidates = (name if repeat == 0 else f"{name}.{repeat}" for repeat in range(len(names)))
        unique[next(candidate for candidate in candidates if candidate not in unique)] = None
    return list(unique)


def _term_parts(terms: Terms, codings: Mapping[str, Coding]) -> list[list[_Part]]:
    full = _fully_coded(terms, codings)
    _check_width(terms, codings, full)

    def part(term: Term, label: str) -> _Part:
        coding = codings[label]
        if not coding.levels:
            return _Part(label, coding.columns)
        if (term, label) in full:
            contrast = indicators(coding.levels)
        else:
            contrast = make_contrast(coding.contrast, coding.levels, coding.base)
        return _Part(label, contrast.names, contrast)

    return [[part(term, label) for label in term] for term in terms.terms]


def _fully_coded(terms: Terms, codings: Mapping[str, Coding]) -> set[tuple[Term, str]]:
    """The factors that get a column for every level: those whose margin no earlier term holds.

    Without an intercept, the first factor also takes its place (Chambers and Hastie, 1992).
    """
    full: set[tuple[Term, str]] = set()
    if not any(coding.levels for coding in codings.values()):
        return full
    earlier: set[frozenset[str]] = {frozenset()}
    needs_constant = not terms.intercept
    for term in terms.terms:
        for label in (label for label in term if codings[label].levels):
            margin = frozenset(term) - {label}
            if needs_constant or not (margin in earlier or any(map(margin.issubset, earlier))):
                full.add((term, label))
            needs_constant = False
        earlier.add(frozenset(term))
    return full


def _check_width(terms: Terms, codings: Mapping[str, Coding], full: set[tuple[Term, str]]) -> None:
    def width(term: Term, label: str) -> int:
        coding = codings[label]
        return (
            len(coding.levels) - ((term, label) not in full)
            if coding.levels
            else len(coding.columns)
        )

    widths = [math.prod([width(term, label) for label in term]) for term in terms.terms]
    if sum(widths) > MOST_COLUMNS:
        raise too_wide(terms.labels[widths.index(max(widths))], max(widths))


def too_wide(label: str, width: int) -> OgiveError:
    """The error for a model with more columns than can be solved in reasonable memory."""
    return OgiveError(
        f"The model would have more than the limit of {MOST_COLUMNS:,} columns: the term "
        f"'{label}' alone needs at least {width:,}. Is it an identifier? Remove the term, or "
        "group its values."
    )
