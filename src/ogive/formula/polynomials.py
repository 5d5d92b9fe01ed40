"""`poly`: raw powers, or orthonormal polynomials by their three-term recurrence."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.formula.learners import Argument, Learner, column, constant, finite, summary_of
from ogive.formula.values import Columns, Misuse, Value, flag, mark_undefined, numbers, whole_number

MOST_DEGREE = 50
MOST_PRODUCTS = 1000

Recurrence = dict[str, Any]


def _learn_poly(
    x: Argument, *others: Argument, degree: Argument = None, raw: Argument = False
) -> dict[str, Any]:
    if degree is None and others and not isinstance(others[-1], Blocks):
        others, degree = others[:-1], others[-1]
    order = whole_number(
        1 if degree is None else constant(degree, "degree"), "degree", 1, MOST_DEGREE
    )
    columns = [column(value) for value in (x, *others)]
    if math.comb(order + len(columns), order) > MOST_PRODUCTS:
        raise Misuse(f"it has more than the limit of {MOST_PRODUCTS:,} columns. Lower the degree.")
    is_raw = flag(constant(raw, "raw"), "raw")
    return {"degree": order, "parts": [None if is_raw else _recurrence(c, order) for c in columns]}


def _recurrence(x: Blocks[Value], degree: int) -> Recurrence:
    """Stieltjes' procedure: each pass gives the coefficients of one more degree."""
    values, found = finite(x), summary_of(x)
    count = len(values.reduce(lambda v: _some_distinct(v, degree + 1), np.union1d))
    if count <= degree:
        raise Misuse(f"the degree must be below the number of different values, which is {count}.")
    known: Recurrence = {"mean": found.mean, "size": found.size, "shifts": [0.0], "norms": []}
    for _ in range(degree):
        squares, weighted = values.reduce(_next_sums(known))
        shifts, norms = [*known["shifts"], weighted / squares], [*known["norms"], squares**0.5]
        known = known | {"shifts": shifts, "norms": norms}
    return known


def _some_distinct(values: Floats, wanted: int) -> Floats:
    head = np.unique(values[: 20 * wanted])
    return (head if len(head) >= wanted else np.unique(values))[:wanted]


def _next_sums(known: Recurrence) -> Callable[[Floats], tuple[float, float]]:
    def step(values: Floats) -> tuple[float, float]:
        unscaled = _orthonormal(values, known | {"norms": [*known["norms"], 1.0]})[-1]
        squares = unscaled * unscaled
        return float(squares.sum()), float(squares @ (values - known["mean"]))

    return step


def _orthonormal(values: Floats, known: Recurrence) -> Floats:
    centred, norms = values - known["mean"], known["norms"]
    basis = np.empty((len(norms) + 1, len(values)))
    basis[0] = known["size"] ** -0.5
    for k, (shift, norm) in enumerate(zip(known["shifts"], norms, strict=False)):
        following = (centred - shift) * basis[k]
        if k:
            following -= norms[k - 1] * basis[k - 1]
        np.divide(following, norm, out=basis[k + 1])
    return basis[1:]


def _exponents(count: int, degree: int) -> Iterator[tuple[int, ...]]:
    """All exponents of total at most `degree`, the first changing fastest."""
    if count == 0:
        yield ()
        return
    for last in range(degree + 1):
        yield from ((*rest, last) for rest in _exponents(count - 1, degree - last))


def _build_poly(state: dict[str, Any]) -> Callable[..., Value]:
    degree, parts = state["degree"], state["parts"]
    exponents = list(_exponents(len(parts), degree))[1:]
    names = tuple(".".join(map(str, powers)) for powers in exponents)

    def single(values: Floats, known: Recurrence | None) -> Floats:
        if known is None:
            return np.array([values**power for power in range(1, degree + 1)])
        return _orthonormal(values, known)

    def apply(*columns: Value) -> Value:
        inputs = [numbers(x) for x in columns]
        with np.errstate(all="ignore"):
            basis, *others = bases = list(map(single, inputs, parts, strict=True))
            if others:
                basis = np.array([_product(bases, powers) for powers in exponents])
        return Columns(mark_undefined(basis, *inputs), names)

    return apply


def _product(bases: list[Floats], powers: tuple[int, ...]) -> Floats:
    pairs = zip(bases, powers, strict=True)
    return np.prod([basis[power - 1] for basis, power in pairs if power], axis=0)


POLYNOMIALS = dict.fromkeys(("poly", "polym"), Learner(_learn_poly, _build_poly))
