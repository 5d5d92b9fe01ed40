"""Strata: the groups or bins in which rows are scored, learned as a formula's factors are."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Block, Factor, Integers
from ogive.data.frames import to_column
from ogive.data.labels import level_label
from ogive.data.sources import Source
from ogive.errors import OgiveError, check_count
from ogive.formula import syntax
from ogive.formula.factors import MOST_LEVELS
from ogive.formula.learners import finite
from ogive.formula.model_data import option_node
from ogive.formula.scope import Scope
from ogive.formula.syntax import Node
from ogive.formula.times import time_labels, unit_among
from ogive.formula.values import numbers
from ogive.numerics.order import quantiles


class Strata(NamedTuple):
    """Each of `nodes` is a factor, under the name that the caller gave it."""

    nodes: dict[str, Node]
    scope: Scope

    @staticmethod
    def learn(source: Source, by: str | Sequence[str] | None, bins: Any = None) -> Strata:
        names = [] if by is None else [by] if isinstance(by, str) else list(by)
        if not all(isinstance(name, str) for name in names) or (
            bins is not None and len(names) != 1
        ):
            raise OgiveError("by= takes the names of columns, and just one if bins= is given.")
        nodes, scope = {}, Scope()
        for name in names:
            node: Any = option_node("by", name, source)[0]
            scope.learn(node, source, {})
            if bins is not None:
                node = _binned(node, scope.argument(node, source), bins, unit_among([node], source))
            nodes[name] = syntax.call("factor", [node], [None])
            scope.learn(nodes[name], source, {})
        strata = Strata(nodes, scope)
        if strata.size > 10 * MOST_LEVELS:
            raise OgiveError(f"by= makes more groups than the limit of {10 * MOST_LEVELS:,}.")
        return strata

    @property
    def columns(self) -> list[str]:
        names = (name for node in self.nodes.values() for name in self.scope.columns(node))
        return list(dict.fromkeys(names))

    def _values(self) -> list[list[Any]]:
        """The keys of each factor; a missing one comes last."""
        return [[*_keys(**self.scope.learned[node.text]), None] for node in self.nodes.values()]

    @property
    def size(self) -> int:
        return math.prod(map(len, self._values()))

    def codes(self, source: Source) -> Integers | None:
        """The stratum of each row of a source in memory; None if there is only one."""
        if not self.nodes:
            return None
        factors: list[Any] = [self.scope.compile(node) for node in self.nodes.values()]
        shape = [len(values) for values in self._values()]

        def step(block: Block) -> Any:
            return np.ravel_multi_index([f(block.columns).codes for f in factors], shape, "wrap")

        return np.concatenate(list(source.blocks(self.columns).results(step)))

    def keys(self, codes: Integers, taken: Collection[str]) -> dict[str, list[Any]]:
        """The key columns for some strata, under names that are not `taken`."""
        values = self._values()
        places = np.unravel_index(codes, list(map(len, values))) if values else ()
        return {
            f"{name}_group" if name in taken else name: [each[place] for place in column]
            for name, each, column in zip(self.nodes, values, places, strict=True)
        }


def _keys(values: list[Any], labels: list[str], **_: Any) -> list[Any]:
    """Numbers stay numbers, unless they stand for dates."""
    if not values or labels[0] != level_label(values[0]):
        return labels
    is_whole = all(isinstance(value, float) and value.is_integer() for value in values)
    return list(map(int, values)) if is_whole else values


def _binned(node: Node, column: Any, bins: Any, unit: str | None) -> Node:
    """The call of cut() for so many bins of equal count, or for these edges."""
    if column.first(lambda value: isinstance(value, Factor)):
        raise OgiveError(f"bins= cuts numbers, but '{node.text}' has levels. Remove bins=.")
    if np.ndim(bins):
        edges = np.sort(numbers(to_column(bins, "bins")))
    else:
        shares = np.linspace(0, 1, check_count("bins", bins, 1, 1000) + 1)
        edges = quantiles(finite(column), shares)
        edges = np.unique(np.floor(edges) if unit == "day" else edges)
    arguments = {"breaks": _vector(edges.tolist()), "include.lowest": syntax.number(1.0)}
    if unit is not None:
        pairs = enumerate(pairwise(time_labels(edges.tolist(), unit)))
        arguments["labels"] = _vector([f"{'(' if k else '['}{a},{b}]" for k, (a, b) in pairs])
    return syntax.call("cut", [node, *arguments.values()], [None, *arguments])


def _vector(values: list[Any]) -> Node:
    items = [syntax.string(v) if isinstance(v, str) else syntax.number(v) for v in values]
    return syntax.call("c", items, [None] * len(items))
