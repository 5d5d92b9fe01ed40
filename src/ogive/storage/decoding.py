"""From plain JSON values to a fit. Only listed classes are built, and only from fitting values."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any

from ogive.errors import OgiveError, listing
from ogive.storage import records
from ogive.storage.hints import Check, check_for
from ogive.storage.shapes import SHAPES
from ogive.storage.values import SCALARS, read_array

_NESTED, _CONTAINERS = (list, dict), {"tuple": tuple, "dict": dict}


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
        self._model, self._env = model, env
        self._seen: dict[int, Any] = {}

    @cached_property
    def _nodes(self) -> dict[int, Any]:
        return {node["id"]: node for node in numbered(self._model)}

    def decode(self, node: Any) -> Any:
        if type(node) is list:
            return [self.decode(item) if type(item) in _NESTED else item for item in node]
        if type(node) is not dict:
            return node
        tag = node["$"]
        if tag in _CONTAINERS:
            return _CONTAINERS[tag](node["items"] and self.decode(node["items"]))
        if tag in SCALARS:
            return SCALARS[tag][2](node["value"])
        number = node["as" if tag == "same" else "id"]
        if number in self._seen:
            return self._seen[number]
        if tag == "same":  # before its target, if the fields have been reordered since
            return self.decode(self._nodes[number])
        self._seen[number] = value = read_array(node) if tag == "array" else self._record(tag, node)
        return value

    def _record(self, tag: str, node: dict[str, Any]) -> Any:
        kind, fields, results = layout(tag)
        given, stored = node["fields"], node.get("remembered", {})
        if given.keys() != fields.keys() or not stored.keys() <= results.keys():
            odd = sorted((given.keys() ^ fields.keys()) | (stored.keys() - results.keys()))
            raise ValueError(f"its {tag} lacks, or should not have, {listing(odd)}")
        record = kind(**self._values(tag, given, fields))
        if stored:
            vars(record).update(self._values(tag, stored, results))
        if tag in SHAPES and not SHAPES[tag](record):
            raise ValueError(f"the parts of its {tag} do not fit together")
        if "design" in fields and "env" in record.call.options:  # for `update`
            scope = record.design.scope
            record.call.options["env"] = scope.constants | scope.functions or None
        return record

    def _values(self, tag: str, nodes: dict[str, Any], checks: dict[str, Check]) -> dict[str, Any]:
        values = {}
        for name, check in checks.items():
            if name in nodes:
                value = self.decode(nodes[name]) if type(nodes[name]) in _NESTED else nodes[name]
                values[name] = value = self._functions(value) if name == "functions" else value
                if not check(value):
                    raise ValueError(f"'{name}' of its {tag} is of the wrong type")
        return values

    def _functions(self, names: Iterable[str]) -> dict[str, Any]:
        """A scope stores only the names of its functions."""
        if absent := [name for name in names if not callable(self._env.get(name))]:
            raise MissingFunctions(
                f"The model's formula calls {listing(absent)}, and a saved model holds no code. "
                f"Load it in Python with og.load(path, env={{'{absent[0]}': function}})."
            )
        return {name: self._env[name] for name in names}


@cache
def layout(tag: str) -> tuple[Any, dict[str, Check], dict[str, Check]]:
    """The class of a record, and the checks of its fields and of its remembered results."""
    kind = records.class_of(tag)
    fields, results = (
        {name: check_for(hint) for name, hint in hints.items()}
        for hints in (records.field_types(kind), records.remembered_types(kind))
    )
    return kind, fields, results
