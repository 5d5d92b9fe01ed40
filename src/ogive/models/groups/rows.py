"""The results of groups put together: per-row ones in row order, tables one under another."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.data.tables import Table

type Columns = Mapping[str, Any]
# Columns, and for each of their rows its position in the data or its group.
type Piece = tuple[Integers, Columns]


def columns_of(table: Table, names: Iterable[str] | None = None) -> Columns:
    """Some or all columns of a table, as arrays."""
    return {name: table[name].to_numpy() for name in (table.columns if names is None else names)}


def height(columns: Columns) -> int:
    """The number of rows."""
    return len(next(iter(columns.values())))


def _names(pieces: Sequence[Piece]) -> Iterable[str]:
    return dict.fromkeys(name for _, columns in pieces for name in columns)


def in_row_order(pieces: Sequence[Piece], size: int) -> dict[str, Floats]:
    """Whole columns, with NaN in the rows that no piece has."""
    whole: dict[str, Floats] = {}
    for rows, columns in pieces:
        for name, values in columns.items():
            if name not in whole:
                whole[name] = np.full((size, *values.shape[1:]), np.nan)
            whole[name][rows] = values
    return whole


def one_tau_after_another(pieces: Sequence[Piece], size: int, taus: Sequence[float]) -> Columns:
    """The same for tables that hold all of their rows once for each tau."""
    wide = [
        (rows, {name: values.reshape(len(taus), -1).T for name, values in columns.items()})
        for rows, columns in pieces
    ]
    long = {name: values.T.ravel() for name, values in in_row_order(wide, size).items()}
    return long | {"tau": np.repeat(taus, size)}


def without_groups(groups: Integers, table: Columns, is_left_out: Mask) -> Piece:
    """A table that has equally many rows for each of `groups`, less the rows of some."""
    each = height(table) // len(groups)
    if not is_left_out.any():
        return groups.repeat(each), table
    kept = ~is_left_out.repeat(each)
    return groups.repeat(each)[kept], {name: np.asarray(v)[kept] for name, v in table.items()}


def in_group_order(pieces: Sequence[Piece]) -> Piece:
    """Several tables as one, sorted by group."""
    if len(pieces) == 1:
        return pieces[0]
    groups = np.concatenate([groups for groups, _ in pieces])
    order = np.argsort(groups, kind="stable")
    columns = {
        name: np.concatenate([table.get(name, np.full(len(at), np.nan)) for at, table in pieces])
        for name in _names(pieces)
    }
    return groups[order], {name: values[order] for name, values in columns.items()}
