"""The syntax tree of an R expression. Each node's `text` is the way R would print it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ogive.data.labels import number_label
from ogive.errors import OgiveError

MOST_DEPTH = 100

# Any letter of any script, but not the typographic quotes, dashes and signs that get pasted in.
_LETTER = r"[A-Za-z_]|[^\x00-\xa0\xd7\u2000-\u206f\u2200-\u22ff\u3000]"
NAME_PATTERN = rf"(?:{_LETTER}|\.(?![0-9]))(?:{_LETTER}|[0-9.])*"
_PLAIN_NAME = re.compile(rf"(?!_){NAME_PATTERN}")
KEYWORDS = {
    "TRUE": True,
    "FALSE": False,
    "NULL": None,
    "NA": float("nan"),
    "NaN": float("nan"),
    "Inf": float("inf"),
}
_RESERVED = {*KEYWORDS, "if", "else", "repeat", "while", "function", "for", "next", "break", "in"}
_UNSPACED = {"^", ":", "/", "%%", "%/%"}

Kind = Literal["constant", "name", "call", "group", "unary", "chain"]


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """One expression.

    `value` is the constant, the name, the function's name, the unary operator, or a chain's
    operators. A chain such as `a + b - c` is flat, so that a long formula is not a deep one.
    """

    kind: Kind
    value: Any
    text: str
    arguments: tuple[Node, ...] = ()
    keywords: tuple[str | None, ...] = ()  # the name of each argument of a call, if it has one
    depth: int = 0

    def walk(self) -> Iterator[Node]:
        """This node and all inside it."""
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    def names(self) -> list[str]:
        """Every name that is used, other than those of functions."""
        return [node.value for node in self.walk() if node.kind == "name"]

    def is_call_to(self, function: str) -> bool:
        return self.kind == "call" and self.value == function


def quote(name: str) -> str:
    """A name as it is written in a formula: in backticks unless it is plain."""
    if _PLAIN_NAME.fullmatch(name) and name not in _RESERVED:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def name(identifier: str) -> Node:
    return Node("name", identifier, quote(identifier))


def number(value: float, integer: bool = False) -> Node:
    return Node("constant", value, f"{value:.0f}" if integer else number_label(value))


def string(value: str) -> Node:
    return Node("constant", value, json.dumps(value, ensure_ascii=False))


def _branch(
    kind: Kind, value: Any, text: str, parts: Sequence[Node], keywords: Sequence[str | None] = ()
) -> Node:
    depth = 1 + max((part.depth for part in parts), default=0)
    if depth > MOST_DEPTH:
        raise OgiveError(
            f"The formula is nested deeper than the limit of {MOST_DEPTH} at '{text[:30]}...'. "
            "Compute that term as a column first."
        )
    return Node(kind, value, text, tuple(parts), tuple(keywords), depth)


def call(function: str, arguments: Sequence[Node], keywords: Sequence[str | None]) -> Node:
    texts = (
        argument.text if keyword is None else f"{quote(keyword)} = {argument.text}"
        for keyword, argument in zip(keywords, arguments, strict=True)
    )
    return _branch("call", function, f"{function}({', '.join(texts)})", arguments, keywords)


def group(inner: Node) -> Node:
    return _branch("group", None, f"({inner.text})", [inner])


def unary(operator: str, operand: Node) -> Node:
    return _branch("unary", operator, operator + operand.text, [operand])


def chain(operands: Sequence[Node], operators: Sequence[str]) -> Node:
    texts = (
        f"{operator}{operand.text}" if operator in _UNSPACED else f" {operator} {operand.text}"
        for operator, operand in zip(operators, operands[1:], strict=True)
    )
    return _branch("chain", tuple(operators), operands[0].text + "".join(texts), operands)
