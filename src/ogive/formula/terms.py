"""From a syntax tree to terms: the algebra of Wilkinson and Rogers (1973), as R applies it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_

from ogive.errors import OgiveError
from ogive.formula import syntax
from ogive.formula.parser import Formula, parse_formula
from ogive.formula.syntax import Node

MOST_TERMS = 10_000

type Term = tuple[str, ...]  # the labels of the variables that it multiplies
type _Sets = list[int]  # terms, each as a bit set of variables
_TERM_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%", "|"}


@dataclass(frozen=True, eq=False)
class Terms:
    """What a formula asks for, before it has met any values."""

    response: Node | None
    terms: tuple[Term, ...]
    variables: Mapping[str, Node]  # those in `terms`, in order of first mention
    offsets: tuple[Node, ...]
    intercept: bool
    repeats_response: bool

    @property
    def labels(self) -> list[str]:
        """The name of each term, such as `a:b`."""
        return [":".join(term) for term in self.terms]

    def text(self, terms: Iterable[Term] | None = None) -> str:
        """The formula written out term by term, optionally with other terms."""
        parts = [":".join(map(self._operand, t)) for t in (self.terms if terms is None else terms)]
        right = " + ".join(parts + [offset.text for offset in self.offsets]) or "1"
        left = "" if self.response is None else f"{self.response.text} "
        return f"{left}~ {right}{'' if self.intercept else ' - 1'}"

    def _operand(self, label: str) -> str:
        return label if self.variables[label].kind in ("name", "call") else f"({label})"


class _Expander:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.nodes: list[Node] = []
        self.bits: dict[str, int] = {}
        self.intercept = True

    def bit(self, node: Node) -> int:
        if node.text not in self.bits:
            self.bits[node.text] = 1 << len(self.nodes)
            self.nodes.append(node)
        return self.bits[node.text]

    def expand(self, node: Node, adding: bool = True) -> _Sets:
        if node.kind == "constant":
            return self._constant(node, adding)
        if node.kind == "name" and node.value == ".":
            return _unique((self.bit(syntax.name(column)) for column in self.dot), node)
        if node.kind == "group" or (node.kind == "unary" and node.value == "+"):
            return self.expand(node.arguments[0], adding)
        if node.kind == "unary" and node.value == "-":
            self.expand(node.arguments[0], not adding)
            return []
        if node.kind == "chain" and node.value[0] in _TERM_OPERATORS:
            return self._chain(node, adding)
        return [self.bit(node)]

    def _constant(self, node: Node, adding: bool) -> _Sets:
        if isinstance(node.value, str):
            raise OgiveError(
                f"The text {node.text} cannot be a term. Write the column as "
                f"{syntax.quote(node.value)}."
            )
        if node.value not in (0, 1):
            raise OgiveError(
                f"{node.text} cannot be a term. For arithmetic, wrap it in I(), as in I(2 * x)."
            )
        self.intercept = (node.value == 1) == adding
        return []

    def _chain(self, node: Node, adding: bool) -> _Sets:
        if node.value[0] == "|":
            raise OgiveError(
                f"'{node.text}': random or absorbed effects are not supported. Add the group as "
                "a term, factor(g), or write I(a | b) for a logical or."
            )
        left = self.expand(node.arguments[0], adding)
        if node.value[0] == "^":
            return _power(left, node)
        if node.value[0] in "+-":
            return self._sum(left, node, adding)
        for operator, operand in zip(node.value, node.arguments[1:], strict=True):
            left = _combine(operator, left, self.expand(operand, adding), node)
        return left

    def _sum(self, first: _Sets, node: Node, adding: bool) -> _Sets:
        terms = dict.fromkeys(first)
        for operator, operand in zip(node.value, node.arguments[1:], strict=True):
            for term in self.expand(operand, adding == (operator == "+")):
                if operator == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
        return _unique(terms, node)


def _unique(terms: Iterable[int], node: Node) -> _Sets:
    seen: dict[int, None] = {}
    for tried, term in enumerate(terms):
        seen[term] = None
        if len(seen) > MOST_TERMS or tried > 200 * MOST_TERMS:
            raise OgiveError(
                f"'{node.text[:60]}' expands to more than the limit of {MOST_TERMS:,} terms. "
                "Use fewer variables or lower-order interactions."
            )
    return list(seen)


def _combine(operator: str, left: _Sets, right: _Sets, node: Node) -> _Sets:
    if operator == "%in%":
        outer = reduce(or_, right, 0)
        return _unique((term | outer for term in left), node)
    if operator == "/":
        outer = reduce(or_, left, 0)
        return _unique([*left, *(term | outer for term in right)], node)
    crossed = _unique((a | b for a in left for b in right), node)
    return crossed if operator == ":" else _unique([*left, *right, *crossed], node)


def _power(base: _Sets, node: Node) -> _Sets:
    operand, exponent = node.arguments
    if len(base) == 1 and "." not in operand.names():
        raise OgiveError(
            f"In a formula ^ crosses terms, so {node.text} would be just {operand.text}. "
            f"For the power, write I({node.text})."
        )
    order = exponent.value
    if exponent.kind != "constant" or not isinstance(order, float) or order < 1 or order % 1:
        raise OgiveError(
            f"In a formula ^ crosses terms up to a whole order, which {exponent.text} is not. "
            f"For the power, write I({node.text})."
        )
    terms = base
    for _ in range(int(min(order, len(base))) - 1):
        terms = _combine(":", base, terms, node)
    return terms


@lru_cache(maxsize=256)
def expand(text: str, dot: tuple[str, ...] = ()) -> Terms:
    """The terms of a formula in which `.` stands for the columns `dot`."""
    formula, expander = parse_formula(text), _Expander(dot)
    response = formula.response
    while response is not None and response.kind == "group":
        response = response.arguments[0]
    response_bit = 0 if response is None else expander.bit(response)
    sets = expander.expand(formula.terms)
    offsets = [node for node in expander.nodes if node.is_call_to("offset")]
    offset_bits = reduce(or_, map(expander.bit, offsets), 0)
    for bits in sets:
        if bits & offset_bits and bits.bit_count() > 1:
            raise OgiveError("An offset cannot be part of an interaction. Add it with +.")
    kept = sorted((s for s in sets if s != response_bit and not s & offset_bits), key=int.bit_count)
    terms = tuple(tuple(node.text for node in _members(bits, expander.nodes)) for bits in kept)
    variables = {node.text: node for node in _members(reduce(or_, kept, 0), expander.nodes)}
    offsets = [node for node in offsets if expander.bit(node) in sets]
    return Terms(
        response, terms, variables, tuple(offsets), expander.intercept, response_bit in sets
    )


def _members(bits: int, nodes: Sequence[Node]) -> Iterable[Node]:
    while bits:
        lowest = bits & -bits
        yield nodes[lowest.bit_length() - 1]
        bits ^= lowest


@lru_cache(maxsize=256)
def uses_dot(formula: Formula) -> bool:
    """Whether the right side says "all the other columns"."""
    return "." in formula.terms.names()


def update_formula(old: Terms, text: str) -> str:
    """A new formula in which `.` stands for the same side of the old one."""
    new, previous = parse_formula(text), parse_formula(old.text())
    response = previous.response
    if new.response is not None:
        response = new.response if response is None else _substitute(new.response, response)
    terms = _substitute(new.terms, syntax.group(previous.terms))
    return expand(Formula(response, terms).text).text()


def _substitute(node: Node, dot: Node) -> Node:
    if node.kind == "name" and node.value == ".":
        return dot
    is_operation = node.kind in ("chain", "unary") and dot.kind in ("chain", "unary")
    parts = [
        _substitute(part, syntax.group(dot) if is_operation else dot) for part in node.arguments
    ]
    match node.kind:
        case "call":
            return syntax.call(node.value, parts, node.keywords)
        case "chain":
            return syntax.chain(parts, node.value)
        case "unary":
            return syntax.unary(node.value, parts[0])
        case "group":
            return syntax.group(parts[0])
    return node
