"""From text to a syntax tree, with R's precedence. Nothing is evaluated here."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ogive.errors import OgiveError
from ogive.formula import syntax
from ogive.formula.syntax import Node

MOST_CHARACTERS = 200_000

_GRAMMAR = rf"""
formula: [either] "~" either
?expression: either

?either: both (OR both)*
?both: negation (AND negation)*
?negation: comparison | NOT negation -> unary
?comparison: sum (COMPARE sum)?
?sum: product ((PLUS | MINUS) product)*
?product: special ((STAR | SLASH) special)*
?special: range (SPECIAL range)*
?range: signed (COLON signed)*
?signed: power | (PLUS | MINUS) signed -> unary
?power: atom (POWER signed)?
?atom: NUMBER -> number
     | STRING -> string
     | NAME -> name
     | QUOTED -> quoted
     | "(" either ")" -> group
     | NAME "(" (argument ("," argument)*)? ")" -> call
argument: either | (NAME | QUOTED | STRING) "=" either

OR: /\|\|?/
AND: /&&?/
NOT: "!"
COMPARE.2: /<=|>=|==|!=|<|>/
PLUS: "+"
MINUS: "-"
STAR: "*"
SLASH: "/"
COLON: ":"
POWER.2: /\^|\*\*/
SPECIAL: /%(in|\/)?%/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?L?/
STRING: /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/
QUOTED: /`(\\.|[^`\\])+`/
NAME: /((splines|stats|base)::)?{syntax.NAME_PATTERN}/
%ignore /\s+/
"""
_SPELLINGS = {"**": "^", "&&": "&", "||": "|"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_HINTS = {
    "and": " Write & for and, | for or, and ! for not.",
    "or": " Write & for and, | for or, and ! for not.",
    "=": " Use == to compare, and ~ between the response and the terms.",
    "$": " Name the column alone; it is looked up in the data.",
    "%": " The operators of this kind are %%, %/% and %in%.",
    "[": " Write a list as c(1, 2), and choose rows with subset=.",
    "~": " A formula has one ~.",
    **dict.fromkeys("\"'`", " This quote is not closed."),
    **dict.fromkeys("“”‘’−–×", " Type it again as a plain keyboard character."),
}


class Formula(NamedTuple):
    """`response ~ terms`; a one-sided formula has no response."""

    response: Node | None
    terms: Node

    @property
    def text(self) -> str:
        left = "" if self.response is None else f"{self.response.text} "
        return f"{left}~ {self.terms.text}"


def _unquote(token: str) -> str:
    if token[0] not in "\"'`":
        return str(token)
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """Builds nodes while the parser runs, so that deep input never recurses."""

    def formula(self, response: Node | None, terms: Node) -> Formula:
        return Formula(response, terms)

    def chain(self, *parts: Any) -> Node:
        return syntax.chain(parts[::2], [_SPELLINGS.get(op, str(op)) for op in parts[1::2]])

    either = both = comparison = sum = product = special = range = power = chain

    def unary(self, operator: Token, operand: Node) -> Node:
        return syntax.unary(str(operator), operand)

    def group(self, inner: Node) -> Node:
        return syntax.group(inner)

    def number(self, token: Token) -> Node:
        value = float(token.rstrip("L"))
        return syntax.number(value, integer=token.endswith("L") and value.is_integer())

    def string(self, token: Token) -> Node:
        return syntax.string(_unquote(token))

    def name(self, token: Token) -> Node:
        if token in syntax.KEYWORDS:
            return Node("constant", syntax.KEYWORDS[token], str(token))
        return syntax.name(str(token))

    def quoted(self, token: Token) -> Node:
        return syntax.name(_unquote(token))

    def argument(self, *parts: Any) -> tuple[str | None, Node]:
        return _unquote(parts[0]) if len(parts) == 2 else None, parts[-1]

    def call(self, function: Token, *arguments: tuple[str | None, Node]) -> Node:
        return syntax.call(str(function), [a[1] for a in arguments], [a[0] for a in arguments])


@cache
def _parser() -> Lark:
    starts = ["formula", "expression"]
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", start=starts, transformer=_Builder())


@lru_cache(maxsize=256)
def _parse(text: str, start: str) -> Any:
    if len(text) > MOST_CHARACTERS:
        raise OgiveError(
            f"The formula has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}. "
            "Write `.` for all the other columns."
        )
    try:
        return _parser().parse(text, start=start)
    except UnexpectedInput as error:
        raise OgiveError(_explain(text, start, error)) from None


def _explain(text: str, start: str, error: UnexpectedInput) -> str:
    token = getattr(error, "token", None)
    if start == "formula" and "~" not in text:
        return f"The formula '{text[:80]}' has no ~. Write it as 'response ~ predictors'."
    if token is not None and token.type == "$END":
        place, problem = len(text.rstrip()), "it ends too soon."
        problem += " A '(' is not closed." if text.count("(") > text.count(")") else ""
    else:
        place = error.pos_in_stream or 0
        found = text[place] if token is None else str(token)
        usual = " An operator may be missing; a name with spaces or signs needs `backticks`."
        problem = f"'{found}' is not expected here."
        problem += _HINTS.get(found, usual if token is None or found[0].isalnum() else "")
    first = max(place - 50, 0)
    excerpt = re.sub(r"\s", " ", text[first : place + 30])
    pointer = " " * (place - first) + "^"
    return (
        f"Syntax error in the {start} at character {place + 1}: {problem}\n  {excerpt}\n  {pointer}"
    )


def parse_formula(text: str) -> Formula:
    """The tree of a formula."""
    if not isinstance(text, str):
        raise OgiveError(
            f"The formula must be text such as 'y ~ x', not {type(text).__name__}. "
            "The formula comes first, then the data."
        )
    return _parse(text, "formula")


def parse_expression(text: str) -> Node:
    """The tree of an expression such as `Age < 70`."""
    return _parse(text, "expression")
