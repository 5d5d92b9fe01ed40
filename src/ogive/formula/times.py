"""Dates in formulas. A column of them is numbers, so its unit must be looked up in the source."""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence

from ogive.data.columns import Block, Column, Factor
from ogive.data.frames import SECONDS, time_as_number
from ogive.data.sources import Source
from ogive.errors import OgiveError
from ogive.formula.syntax import Node

_EPOCH = dt.datetime(1970, 1, 1)
UNITS = "(units)"  # among what a scope has learned: the unit of each column of dates or datetimes


def unit_among(nodes: Sequence[Node], source: Source) -> str | None:
    """The unit of the first of these that names a column of dates or datetimes."""
    names = (node.value for node in nodes if node.kind == "name" and node.value in source)
    return next(filter(None, map(source.time_unit, names)), None)


def check_one_unit(chain: Node, source: Source) -> None:
    """Refuse to add or compare days and seconds."""
    units = {unit_among([node], source) for node in chain.arguments}
    if units >= {"day", "second"} and chain.value[0] not in "*/":
        raise OgiveError(
            f"In {chain.text}: one column has dates, counted in days, and one has datetimes, "
            "counted in seconds. Convert them to the same type."
        )


def converter(units: Mapping[str, str], source: Source) -> Callable[[Block], Block]:
    """Puts dates, datetimes or their text in the units that a fit's columns had."""
    given = {name: source.time_unit(name) or unit for name, unit in units.items()}

    def convert(name: str, column: Column) -> Column:
        if isinstance(column, Factor):
            known = {text: moment(text, units[name]) for text in column.used_levels()}
            return column.per_row([known.get(text, math.nan) for text in column.levels], math.nan)
        is_same = given[name] == units[name]
        return column if is_same else column * SECONDS[given[name]] / SECONDS[units[name]]

    def apply(block: Block) -> Block:
        converted = {name: convert(name, block.columns[name]) for name in units}
        return Block(block.columns | converted, block.start, block.size)

    return apply


def date_text(node: Node) -> str | None:
    """The text in "2020-01-31" or as.Date("2020-01-31"), which may stand for a date."""
    if (node.is_call_to("as.Date") or node.is_call_to("as.POSIXct")) and len(node.arguments) == 1:
        node = node.arguments[0]
    return node.value if node.kind == "constant" and isinstance(node.value, str) else None


def moment(text: str, unit: str) -> float:
    """A written date or time as a number in a column's unit."""
    try:
        return time_as_number(dt.datetime.fromisoformat(text)) / SECONDS[unit]
    except ValueError:
        raise OgiveError(
            f"'{text}' is not a date. Write one as '2020-01-31' or '2020-01-31 14:30'."
        ) from None


def time_labels(values: Sequence[float], unit: str) -> list[str]:
    """Levels as R writes them: without the time of day if it is midnight in all."""
    times = [_EPOCH + dt.timedelta(seconds=value * SECONDS[unit]) for value in values]
    are_days = all(time.time() == dt.time() for time in times)
    return [str(time.date() if are_days else time) for time in times]
