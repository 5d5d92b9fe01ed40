"""Wald tests of linear restrictions, written in the names of the coefficients."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.tables import Table, one_row
from ogive.errors import OgiveError, check_choice, did_you_mean, listing
from ogive.formula.parser import parse_expression
from ogive.formula.syntax import Node, quote
from ogive.inference import wald
from ogive.inference.protocols import model_name
from ogive.inference.term_tests import scaled_test


def hypothesis(fit: Any, restrictions: str | Sequence[str], *, test: str | None = None) -> Table:
    """Test linear restrictions on the coefficients, jointly, with the fit's own covariance.

    Args:
        fit: Any fit that has `coef` and `vcov()`.
        restrictions: Such as "wt = 2 * hp", or several in a list or between commas. Without an
            equals sign, the expression is set to zero.
        test: "F" or "Chisq". The default is "F" where the summary has t tests.

    For one restriction, `estimate` and `std_error` are those of its left side less its right.

    >>> import ogive as og
    >>> fit = og.lm("mpg ~ wt + factor(cyl)", og.datasets.load("mtcars"))
    >>> og.hypothesis(fit, "factor(cyl)6 = factor(cyl)8")["p_value"].round(3).item()
    0.192
    """
    name = model_name(fit, "hypothesis")
    check_choice("test", test, (None, "F", "Chisq"))
    if not hasattr(fit, "vcov") or np.ndim(fit.coef) != 1:
        raise OgiveError(
            f"hypothesis() needs one set of coefficients, which this {name} fit lacks."
        )
    texts = [restrictions] if isinstance(restrictions, str) else list(restrictions)
    rows = np.array([row for text in texts for row in _rows(text, list(fit.coef))])
    estimate, covariance = _estimate(fit, rows, texts)
    df = fit.estimates.df if name in ("lm", "glm") else math.inf
    if name == "rq" or (test == "F" and math.isinf(df)):
        df = fit._glance()["df_residual"]
    df = math.inf if test == "Chisq" else df
    is_single = len(rows) == 1
    found = {
        "hypothesis": ", ".join(texts),
        "estimate": float(estimate[0]) if is_single else math.nan,
        "std_error": math.sqrt(covariance[0, 0])
        if is_single and covariance[0, 0] >= 0
        else math.nan,
        "df": len(rows),
        "df_residual": df,
    }
    return one_row(
        found | scaled_test(wald.chi_square(estimate, covariance), len(rows), df), fit.library
    )


def _estimate(fit: Any, rows: Floats, texts: list[str]) -> tuple[Floats, Floats]:
    """How far each restriction is from holding, and the covariance of that."""
    if (
        not len(rows)
        or not np.isfinite(rows).all()
        or np.linalg.matrix_rank(_unit(rows[:, :-1])) < len(rows)
    ):
        raise OgiveError(
            f"The restrictions {listing(texts)} must each name a coefficient, and none may follow "
            "from the others."
        )
    coef, used = np.asarray(fit.coef), rows[:, :-1].any(axis=0)
    if lacking := [n for n, bad in zip(fit.coef, used & ~np.isfinite(coef), strict=True) if bad]:
        raise OgiveError(f"{listing(lacking)} has no finite estimate, so it cannot be tested.")
    matrix = rows[:, :-1][:, used]
    estimate = matrix @ coef[used] + rows[:, -1]
    if fit.call.model not in ("lm", "glm"):
        return estimate, matrix @ fit.vcov()[np.ix_(used, used)] @ matrix.T
    basis = fit.estimates.basis  # on whose columns nothing cancels
    matrix = basis.working_totals(rows[:, basis.kept].T).T
    return estimate, matrix @ fit.estimates.covariance @ matrix.T


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)


def _rows(text: str, names: list[str]) -> list[Floats]:
    """Each restriction as its multiple of every coefficient and, last, its constant."""
    places = {name: place for place, name in enumerate(names)}
    spellings = {quote(name): place for name, place in places.items()} | places
    if "(Intercept)" in places:
        spellings.setdefault("Intercept", places["(Intercept)"])
    # Names such as factor(cyl)6 are not expressions, so they give way to plain ones first.
    known = "|".join(
        map(re.escape, sorted((s for s in spellings if s in text), key=len, reverse=True))
    )
    pattern = rf"(?<![\w.])(?:{known or '(?!)'})(?![\w.(:])"
    plain = re.sub(pattern, lambda match: f" .b{spellings[match[0]]} ", text)
    for word in re.findall(r"(?<![\w.])[^\W\d][^\s=+*/,;-]*", plain):
        raise OgiveError(f"'{word}' is not a coefficient. {did_you_mean(word, names)}")
    rows = []
    for equation in filter(str.strip, re.split("[,;]", plain)):
        first, *others = (_side(side, len(names), text) for side in re.split("==?", equation))
        rows += [first - other for other in others] or [first]
    return rows


def _side(side: str, count: int, text: str) -> Floats:
    try:
        return _linear(parse_expression(re.sub(r"(\d)\s+(\.b)", r"\1 * \2", side)), count)
    except OgiveError:
        raise OgiveError(
            f"'{text}' is not a linear restriction. Write one such as 'a = 2 * b' or 'a + b = 1'."
        ) from None


def _linear(node: Node, count: int) -> Floats:
    if node.kind == "name" and re.fullmatch(r"\.b\d+", node.value):
        return np.eye(1, count + 1, int(node.value[2:]))[0]
    if node.kind == "constant" and isinstance(node.value, float):
        return np.append(np.zeros(count), node.value)
    if node.kind == "group" or (node.kind == "unary" and node.value != "!"):
        return _linear(node.arguments[0], count) * (-1 if node.value == "-" else 1)
    if node.kind != "chain":
        raise OgiveError("not linear")
    result, *operands = (_linear(operand, count) for operand in node.arguments)
    for operator, operand in zip(node.value, operands, strict=True):
        result = _apply(operator, result, operand)
    return result


def _apply(operator: str, left: Floats, right: Floats) -> Floats:
    if operator in ("+", "-"):
        return left + right if operator == "+" else left - right
    if operator == "*" and not left[:-1].any():
        return right * left[-1]
    if operator == "*" and not right[:-1].any():
        return left * right[-1]
    if operator == "/" and not right[:-1].any() and right[-1]:
        return left / right[-1]
    raise OgiveError("not linear")
