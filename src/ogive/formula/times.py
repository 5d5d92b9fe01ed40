"""Dates in formulas. A column of them is numbers, so its unit must be looked up in the source."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence

from ogive.data.frames import time_as_number
from ogive.data.sources import Source
from ogive.errors import OgiveError
from ogive.formula.syntax import Node

_EPOCH = dt.datetime(1970, 1, 1)
_SECONDS = {"day": 86400, "second": 1}


def unit_among(nodes: Sequence[Node], source: Source) -> str | None:
    """The unit of the first of these that names a column of dates or datetimes."""
    names = (node.value for node in nodes if node.kind == "name" and node.value in source)
    return next(filter(None, map(source.time_unit, names)), None)


def date_text(node: Node) -> str | None:
    """The text in "2020-01-31" or as.Date("2020-01-31"), which may stand for a date."""
    if (node.is_call_to("as.Date") or node.is_call_to("as.POSIXct")) and len(node.arguments) == 1:
        node = node.arguments[0]
    return node.value if node.kind == "constant" and isinstance(node.value, str) else None


def moment(text: str, unit: str) -> float:
    """A written date or time as a number in a column's unit."""
    try:
        return time_as_number(dt.datetime.fromisoformat(text)) / _SECONDS[unit]
    except ValueError:
        raise OgiveError(
            f"'{text}' is not a date. Write one as '2020-01-31' or '2020-01-31 14:30'."
        ) from None


def time_labels(values: Sequence[float], unit: str) -> list[str]:
    """Levels as R writes them: without the time of day if it is midnight in all."""
    times = [_EPOCH + dt.timedelta(seconds=value * _SECONDS[unit]) for value in values]
    are_days = all(time.time() == dt.time() for time in times)
    return [str(time.date() if are_days else time) for time in times]
