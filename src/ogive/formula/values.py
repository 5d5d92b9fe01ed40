"""What an expression can evaluate to, and conversions between those kinds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.data.columns import Column, Factor, Floats, Mask, logical
from ogive.data.labels import level_label, parse_number
from ogive.errors import OgiveError, listing
from ogive.numerics.distinct import Codebook, block_distinct


class Misuse(OgiveError):
    """A function was given something it cannot take. The evaluator adds which call it was."""


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """Several numbers a row, as `poly` gives: `values` is columns x rows."""

    values: Floats
    names: tuple[str, ...]

    def __getitem__(self, rows: Any) -> Columns:
        return Columns(self.values[:, rows], self.names)


type PerRow = Column | Columns
# A tuple is a constant vector, such as c(1, 2): unlike an array, it has nothing to do with rows.
type Constant = float | str | bool | tuple[Any, ...] | None
type Value = PerRow | Constant

# A NaN that arithmetic made, as in log(-1). Its bits tell it from a missing value, so that the
# row is an error if it is used, and not quietly left out.
_UNDEFINED_BITS = np.uint64(0x7FF8_0000_0000_0BAD)
UNDEFINED = _UNDEFINED_BITS.view(np.float64)


def is_undefined(values: Floats) -> Mask:
    return np.asarray(values).view(np.uint64) == _UNDEFINED_BITS


def is_absent(values: Floats) -> Mask:
    """Which values were missing in the data."""
    return np.isnan(values) & ~is_undefined(values)


def mark_undefined(result: Floats, *inputs: Floats) -> Floats:
    """`result` with each NaN marked as undefined, unless one of its inputs was missing."""
    if not result.size or not np.isnan(result.min()):
        return result
    marked = np.where(np.isnan(result), UNDEFINED, result)
    for values in inputs:
        marked = np.where(is_absent(values) & np.isnan(marked), np.nan, marked)
    return marked


def is_per_row(value: Value) -> bool:
    return isinstance(value, np.ndarray | Factor | Columns)


def is_text(value: Value) -> bool:
    if isinstance(value, tuple):
        return any(isinstance(item, str) for item in value)
    return isinstance(value, str) or (isinstance(value, Factor) and value.kind != "logical")


def numbers(value: Value) -> Floats:
    """A value as numbers; TRUE and FALSE are 1 and 0."""
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, Columns):
        raise Misuse("it needs one number a row, not several columns.")
    if isinstance(value, Factor):
        if value.kind != "logical" and (used := value.used_levels()):
            odd = [level for level in used if parse_number(level) is None]
            raise Misuse(
                f"it needs numbers, but got text such as {listing((odd or used)[:3])}. "
                "as.numeric() converts text that spells numbers."
            )
        return np.where(value.codes < 0, np.nan, value.codes)
    if value is None or is_text(value):
        raise Misuse(f"it needs numbers, but got {value!r}.")
    return np.array(value, np.float64)


def defined(values: Floats) -> Floats:
    """Numbers that are about to become levels or truth values, where no NaN can be marked."""
    if is_undefined(values).any():
        raise Misuse("its argument is not a number in some rows (the log of a negative, or 0/0).")
    return values


def like_inputs(result: Any, *inputs: Value) -> Value:
    """An array of results as rows if any input had rows, and otherwise as a constant."""
    if any(map(is_per_row, inputs)):
        return result
    return tuple(result.tolist()) if result.ndim else result.item()


def truth(result: Mask, missing: Mask, *inputs: Value) -> Value:
    """True/false results in the form that suits their inputs."""
    if any(map(is_per_row, inputs)):
        return logical(result, missing)
    return like_inputs(np.where(missing, np.nan, result) if missing.any() else result, *inputs)


def check_lengths(*values: Value) -> None:
    """Refuse to recycle a constant vector, which R would do with at most a warning."""
    lengths = {len(value) for value in values if isinstance(value, tuple)}
    if len(lengths) > 1 or (lengths and any(map(is_per_row, values))):
        raise Misuse("a vector of constants cannot be paired with the rows. Did you mean %in%?")


def elementwise(function: Callable[..., Any]) -> Callable[..., Value]:
    """A NumPy function as a formula function."""

    def apply(*values: Value) -> Value:
        check_lengths(*values)
        inputs = [numbers(value) for value in values]
        with np.errstate(all="ignore"):
            return like_inputs(mark_undefined(np.asarray(function(*inputs)), *inputs), *values)

    return apply


def as_factor(value: Value) -> Factor:
    """A value as codes and labels; a single constant has one code for all rows."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, str | bool):
        return Factor(np.array(0), (level_label(value),), "text")
    values = defined(numbers(value))
    known = block_distinct(values.ravel())
    return Factor(Codebook(known).codes(values), tuple(map(level_label, known.tolist())), "text")


def vector(value: Value) -> tuple[Any, ...]:
    """An argument that must be one or more constants."""
    if isinstance(value, tuple):
        return value
    if not isinstance(value, str | float | bool):
        raise Misuse("it needs constants, such as c(1, 2), where it got a column.")
    return (value,)


def whole_number(value: Value, argument: str, least: int, most: int) -> int:
    """An argument that must be a whole number in a range."""
    if not isinstance(value, float | int) or value % 1 or not least <= value <= most:
        raise Misuse(f"{argument} must be a whole number from {least} to the limit of {most:,}.")
    return int(value)


def flag(value: Value, argument: str) -> bool:
    """An argument that must be TRUE or FALSE."""
    if not isinstance(value, bool | float) or value not in (0, 1):
        raise Misuse(f"{argument} must be TRUE or FALSE.")
    return bool(value)
