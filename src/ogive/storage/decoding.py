"""From plain JSON values to a fit. Only listed classes are built, and only from fitting values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ogive.errors import OgiveError, listing
from ogive.formula.scope import Scope
from ogive.storage import records
from ogive.storage.hints import conforms
from ogive.storage.shapes import SHAPES
from ogive.storage.values import SCALARS, read_array


class MissingFunctions(OgiveError):
    """The file is sound, but its formula calls functions that only the caller has."""


def numbered(model: Any) -> list[dict[str, Any]]:
    """Every record and array in an encoded model."""
    found, waiting = [], [model]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            if "$" in node and "id" in node:
                found.append(node)
            node = [] if node.get("$") == "array" else node.values()
        waiting += [item for item in node if isinstance(item, dict | list)]
    return found


class Decoder:
    """Decodes one fit. What is amiss raises a built-in exception, which `load` explains."""

    def __init__(self, model: Any, env: Mapping[str, Any]) -> None:
        self._env = env
        # Fields are decoded in today's order, in which a reference may come before its target.
        self._nodes = {node["id"]: node for node in numbered(model)}
        self._seen: dict[int, Any] = {}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        tag = node["$"]
        if tag in ("tuple", "dict"):
            return (tuple if tag == "tuple" else dict)(self.decode(node["items"]))
        if tag in SCALARS:
            return SCALARS[tag][2](node["value"])
        if tag == "same":
            return self.decode(self._nodes[node["as"]])
        if node["id"] not in self._seen:
            self._seen[node["id"]] = read_array(node) if tag == "array" else self._record(tag, node)
        return self._seen[node["id"]]

    def _record(self, tag: str, node: dict[str, Any]) -> Any:
        kind = records.class_of(tag)
        types = records.field_types(kind)
        if odd := types.keys() ^ node["fields"].keys():
            raise ValueError(f"its {tag} lacks, or should not have, {listing(sorted(odd))}")
        values = {name: self.decode(node["fields"][name]) for name in types}
        if kind is Scope:
            values["functions"] = self._functions(list(values["functions"]))
        record = kind(**_checked(tag, values, types))
        types, stored = records.remembered_types(kind), node.get("remembered", {})
        if odd := stored.keys() - types.keys():
            raise ValueError(f"its {tag} should not have {listing(sorted(odd))}")
        results = {name: self.decode(stored[name]) for name in types if name in stored}
        for name, value in _checked(tag, results, types).items():
            vars(record)[name] = value
        if tag in SHAPES and not SHAPES[tag](record):
            raise ValueError(f"the parts of its {tag} do not fit together")
        _restore_env(record)
        return record

    def _functions(self, names: list[str]) -> dict[str, Any]:
        if absent := [name for name in names if not callable(self._env.get(name))]:
            raise MissingFunctions(
                f"The model's formula calls {listing(absent)}, and a saved model holds no code. "
                f"Load it in Python with og.load(path, env={{'{absent[0]}': function}})."
            )
        return {name: self._env[name] for name in names}


def _checked(tag: str, values: dict[str, Any], types: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in values.items():
        if not conforms(value, types[name]):
            raise ValueError(f"'{name}' of its {tag} is of the wrong type")
    return values


def _restore_env(record: Any) -> None:
    """So that `update` can fit again with what the formula was given."""
    if hasattr(record, "call") and hasattr(record, "design") and "env" in record.call.options:
        scope = record.design.scope
        record.call.options["env"] = scope.constants | scope.functions or None
