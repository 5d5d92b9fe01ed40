"""Evaluating expressions: first learn what they need from all rows, then compile them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ogive.data.columns import Block, Column, Factor
from ogive.data.sources import Source
from ogive.errors import OgiveError, did_you_mean, missing_column
from ogive.formula import times
from ogive.formula.functions import (
    CONSTANTS,
    FUNCTIONS,
    as_constant,
    built_in,
    call_supplied,
    invoke,
    match_arguments,
)
from ogive.formula.learners import Learner
from ogive.formula.operators import BINARY, UNARY
from ogive.formula.syntax import Node, number
from ogive.formula.values import Columns, Misuse, Value, as_factor

type Compiled = Callable[[Mapping[str, Column]], Value]


@dataclass(frozen=True, eq=False)
class Scope:
    """All that expressions need beside the columns. It is filled while fitting, then left alone."""

    constants: dict[str, Any] = field(default_factory=dict)
    learned: dict[str, Any] = field(default_factory=dict)  # by the text of the call
    orders: dict[str, list[str]] = field(default_factory=dict)  # of ordered columns used in calls
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)  # from the caller

    def columns(self, node: Node) -> list[str]:
        """The columns that are needed to evaluate an expression once it has been learned."""
        if node.kind == "name":
            return [] if node.value in self.constants else [node.value]
        if node.text in self.learned and _is_summary(node):
            return []
        return [name for argument in self._operands(node) for name in self.columns(argument)]

    def learn(self, node: Node, source: Source, env: Mapping[str, Any]) -> None:
        """Settle what each name means, and run the passes that each call needs."""
        if node.kind == "name":
            if node.value not in source:
                self.constants[node.value] = _constant(node.value, source, env)
            return
        is_supplied = node.kind == "call" and callable(env.get(node.value))
        if node.kind == "call" and not is_supplied:
            self._function(node)
        if node.kind == "chain":
            self._learn_dates(node, source)
        for argument in self._operands(node):
            self.learn(argument, source, env)
            if argument.kind == "name" and argument.value in source and node.kind == "chain":
                self._learn_order(argument.value, node, source)
        if is_supplied:
            self.functions[node.value] = env[node.value]
            self._check_row_wise(node, source)
        elif node.kind == "call" and node.text not in self.learned:
            self._learn_call(node, source)

    def learn_units(self, nodes: Iterable[Node], source: Source) -> None:
        """Note which columns hold dates or datetimes, so that new rows may give either."""
        names = (name for node in nodes for name in self.columns(node))
        if units := {name: unit for name in names if (unit := source.time_unit(name))}:
            self.learned[times.UNITS] = units

    def _learn_dates(self, chain: Node, source: Source) -> None:
        """Beside a column of dates, as in `day < "2020-01-31"`, text is a date too."""
        times.check_one_unit(chain, source)
        texts = [times.date_text(argument) for argument in chain.arguments]
        if any(texts) and (unit := times.unit_among(chain.arguments, source)):
            self.learned[chain.text] = [times.moment(t, unit) if t else None for t in texts]

    def _operands(self, node: Node) -> Sequence[Node]:
        """The arguments that have values, with written dates as numbers."""
        if node.kind != "chain" or node.text not in self.learned:
            return _evaluated(node)
        pairs = zip(node.arguments, self.learned[node.text], strict=True)
        return [argument if date is None else number(date) for argument, date in pairs]

    def _learn_order(self, name: str, chain: Node, source: Source) -> None:
        """New data may give as plain text a column whose order a comparison relies on."""
        if chain.value[0] in ("<", "<=", ">", ">="):
            column = source.blocks([name]).first(lambda block: block.columns[name][:0])
            if isinstance(column, Factor) and column.kind == "ordered":
                self.orders[name] = list(column.levels)

    def _learn_call(self, node: Node, source: Source) -> None:
        learner = self._function(node)
        if not isinstance(learner, Learner):
            return
        arguments: list[Any] = [self.argument(inner, source) for inner in _evaluated(node)]
        arguments += [None] * (len(node.arguments) - len(arguments))
        try:
            state = invoke(learner.learn, match_arguments(learner.learn, node.keywords), arguments)
        except Misuse as error:
            raise _in_call(node, error) from None
        is_plain_factor = len(node.arguments) == 1 and isinstance(state, dict) and "labels" in state
        if is_plain_factor and (unit := times.unit_among(node.arguments, source)):
            state["labels"] = times.time_labels(state["values"], unit)
        self.learned[node.text] = state

    def argument(self, node: Node, source: Source) -> Any:
        """An expression as a learner gets it: blocks of its values, or a constant."""
        evaluate, names = self.compile(node), list(dict.fromkeys(self.columns(node)))
        return source.blocks(names).map(lambda b: evaluate(b.columns)) if names else evaluate({})

    def _check_row_wise(self, node: Node, source: Source) -> None:
        """A function that looks at other rows would give results that depend on the block."""
        evaluate, names = self.compile(node), list(dict.fromkeys(self.columns(node)))

        def step(block: Block) -> bool:
            half = slice(block.size // 2, None)
            part = evaluate({name: column[half] for name, column in block.columns.items()})
            return _same(evaluate(block.columns)[half], part)  # type: ignore[index]

        if names and not source.blocks(names).first(step):
            raise OgiveError(
                f"In {node.text}: the result for a row depends on the other rows, so it could not "
                "be repeated at prediction. Compute it as a column first, or use mean(), sd() or "
                "scale(), which remember what they learn."
            )

    def _function(self, node: Node) -> Callable[..., Value] | Learner:
        function = built_in(node.value)
        if function is None:
            raise OgiveError(
                f"'{node.value}' is not a formula function. {did_you_mean(node.value, FUNCTIONS)} "
                f"Or compute the term as a column first, or pass env={{'{node.value}': function}}."
            )
        return function

    def compile(self, node: Node) -> Compiled:
        """The function from a block's columns to the value of the expression."""
        if node.kind == "name":
            return self._compile_name(node.value)
        if node.kind == "constant":
            return lambda columns: node.value
        if node.kind == "group":
            return self.compile(node.arguments[0])
        apply, arguments = self._operation(node)
        parts = [self.compile(argument) for argument in arguments]

        def evaluate(columns: Mapping[str, Column]) -> Value:
            try:
                value = apply(*[part(columns) for part in parts])
            except Misuse as error:
                raise _in_call(node, error) from error.__cause__
            is_single = isinstance(value, Columns) and len(value.names) == 1
            return value.values[0] if is_single else value  # type: ignore[union-attr]

        return evaluate

    def _compile_name(self, name: str) -> Compiled:
        if name in self.constants:
            value = as_constant(self.constants[name])
            return lambda columns: value
        if name in self.orders:
            levels = tuple(self.orders[name])
            return lambda columns: _in_order(columns[name], levels, name)
        return lambda columns: columns[name]

    def _operation(self, node: Node) -> tuple[Callable[..., Value], list[Node]]:
        """What to call for a node, and the expressions whose values it takes."""
        arguments = list(node.arguments)
        if node.kind == "unary":
            return UNARY[node.value], arguments
        if node.kind == "chain":
            return lambda *values: _fold(node.value, values), list(self._operands(node))
        if node.value in self.functions:
            supplied = self.functions[node.value]
            return lambda *values: call_supplied(supplied, node.keywords, values), arguments
        function = self._function(node)
        if not isinstance(function, Learner):
            keywords = _column_names(node) if node.is_call_to("cbind") else node.keywords
            return lambda *v: invoke(function, match_arguments(function, keywords), v), arguments
        state = self.learned[node.text]
        if function.build is None:
            return lambda: as_constant(state), []
        return function.build(state), [inner for inner in _evaluated(node) if self.columns(inner)]


