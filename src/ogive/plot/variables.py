"""Whole columns, as a figure places them on an axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import dates

from ogive.data.columns import Column, Factor, Floats, Integers, is_missing, sort_levels
from ogive.data.frames import SECONDS
from ogive.data.labels import number_label
from ogive.data.sources import Source, as_source
from ogive.errors import OgiveError, missing_column
from ogive.formula import times
from ogive.formula.design import Design
from ogive.formula.parser import parse_expression, parse_formula
from ogive.formula.scope import Scope
from ogive.formula.syntax import Node
from ogive.formula.values import as_factor
from ogive.numerics.distinct import Codebook, block_distinct
from ogive.plot import canvas

MOST_GROUPS = 2000


@dataclass(frozen=True, eq=False)
class Variable:
    """A named column. `unit` is "day" for dates and "second" for times since 1970."""

    name: str
    column: Column
    unit: str | None = None

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, rows: Any) -> Variable:
        return replace(self, column=self.column[rows])

    @property
    def levels(self) -> tuple[str, ...]:
        return self.column.levels if isinstance(self.column, Factor) else ()

    @property
    def codes(self) -> Integers:
        assert isinstance(self.column, Factor)
        return self.column.codes

    @property
    def numbers(self) -> Floats:
        """The values, for a figure that has no use for levels."""
        if isinstance(self.column, Factor):
            raise OgiveError(
                f"'{self.name}' holds levels such as '{self.levels[0]}', and this figure needs "
                "numbers. Choose another column."
            )
        return self.column

    @property
    def positions(self) -> Floats:
        """Where each row lies on an axis."""
        if isinstance(self.column, Factor):
            return self.column.codes.astype(float)
        return self.placed(self.column)

    def placed(self, numbers: Any) -> Floats:
        """Numbers in the units of this column as places on its axis."""
        if self.unit is None:
            return numbers
        return numbers * (SECONDS[self.unit] / 86_400) + dates.date2num(np.datetime64("1970"))

    def text(self, row: int) -> str:
        """One value, in few characters."""
        if isinstance(self.column, Factor):
            return self.levels[self.codes[row]] if self.codes[row] >= 0 else ""
        value = float(self.column[row])
        if self.unit is None or not np.isfinite(value):
            return number_label(value, 6)
        moment = np.datetime64(round(value) * SECONDS[self.unit], "s")
        return str(moment).removesuffix("T00:00:00").replace("T", " ")

    def grouped(self) -> Variable:
        """Each value that occurs as a level."""
        if isinstance(self.column, Factor):
            return Variable(self.name, self.column.recode(tuple(self.column.used_levels())))
        known = block_distinct(self.column)
        if len(known) > MOST_GROUPS:
            raise OgiveError(
                f"'{self.name}' has {len(known):,} different values; the limit for groups is "
                f"{MOST_GROUPS:,}. Round it, or cut it into ranges."
            )
        values = replace(self, column=known)
        names = tuple(map(values.text, range(len(known)))) if self.unit else as_factor(known).levels
        return Variable(self.name, Factor(Codebook(known).codes(self.column), names, "factor"))

    def like(self, other: Variable) -> Variable:
        """These values coded as the levels of `other`, if it has any, so as to share its axis."""
        if not other.levels:
            return self
        factor = as_factor(self.grouped().column).recode(other.levels)
        if factor.codes.min() < 0:
            raise OgiveError(f"'{self.name}' has a value here that is not among those drawn.")
        return Variable(self.name, factor)

    def members(self) -> list[Integers]:
        """The rows of each level."""
        ends = np.cumsum(np.bincount(self.codes, minlength=len(self.levels)))
        return np.split(np.argsort(self.codes, kind="stable"), ends[:-1])

    def mark_axis(self, axis: Any) -> None:
        """Label an axis, and give it the ticks that levels or dates need."""
        canvas.label(axis.axes, **{axis.axis_name: self.name})
        if self.levels:
            canvas.name_ticks(axis, self.levels)
            axis.axes.set(**{f"{axis.axis_name}lim": (-0.5, len(self.levels) - 0.5)})
        elif self.unit is not None:
            axis.axis_date()
            axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def joined(pieces: Sequence[Column]) -> Column:
    """The blocks of a column as one. Text may have other levels in each."""
    factors = [piece for piece in pieces if isinstance(piece, Factor)]
    if not factors:
        return np.concatenate(pieces)  # type: ignore[arg-type]
    kind, orders = factors[0].kind, dict.fromkeys(factor.levels for factor in factors)
    levels = tuple(dict.fromkeys(level for order in orders for level in order))
    if kind == "text" and len(levels) <= MOST_GROUPS:
        levels = sort_levels(levels)
    codes = [as_factor(piece).recode(levels).codes for piece in pieces]
    return Factor(np.concatenate(codes), levels, kind)


def from_source(source: Source, name: str, design: Design | None = None) -> Variable:
    """One column. For a `design`, dates come in the unit that it learned."""
    blocks, unit = source.blocks([name]), None if design is None else fitted_unit(design, name)
    if unit is not None:
        blocks = blocks.map(times.converter({name: unit}, source))
    pieces = blocks.results(lambda block: block.columns[name])
    return Variable(name, joined(list(pieces)), unit or source.time_unit(name))


def fitted_unit(design: Design, name: str) -> str | None:
    return design.scope.learned.get(times.UNITS, {}).get(name)


def read(data: Any, **given: Any) -> list[Any]:
    """A Variable for each argument, which names a column of `data` or holds the values itself.

    Text may also be an expression such as "log(x)". Optional arguments that are None stay None.
    Rows with a missing or infinite value are left out.
    """
    if isinstance(data, str) and hasattr(next(iter(given.values())), "columns"):
        raise OgiveError("The table comes after the names of its columns. Pass it as data=.")
    source = None if data is None else as_source(data)
    found = {
        key: _variable(key, value, source)
        for key, value in given.items()
        if value is not None or key not in ("by", "labels")
    }
    first, *others = found.values()
    for other in others:
        if len(other) != len(first):
            raise OgiveError(
                f"'{other.name}' has {len(other):,} values, but '{first.name}' has "
                f"{len(first):,}. Give columns of equal length."
            )
    # A point without a label is still a point.
    usable = np.logical_and.reduce([_usable(v) for key, v in found.items() if key != "labels"])
    if not usable.any():
        raise OgiveError(
            f"There is nothing to draw: no complete row has a value of '{first.name}'."
        )
    kept = found if usable.all() else {key: value[usable] for key, value in found.items()}
    kept = {key: v.grouped() if key == "by" or v.levels else v for key, v in kept.items()}
    return [kept.get(key) for key in given]


def _usable(variable: Variable) -> Any:
    column = variable.column
    return ~is_missing(column) if isinstance(column, Factor) else np.isfinite(column)


def _variable(argument: str, value: Any, source: Source | None) -> Variable:
    if value is None:
        raise OgiveError(f"{argument}= is missing. Give values, or the name of a column.")
    if not isinstance(value, str):
        name = str(getattr(value, "name", None) or argument)
        return from_source(as_source({name: value}), name)
    if source is None:
        raise OgiveError(f"{argument}='{value}' names a column. Pass the table as data= too.")
    return from_source(source, value) if value in source else _computed(source, value)


def _computed(source: Source, text: str) -> Variable:
    try:
        node, scope = parse_expression(text), Scope()
    except OgiveError:
        raise missing_column(text, source.names) from None
    scope.learn(node, source, {})
    compute: Any = scope.compile(node)
    pieces = [*source.blocks(scope.columns(node)).results(lambda block: compute(block.columns))]
    if not isinstance(pieces[0], Factor | np.ndarray):
        raise OgiveError(f"'{text}' does not give one value a row. Name a column.")
    return Variable(text, joined(pieces))


def sides(text: Any, data: Any) -> tuple[str, str] | None:
    """The left and right of a formula such as "y ~ x", if that is what was given as a column."""
    if not isinstance(text, str) or "~" not in text or data is None or text in as_source(data):
        return None
    formula = parse_formula(text)
    if formula.response is None or formula.terms.kind == "chain":
        raise OgiveError(f"'{text}' must have one variable on each side, as in 'y ~ x'.")
    return plain_name(formula.response), plain_name(formula.terms)


def plain_name(node: Node) -> str:
    """An expression as a label: a column's name goes without backticks."""
    return node.value if node.kind == "name" else node.text


def numeric_names(source: Source) -> list[str]:
    """The columns that hold numbers, as opposed to text, dates or things that no model can use."""

    def is_numeric(name: str) -> bool:
        try:
            column = source.blocks([name]).first(lambda block: block.columns[name])
        except OgiveError:
            return False
        return not isinstance(column, Factor) and source.time_unit(name) is None

    return list(filter(is_numeric, source.names))
