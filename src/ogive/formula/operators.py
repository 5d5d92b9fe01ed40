"""R's operators, and the functions that treat each row on its own."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from ogive.data.columns import Factor, Floats, collation_key, logical
from ogive.data.labels import level_label
from ogive.errors import did_you_mean
from ogive.formula.values import (
    Columns,
    Misuse,
    Value,
    as_factor,
    check_lengths,
    defined,
    elementwise,
    flag,
    is_per_row,
    is_text,
    like_inputs,
    numbers,
    truth,
    vector,
    whole_number,
)

MOST_CONSTANTS = 100_000


def _power(base: Floats, exponent: Floats) -> Floats:
    return np.square(base) if exponent.ndim == 0 and exponent == 2 else np.power(base, exponent)


def _compare(test: Callable[[Any, Any], Any], left: Value, right: Value) -> Value:
    check_lengths(left, right)
    if is_text(left) or is_text(right):
        a, b = _ranks(left, right, ordering=test not in (operator.eq, operator.ne))
    else:
        a, b = defined(numbers(left)), defined(numbers(right))
    return truth(test(a, b), np.isnan(a) | np.isnan(b), left, right)


def _ranks(left: Value, right: Value, ordering: bool) -> tuple[Floats, Floats]:
    """Text as numbers that compare in the same way."""
    if ordering and not (is_text(left) and is_text(right)):
        numbers(left), numbers(right)  # R would compare them as text, so that "10" < 9
    a, b = as_factor(left), as_factor(right)
    levels = list(dict.fromkeys(a.levels + b.levels))
    ordered = next((factor for factor in (a, b) if factor.kind == "ordered"), None)
    if ordering and ordered is not None:
        for level in set(levels) - set(ordered.levels):
            raise Misuse(f"'{level}' is not a level. {did_you_mean(level, ordered.levels)}")
        levels = list(ordered.levels)
    elif ordering:
        levels.sort(key=collation_key)
    rank = {level: float(place) for place, level in enumerate(levels)}
    first, second = (f.per_row([rank[level] for level in f.levels], np.nan) for f in (a, b))
    return first, second


def _connect(decisive: bool, left: Value, right: Value) -> Value:
    """`&` and `|`: one decisive side (FALSE for `&`) settles it even if the other is missing."""
    check_lengths(left, right)
    a, b = defined(numbers(left)), defined(numbers(right))
    settled = (np.abs(a) > 0) | (np.abs(b) > 0) if decisive else (a == 0) | (b == 0)
    return truth(settled == decisive, ~settled & (np.isnan(a) | np.isnan(b)), left, right)


def _beside_zero(test: Callable[[Any, Any], Any], value: Value) -> Value:
    return _compare(test, like_inputs(numbers(value), value), 0.0)


def _is_in(value: Value, choices: Value) -> Value:
    wanted = vector(choices)
    if is_text(value) or is_text(wanted):
        factor, labels = as_factor(value), set(map(level_label, wanted))
        has_missing = any(item != item for item in wanted)
        found = factor.per_row([level in labels for level in factor.levels], has_missing)
    else:
        values, listed = defined(numbers(value)), numbers(wanted)
        found = np.isin(values, listed) | (np.isnan(values) & np.isnan(listed).any())
    return truth(np.asarray(found), np.zeros((), bool), value)


def _range(first: Value, last: Value) -> Value:
    if is_per_row(first) or is_per_row(last):
        raise Misuse("here : makes a range of numbers. Use interaction(a, b) to cross factors.")
    return seq(first, last)


def seq(from_: Value, to: Value, by: Value = None, length_out: Value = None) -> Value:
    start, stop = float(numbers(vector(from_)[0])), float(numbers(vector(to)[0]))
    if length_out is not None:
        count = whole_number(length_out, "length.out", 1, MOST_CONSTANTS)
        return tuple(np.linspace(start, stop, count).tolist())
    step = (1.0 if stop >= start else -1.0) if by is None else float(numbers(vector(by)[0]))
    if not step or not 0 <= (stop - start) / step < MOST_CONSTANTS:
        raise Misuse(f"a range must reach its end within the limit of {MOST_CONSTANTS:,} steps.")
    return tuple((start + step * np.arange(int((stop - start) / step + 1e-10) + 1)).tolist())


def combine(*values: Value) -> Value:
    items = tuple(item for value in values if value is not None for item in vector(value))
    if len(items) > MOST_CONSTANTS:
        raise Misuse(f"it has more than the limit of {MOST_CONSTANTS:,} constants.")
    return items[0] if len(items) == 1 else items


def identity(x: Value) -> Value:
    return x


def is_na(x: Value) -> Value:
    if isinstance(x, Columns):
        return logical(np.logical_or.reduce(np.isnan(x.values)))
    missing = as_factor(x).codes < 0 if is_text(x) else np.isnan(numbers(x))
    return truth(np.asarray(missing), np.zeros((), bool), x)


def ifelse(test: Value, yes: Value, no: Value) -> Value:
    check_lengths(test, yes, no)
    condition = defined(numbers(test))
    if not is_per_row(test) and condition.ndim == 0 and not np.isnan(condition):
        return yes if condition else no
    if is_text(yes) or is_text(no):
        a, b = as_factor(yes), as_factor(no)
        levels = tuple(dict.fromkeys(a.levels + b.levels))
        codes = np.where(condition != 0, a.recode(levels).codes, b.recode(levels).codes)
        return Factor(np.where(np.isnan(condition), -1, codes), levels, "text")
    chosen = np.where(condition != 0, numbers(yes), numbers(no))
    chosen = np.where(np.isnan(condition), np.nan, chosen)
    if is_per_row(test) and all(isinstance(branch, bool | Factor) for branch in (yes, no)):
        return logical(chosen == 1, np.isnan(chosen))
    return like_inputs(chosen, test, yes, no)


def log(x: Value, base: Value = None) -> Value:
    if base is None:
        return elementwise(np.log)(x)
    exact = {2.0: np.log2, 10.0: np.log10}.get(base) if isinstance(base, float) else None
    if exact is not None:
        return elementwise(exact)(x)
    return elementwise(lambda values, of: np.log(values) / np.log(of))(x, base)


def round_(x: Value, digits: Value = 0.0) -> Value:
    return elementwise(partial(_round, digits=whole_number(digits, "digits", -300, 300)))(x)


def _round(values: Floats, digits: int) -> Floats:
    """The nearer of the two decimals around each value, and the even one of a true tie."""
    if digits == 0:
        return np.rint(values)
    scale = 10.0**digits
    below = np.floor(values * scale)
    down, up = below / scale, np.ceil(values * scale) / scale
    over, under = up - values, values - down
    rounded = np.where((under < over) | ((under == over) & (below % 2 == 0)), down, up)
    return np.where(np.abs(below) < 2**52, rounded, values)


def _extreme(strict: np.ufunc, lenient: np.ufunc) -> Callable[..., Value]:
    def apply(first: Value, *others: Value, na_rm: Value = False) -> Value:
        return reduce(elementwise(lenient if flag(na_rm, "na.rm") else strict), others, first)

    return apply


def cbind(**named: Value) -> Value:
    if not any(map(is_per_row, named.values())):
        raise Misuse("it needs columns.")
    check_lengths(*named.values())
    return Columns(np.array(np.broadcast_arrays(*map(numbers, named.values()))), tuple(named))


def _of_one(function: Callable[[Any], Any]) -> Callable[[Value], Value]:
    apply = elementwise(function)
    return lambda x: apply(x)


BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "+": elementwise(np.add),
    "-": elementwise(np.subtract),
    "*": elementwise(np.multiply),
    "/": elementwise(np.divide),
    "^": elementwise(_power),
    "%%": elementwise(np.mod),
    "%/%": elementwise(np.floor_divide),
    "==": partial(_compare, operator.eq),
    "!=": partial(_compare, operator.ne),
    "<": partial(_compare, operator.lt),
    "<=": partial(_compare, operator.le),
    ">": partial(_compare, operator.gt),
    ">=": partial(_compare, operator.ge),
    "&": partial(_connect, False),
    "|": partial(_connect, True),
    "%in%": _is_in,
    ":": _range,
}
UNARY: dict[str, Callable[[Value], Value]] = {
    "-": elementwise(np.negative),
    "+": elementwise(np.positive),
    "!": partial(_beside_zero, operator.eq),
}
_MATHEMATICS = {
    **{name: getattr(np, name) for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt")},
    **{name: getattr(np, name) for name in ("abs", "sign", "sin", "cos", "tan", "floor", "trunc")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("asinh", "acosh", "atanh")},
    "sinpi": lambda x: special.sindg(180 * x),  # exactly zero where it should be
    "cospi": lambda x: special.cosdg(180 * x),
    "lgamma": special.gammaln,
    "pnorm": special.ndtr,
    "qnorm": special.ndtri,
    "ceiling": np.ceil,
    "qlogis": lambda p: np.log(p) - np.log1p(-p),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
}
ROW_WISE: dict[str, Callable[..., Value]] = {
    **{name: _of_one(function) for name, function in _MATHEMATICS.items()},
    "I": identity,
    "offset": _of_one(np.asarray),
    "c": combine,
    "seq": seq,
    "is.na": is_na,
    "as.logical": lambda x: _beside_zero(operator.ne, x),
    "ifelse": ifelse,
    "log": log,
    "round": round_,
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "cbind": cbind,
}
