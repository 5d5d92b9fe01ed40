"""The formula functions that make and unmake factors."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Factor, FactorKind, small_codes
from ogive.data.labels import level_label, parse_number
from ogive.errors import did_you_mean, listing
from ogive.formula.learners import Argument, Learner, column, constant, summary_of
from ogive.formula.levels import Tally
from ogive.formula.values import (
    Misuse,
    Value,
    as_factor,
    defined,
    elementwise,
    flag,
    is_text,
    numbers,
    vector,
    whole_number,
)
from ogive.numerics.distinct import Codebook, distinct

MOST_LEVELS = 100_000

State = dict[str, Any]


def _check_count(count: int) -> None:
    if count > MOST_LEVELS:
        raise Misuse(
            f"it has {count:,} levels; the limit is {MOST_LEVELS:,}. Is it an identifier? "
            "Remove the term, or group its values."
        )


def _observed(x: Blocks[Value]) -> tuple[list[Any], FactorKind]:
    """The values that occur, in order: numbers if the column is numeric, otherwise labels."""
    if not x.first(lambda value: isinstance(value, Factor)):
        values = distinct(x.map(lambda value: defined(numbers(value))))
        _check_count(len(values))
        return values.tolist(), "factor"
    tally = x.reduce(lambda value: Tally.of(as_factor(value)), Tally.merge)
    _check_count(tally.size)
    return list(tally.ordered()), "ordered" if tally.kind == "ordered" else "factor"


def _learn_factor(
    x: Argument, levels: Argument = None, labels: Argument = None, ordered: Argument = None
) -> State:
    values, kind = _observed(column(x))
    if levels is not None:
        seen, values = values, list(vector(constant(levels, "levels")))
        if len(set(values)) < len(values):
            raise Misuse("a level is given twice.")
        if not set(map(level_label, seen)) & set(map(level_label, values)):
            raise Misuse(f"none of the levels occurs; the values are {listing(seen)}.")
    names = list(map(level_label, values if labels is None else vector(constant(labels, "labels"))))
    if labels is not None and len(names) == 1 < len(values):
        names = [f"{names[0]}{place + 1}" for place in range(len(values))]
    if len(names) != len(values):
        raise Misuse(f"it has {len(values)} levels but {len(names)} labels.")
    if ordered is not None:
        kind = "ordered" if flag(constant(ordered, "ordered"), "ordered") else "factor"
    return {"values": values, "labels": names, "kind": kind, "closed": levels is not None}


def _learn_ordered(x: Argument, levels: Argument = None, labels: Argument = None) -> State:
    return _learn_factor(x, levels, labels, True)


def _learn_relevel(x: Argument, ref: Argument) -> State:
    state = _learn_factor(x)
    labels, wanted = state["labels"], constant(ref, "ref")
    if state["kind"] == "ordered":
        raise Misuse("an ordered factor has no reference level. Use factor(x, ordered = FALSE).")
    # A number is a position, as in R, unless the column itself is numeric, which R refuses.
    if isinstance(wanted, float) and column(x).first(is_text):
        place = whole_number(wanted, "ref, as a position,", 1, len(labels)) - 1
    elif level_label(wanted) in labels:
        place = labels.index(level_label(wanted))
    else:
        raise Misuse(f"{wanted!r} is not a level. {did_you_mean(wanted, labels)}")
    for key in ("values", "labels"):
        state[key].insert(0, state[key].pop(place))
    return state


def _build_factor(state: State) -> Callable[[Value], Factor]:
    values, levels = state["values"], tuple(dict.fromkeys(state["labels"]))
    code_of = dict(zip(levels, range(len(levels)), strict=True))
    codes = [code_of[label] for label in state["labels"]]
    by_text = dict(zip(map(level_label, values), codes, strict=True))
    is_numeric = all(type(value) is float and value == value for value in values)
    order = np.argsort(values) if is_numeric else np.empty(0, np.intp)
    codebook = Codebook(np.array(values)[order].astype(float))
    by_number = small_codes([*np.array(codes)[order], -1], len(levels))
    in_order = bool((by_number[:-1] == np.arange(len(order))).all())

    def apply(x: Value) -> Factor:
        if is_numeric and isinstance(x, np.ndarray):
            found = codebook.codes(x)
            if found.min(initial=0) >= 0 or state["closed"] or np.isnan(x[found < 0]).all():
                return Factor(found if in_order else by_number.take(found), levels, state["kind"])
        # Values never seen become further levels, which the encoder will name in its error.
        given = as_factor(x)
        new = () if state["closed"] else tuple(v for v in given.levels if v not in by_text)
        lookup = by_text | {v: len(levels) + i for i, v in enumerate(new)} if new else by_text
        table = small_codes([*(lookup.get(v, -1) for v in given.levels), -1], len(lookup))
        return Factor(table.take(given.codes), levels + new, state["kind"])

    return apply


def _build_with_gaps(state: State) -> Callable[[Value], Factor]:
    """Like a factor, with the missing values as one more level."""
    make = _build_factor(state)

    def apply(x: Value) -> Factor:
        factor = make(x)
        if "NA" in factor.levels:
            raise Misuse("the column has the text 'NA' already. Make those values missing first.")
        codes = np.where(factor.codes < 0, len(factor.levels), factor.codes)
        return Factor(codes, (*factor.levels, "NA"), factor.kind)

    return apply


def _learn_interaction(
    first: Argument, *others: Argument, drop: Argument = False, sep: Argument = "."
) -> State:
    parts = [_learn_factor(x) for x in (first, *others)]
    _check_count(math.prod(len(part["labels"]) for part in parts))
    return {"parts": parts, "sep": level_label(constant(sep, "sep"))}


def _build_interaction(state: State) -> Callable[..., Factor]:
    makers = [_build_factor(part) for part in state["parts"]]

    def apply(*columns: Value) -> Factor:
        factors = [make(x) for make, x in zip(makers, columns, strict=True)]
        _check_count(math.prod(len(factor.levels) for factor in factors))
        codes, stride = np.zeros(len(factors[0]), np.intp), 1
        for factor in factors:
            codes += stride * factor.codes.astype(np.intp)
            stride *= len(factor.levels)
        codes[np.any([factor.codes < 0 for factor in factors], axis=0)] = -1
        cells = product(*(factor.levels for factor in reversed(factors)))
        levels = tuple(state["sep"].join(reversed(cell)) for cell in cells)
        if len(set(levels)) < len(levels):
            raise Misuse("two combinations get the same name. Choose another sep.")
        return Factor(codes, levels, "factor")

    return apply


def _learn_cut(
    x: Argument,
    breaks: Argument,
    labels: Argument = None,
    include_lowest: Argument = False,
    right: Argument = True,
    dig_lab: Argument = 3.0,
    ordered_result: Argument = False,
) -> State:
    edges = _edges(column(x), constant(breaks, "breaks"))
    closed = flag(constant(right, "right"), "right")
    lowest = flag(constant(include_lowest, "include.lowest"), "include.lowest")
    names = None
    if labels is None:
        digits = whole_number(constant(dig_lab, "dig.lab"), "dig.lab", 1, 17)
        names = _interval_labels(edges, closed, lowest, digits)
    elif labels is not False:
        names = list(map(level_label, vector(constant(labels, "labels"))))
        if len(names) != len(edges) - 1:
            raise Misuse(f"it has {len(edges) - 1} intervals but {len(names)} labels.")
    is_ordered = flag(constant(ordered_result, "ordered_result"), "ordered_result")
    kind = "ordered" if is_ordered else "factor"
    return {"edges": edges, "labels": names, "right": closed, "lowest": lowest, "kind": kind}


def _edges(x: Blocks[Value], breaks: Value) -> list[float]:
    if isinstance(breaks, tuple):
        edges = np.sort(numbers(breaks))
        if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
            raise Misuse("the breaks must be different numbers.")
        return edges.tolist()
    count, found = whole_number(breaks, "breaks", 2, MOST_LEVELS), summary_of(x)
    if found.min == found.max:
        raise Misuse("the column is constant, so it cannot be cut. Remove the term.")
    edges = np.linspace(found.min, found.max, count + 1)
    edges[[0, -1]] += np.array([-1, 1]) * (found.max - found.min) / 1000
    return edges.tolist()


def _interval_labels(edges: list[float], right: bool, lowest: bool, digits: int) -> list[str]:
    for shown in range(digits, 18):
        texts = [f"{edge + 0:.{shown}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    texts[-1] = texts[-1].replace("Inf", " Inf") if texts[0] == "-Inf" else texts[-1]
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(texts)]
    if lowest:
        end = 0 if right else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return labels


def _build_cut(state: State) -> Callable[[Value], Value]:
    edges, right, labels = np.array(state["edges"]), state["right"], state["labels"]

    def apply(x: Value) -> Value:
        values = defined(numbers(x))
        codes = edges.searchsorted(values, "left" if right else "right") - 1
        if state["lowest"]:
            codes[values == edges[0 if right else -1]] = 0 if right else len(edges) - 2
        codes[codes >= len(edges) - 1] = -1
        if labels is None:
            return np.where(codes < 0, np.nan, codes + 1)
        return Factor(codes, tuple(labels), state["kind"]).recode(tuple(dict.fromkeys(labels)))

    return apply


def _learn_numeric(x: Argument) -> list[str] | None:
    """The levels of a factor, whose numbers are their positions; text is read instead."""
    if not column(x).first(lambda v: isinstance(v, Factor) and v.kind in ("factor", "ordered")):
        return None
    tally = column(x).reduce(lambda value: Tally.of(as_factor(value)), Tally.merge)
    return list(tally.levels if tally.has_order else tally.ordered())


def _build_numeric(levels: list[str] | None) -> Callable[[Value], Value]:
    def apply(x: Value) -> Value:
        if levels is not None:
            for level in set(as_factor(x).used_levels()) - set(levels):
                raise Misuse(f"the level '{level}' is new. {did_you_mean(level, levels)}")
            return as_factor(x).recode(tuple(levels)).per_row(range(1, len(levels) + 1), np.nan)
        if isinstance(x, Factor) and x.kind != "logical":
            return x.per_row(list(map(parse_number, x.levels)), np.nan).astype(float)
        return numbers(x)

    return apply


def _build_integer(levels: list[str] | None) -> Callable[[Value], Value]:
    as_numeric = _build_numeric(levels)
    return lambda x: elementwise(np.trunc)(as_numeric(x))


def as_character(x: Value) -> Value:
    return replace(as_factor(x), kind="text")


def _learn_contrasted(x: Argument, contr: Argument = None, *, base: Argument = None) -> State:
    return _learn_factor(x)  # the design reads the contrast from the call


_AS_FACTOR = Learner(lambda x: _learn_factor(x), _build_factor)
FACTORS = {
    "factor": Learner(_learn_factor, _build_factor),
    "as.factor": _AS_FACTOR,
    "droplevels": _AS_FACTOR,
    "ordered": Learner(_learn_ordered, _build_factor),
    "as.ordered": Learner(lambda x: _learn_ordered(x), _build_factor),
    "addNA": Learner(_AS_FACTOR.learn, _build_with_gaps),
    "relevel": Learner(_learn_relevel, _build_factor),
    "C": Learner(_learn_contrasted, _build_factor),
    "interaction": Learner(_learn_interaction, _build_interaction),
    "cut": Learner(_learn_cut, _build_cut),
    "as.numeric": Learner(_learn_numeric, _build_numeric),
    "as.double": Learner(_learn_numeric, _build_numeric),
    "as.integer": Learner(_learn_numeric, _build_integer),
}
