"""The keys of groups: to look one up, to name one in a message, and to put them in a table."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any

from ogive.data.columns import Integers
from ogive.data.labels import level_label
from ogive.data.sources import take_values
from ogive.data.tables import Library, Table, make_table

_PLAIN = (str, Number, dt.date, dt.time, dt.timedelta)


@dataclass(frozen=True, eq=False)
class Keys:
    """For each key column, its value in each group, in the type that the data gave it."""

    columns: dict[str, Any]
    library: Library

    def as_lists(self) -> Keys:
        """The same keys as plain Python values. Others, such as pandas' intervals, become text."""
        plain = [[v if isinstance(v, _PLAIN) else str(v) for v in key] for key in self]
        columns = map(list, zip(*plain, strict=True))
        return Keys(dict(zip(self.columns, columns, strict=True)), self.library)

    @cached_property
    def _tuples(self) -> list[tuple[Any, ...]]:
        table = make_table(self.columns, self.library)
        return list(zip(*(table[name].to_list() for name in self.columns), strict=True))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self._tuples)

    def __getitem__(self, group: int) -> tuple[Any, ...]:
        return self._tuples[group]

    @cached_property
    def _groups(self) -> dict[tuple[str, ...], int]:
        return {tuple(map(_label, key)): group for group, key in enumerate(self)}

    def find(self, key: Sequence[Any]) -> int | None:
        """The group with this key, whichever types spell it."""
        return self._groups.get(tuple(map(_label, key)))

    def name(self, group: int) -> str:
        """A group as a message names it."""
        return self.name_of(self[group])

    def name_of(self, key: Sequence[Any]) -> str:
        return ", ".join(f"{n} = {_label(v)}" for n, v in zip(self.columns, key, strict=True))

    def table(self, groups: Integers, columns: Mapping[str, Any]) -> Table:
        """A table with the key of each of `groups` before the columns."""
        keys = {
            f"by_{name}" if name in columns else name: take_values(values, groups)
            for name, values in self.columns.items()
        }
        return make_table(keys | dict(columns), self.library)


def _label(value: Any) -> str:
    if isinstance(value, dt.datetime):
        value = value.astimezone(dt.UTC).replace(tzinfo=None) if value.tzinfo else value
        value = value.date() if value.time() == dt.time() else value
    label = level_label(value)
    return repr(float(value)) if isinstance(value, float) and float(label) != value else label