def _evaluated(node: Node) -> tuple[Node, ...]:
    """The arguments that have values: those of C() after the first only name a contrast."""
    return node.arguments[:1] if node.is_call_to("C") else node.arguments


def _is_summary(node: Node) -> bool:
    function = built_in(node.value) if node.kind == "call" else None
    return isinstance(function, Learner) and function.build is None


def _column_names(node: Node) -> tuple[str, ...]:
    pairs = zip(node.keywords, node.arguments, strict=True)
    names = [keyword or argument.text for keyword, argument in pairs]
    return tuple(f"{n}.{i}" if n in names[:i] else n for i, n in enumerate(names))


def _fold(operators: tuple[str, ...], values: tuple[Value, ...]) -> Value:
    result = values[0]
    for operator, value in zip(operators, values[1:], strict=True):
        result = BINARY[operator](result, value)
    return result


def _in_call(node: Node, error: Misuse) -> OgiveError:
    return OgiveError(f"In {node.text}: {error}")


def _in_order(column: Column, levels: tuple[str, ...], name: str) -> Factor:
    factor = as_factor(column)
    for level in set(factor.used_levels()) - set(levels):
        raise OgiveError(
            f"Column '{name}' has a new level '{level}'. {did_you_mean(level, levels)}"
        )
    return Factor(factor.recode(levels).codes, levels, "ordered")


def _constant(name: str, source: Source, env: Mapping[str, Any]) -> Any:
    if name in env and not callable(env[name]):
        array = np.asarray(env[name])
        if array.dtype.kind not in "biufU" or array.ndim > 1:
            raise OgiveError(f"env['{name}'] must be a number, text, a list of them or a function.")
        return array.tolist()
    if name in CONSTANTS:
        return CONSTANTS[name]
    raise missing_column(name, source.names)


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, Factor):
        return np.array_equal(left.codes, as_factor(right).recode(left.levels).codes)
    if isinstance(left, Columns):
        left, right = left.values, right.values
    return np.shape(left) == np.shape(right) and np.allclose(left, right, 1e-12, 0, equal_nan=True)
