"""Strata: the groups or bins in which rows are scored, learned as a formula's factors are."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Block, Integers
from ogive.data.sources import Source
from ogive.errors import OgiveError, check_count
from ogive.formula import syntax
from ogive.formula.factors import MOST_LEVELS
from ogive.formula.learners import finite
from ogive.formula.model_data import option_node
from ogive.formula.scope import Scope
from ogive.formula.syntax import Node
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
                node = _binned(node, _edges(scope.argument(node, source), bins))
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
        found = [self.scope.learned[node.text]["values"] for node in self.nodes.values()]
        is_whole = [all(isinstance(v, float) and v.is_integer() for v in each) for each in found]
        return [
            [*(map(int, v) if whole else v), None] for v, whole in zip(found, is_whole, strict=True)
        ]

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


def _edges(column: Any, bins: Any) -> list[float]:
    if np.ndim(bins):
        return [float(edge) for edge in bins]
    shares = np.linspace(0, 1, check_count("bins", bins, 1, 1000) + 1)
    return np.unique(quantiles(finite(column), shares)).tolist()


def _binned(node: Node, edges: list[float]) -> Node:
    breaks = syntax.call("c", list(map(syntax.number, edges)), [None] * len(edges))
    return syntax.call("cut", [node, breaks, syntax.number(1.0)], [None, None, "include.lowest"])
