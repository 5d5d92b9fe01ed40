"""Model frames: the values of a model's variables in the rows that it uses."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Block, Factor, Integers, Mask
from ogive.errors import OgiveError
from ogive.formula.scope import Compiled
from ogive.formula.values import Columns, PerRow, Value, is_absent
from ogive.numerics.matrix import Place

WEIGHTS = "(weights)"
CLUSTERS = ("(cluster)", "(second cluster)")


class Frame(NamedTuple):
    """Complete, finite values by the label of their variable, and where the rows came from."""

    values: dict[str, PerRow]
    place: Place

    @property
    def size(self) -> int:
        return self.place.size if self.place.kept is None else len(self.place.kept)

    def counted(self) -> Integers:
        """The positions, in the whole data, of the rows that have some weight."""
        positions, weights = self.place.positions(), self.values.get(WEIGHTS)
        return positions[weights > 0] if isinstance(weights, np.ndarray) else positions

    def own_bytes(self) -> int:
        """The memory that it takes beyond the caller's data."""
        return sum(map(_own_bytes, self.values.values()))


def _own_bytes(value: PerRow) -> int:
    if isinstance(value, Columns):
        return value.values.nbytes
    array = value.codes if isinstance(value, Factor) else value
    # A column converted by polars is also a view, but of a buffer no larger than itself.
    is_slice = isinstance(array.base, np.ndarray) and array.base.size > array.size
    return 0 if is_slice else array.nbytes


@dataclass(frozen=True)
class Framer:
    """Makes the Frame of a block. Rows outside `subset` or with a missing value are left out."""

    variables: Mapping[str, Compiled]
    subset: Compiled | None = None

    def __call__(self, block: Block) -> Frame:
        values = {
            label: _per_row(evaluate(block.columns), label, block.size)
            for label, evaluate in self.variables.items()
        }
        flawed, place = _flawed(values, values), Place(block.start, block.size)
        if flawed or self.subset is not None:
            place = self._place(block, [values[label] for label in flawed])
        if place.kept is not None:
            values = {label: _take(value, place.kept) for label, value in values.items()}
            flawed = _flawed(values, flawed)
        for label in flawed:
            _check_finite(values[label], label, place)
        if WEIGHTS in values:
            _check_weights(values[WEIGHTS], place)
        return Frame(values, place)

    def _place(self, block: Block, flawed: list[PerRow]) -> Place:
        wanted = np.ones(block.size, bool) if self.subset is None else _wanted(self.subset, block)
        before = np.count_nonzero(wanted)
        for value in flawed:
            wanted &= ~_missing(value)
        kept: Integers = np.flatnonzero(wanted)
        if len(kept) == block.size:
            return Place(block.start, block.size)
        return Place(block.start, block.size, kept, int(before) - len(kept))


def _per_row(value: Value, label: str, size: int) -> PerRow:
    if isinstance(value, (np.ndarray, Columns)) or (isinstance(value, Factor) and value.codes.ndim):
        return value
    if not isinstance(value, float | bool):
        raise OgiveError(f"{label} does not give one value a row. Make it a column of the data.")
    return np.full(size, float(value))


def _take(value: PerRow, rows: Integers) -> PerRow:
    """Wrapping, which never happens here, costs half as much as checking the bounds."""
    return value.take(rows, mode="wrap") if isinstance(value, np.ndarray) else value[rows]


def _flawed(values: Mapping[str, PerRow], labels: Iterable[str]) -> list[str]:
    """Those of the variables that may have a missing or infinite value."""
    with np.errstate(all="ignore"):
        return [label for label in labels if not _is_clean(values[label])]


def _is_clean(value: PerRow) -> bool:
    if isinstance(value, np.ndarray):
        return math.isfinite(value.dot(value))  # BLAS reads a column faster than any NumPy test
    if isinstance(value, Factor):
        return bool(value.codes.min(initial=0) >= 0)
    return math.isfinite(value.values.sum())


def _missing(value: PerRow) -> Mask:
    if isinstance(value, Factor):
        return value.codes < 0
    if isinstance(value, Columns):
        return np.logical_or.reduce(is_absent(value.values))
    return is_absent(value)


def _wanted(subset: Compiled, block: Block) -> Mask:
    value = subset(block.columns)
    if isinstance(value, Factor) and value.kind == "logical":
        return value.codes == 1
    if isinstance(value, bool):
        return np.full(block.size, value)
    if isinstance(value, np.ndarray) and not (np.abs(value * (value - 1)) > 0).any():
        return value == 1
    raise OgiveError("subset= must be true or false for each row, as in subset='Age < 70'.")


def _check_finite(value: PerRow, label: str, place: Place) -> None:
    if isinstance(value, Factor):
        return
    values = value.values if isinstance(value, Columns) else value[None]
    if np.isfinite(values).all():
        return
    row = np.flatnonzero(~np.isfinite(values).all(axis=0))[0]
    problem = "infinite" if np.isinf(values[:, row]).any() else "not a number"
    name = "The weight" if label == WEIGHTS else label
    raise OgiveError(
        f"{name} is {problem} in {row_name(place, row)}. Correct the value, change the term, or "
        "leave such rows out with subset=."
    )


def _check_weights(weights: PerRow, place: Place) -> None:
    if not isinstance(weights, np.ndarray):
        raise OgiveError("weights= must be numbers. as.numeric() converts text or true/false.")
    if weights.min(initial=0) < 0:
        row = np.flatnonzero(weights < 0)[0]
        raise OgiveError(
            f"The weight in {row_name(place, row)} is negative ({weights[row]:g}). "
            "Weights must be zero or more."
        )


def row_name(place: Place, row: int | np.integer) -> str:
    """A kept row, named for people who count from 1 and for code that counts from 0."""
    position = int(place.positions()[row])
    return f"row {position + 1} (position {position})"
