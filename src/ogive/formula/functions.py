"""The functions that a formula may call, and R's way of matching their arguments."""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ogive.data.columns import Factor
from ogive.data.frames import to_column
from ogive.errors import did_you_mean
from ogive.formula.factors import FACTORS, as_character
from ogive.formula.learners import SUMMARIES, Learner
from ogive.formula.operators import BINARY, ROW_WISE
from ogive.formula.polynomials import POLYNOMIALS
from ogive.formula.splines import SPLINES
from ogive.formula.values import Columns, Misuse, Value, is_per_row, mark_undefined, numbers

FUNCTIONS: dict[str, Callable[..., Value] | Learner] = {
    **ROW_WISE,
    **SUMMARIES,
    **FACTORS,
    **POLYNOMIALS,
    **SPLINES,
    "as.character": as_character,
}
CONSTANTS = {"pi": np.pi, "np.pi": np.pi, "T": True, "F": False, "True": True, "False": False}

_SAME_IN_NUMPY = (
    "log log2 log10 log1p exp expm1 sqrt abs sign sin cos tan tanh floor round mean median min max"
)
_NUMPY = {name: FUNCTIONS[name] for name in _SAME_IN_NUMPY.split()} | {
    "ceil": FUNCTIONS["ceiling"],
    "minimum": FUNCTIONS["pmin"],
    "maximum": FUNCTIONS["pmax"],
    "where": FUNCTIONS["ifelse"],
    "power": lambda x, y: BINARY["^"](x, y),
    "square": lambda x: BINARY["^"](x, 2.0),
}


def built_in(name: str) -> Callable[..., Value] | Learner | None:
    """The listed function of this name, which may start with `np.` or `splines::`."""
    prefix, _, rest = name.partition(".")
    if prefix in ("np", "numpy"):
        return _NUMPY.get(rest)
    return FUNCTIONS.get(name.rpartition("::")[2])


@lru_cache(maxsize=512)
def match_arguments(
    function: Callable[..., Any], keywords: tuple[str | None, ...]
) -> tuple[str | None, ...]:
    """The parameter that each argument goes to, or None to pass it by position.

    As in R, named arguments are matched first, also by a unique prefix, and the rest fill the gaps.
    """
    parameters = inspect.signature(function).parameters.values()
    kinds = {parameter.kind for parameter in parameters}
    named = {
        parameter.name.rstrip("_").replace("_", "."): parameter
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }
    matched = list(keywords)
    if inspect.Parameter.VAR_KEYWORD not in kinds:
        matched = [None if key is None else named[_full(key, list(named))].name for key in keywords]
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        free = (
            p.name for p in named.values() if p.kind != p.KEYWORD_ONLY and p.name not in matched
        )
        matched = [name or next(free, None) for name in matched]
        if None in matched:
            raise Misuse(f"it has too many arguments. It takes {', '.join(named)}.")
    given = [name for name in matched if name is not None]
    try:
        inspect.signature(function).bind(*[0] * matched.count(None), **dict.fromkeys(given))
    except TypeError as error:
        raise Misuse(f"{error}.") from None
    if len(set(given)) < len(given):
        raise Misuse("an argument is given twice.")
    return tuple(matched)


def _full(keyword: str, known: list[str]) -> str:
    plain = keyword.lower().replace("_", ".")
    found = [plain] if plain in known else [name for name in known if name.startswith(plain)]
    if len(found) != 1:
        gaps = "addNA() makes missing values a level." if plain == "exclude" else ""
        raise Misuse(f"it has no argument '{keyword}'. {gaps or did_you_mean(keyword, known)}")
    return found[0]


def invoke(function: Callable[..., Any], names: Sequence[str | None], values: Sequence[Any]) -> Any:
    """Call a function, passing each value by its name if it has one."""
    pairs = list(zip(names, values, strict=True))
    positional = [value for name, value in pairs if name is None]
    return function(*positional, **{name: value for name, value in pairs if name is not None})


def call_supplied(
    function: Callable[..., Any], names: Sequence[str | None], values: Sequence[Value]
) -> Value:
    """Call a function that the caller passed in, on NumPy arrays that it is free to change."""
    plain = list(map(_plain, values))
    try:
        result = invoke(function, names, plain)
    except Exception as error:
        raise Misuse(f"the function raised {type(error).__name__}: {error}") from error
    rows = [array for array, value in zip(plain, values, strict=True) if is_per_row(value)]
    if not rows:
        return as_constant(np.asarray(result).tolist())
    if np.ndim(result) not in (1, 2) or len(result) != len(rows[0]):
        raise Misuse("the function must return one value, or one row of values, for each row.")
    if np.ndim(result) == 2:
        columns = np.asarray(result, float).T
        return Columns(columns, tuple(str(place + 1) for place in range(len(columns))))
    column = to_column(result, "the result")
    inputs = [value for value in values if isinstance(value, np.ndarray)]
    is_arithmetic = isinstance(column, np.ndarray) and len(inputs) == len(rows)
    return mark_undefined(numbers(column), *inputs) if is_arithmetic else column


def _plain(value: Value) -> Any:
    if isinstance(value, Columns):
        return value.values.T.copy()
    if isinstance(value, Factor):
        return numbers(value) if value.kind == "logical" else value.per_row(value.levels, None)
    return value.copy() if isinstance(value, np.ndarray) else value


def as_constant(value: Any) -> Any:
    """A Python number, text or list as a constant of the formula language."""
    if isinstance(value, list | tuple):
        return tuple(map(as_constant, value))
    return float(value) if type(value) is int else value
