"""From a fit to plain JSON values. Whatever JSON lacks becomes an object with its tag at "$"."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ogive.data.grouping import Grouping
from ogive.errors import OgiveError, gathered_warnings
from ogive.formula.model_data import ModelData
from ogive.formula.scope import Scope
from ogive.models.call import Call
from ogive.storage import records
from ogive.storage.values import DTYPE_NAMES, SCALARS, write_array

# A glm's profile intervals take several fits a coefficient. Unless they have been asked for, they
# are worked out only up to this sum of rows times squared coefficients.
_PROFILE, _MOST_PROFILING = "_usual_profile", 10**7
_PLAIN = (str, int, type(None))


class Encoder:
    """Encodes one fit. An array or record that occurs again is stored as a reference."""

    def __init__(self) -> None:
        self.inputs: list[Path] = []  # the files behind the rows that were left out
        self._seen: dict[int, tuple[int, Any]] = {}  # holding an object keeps its id() unique
        self._profiling = 0

    def encode(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if type(value) is tuple:
            return {"$": "tuple", "items": [*map(self.encode, value)]}
        if isinstance(value, list):
            return [*map(self.encode, value)]
        if isinstance(value, dict):
            return {"$": "dict", "items": [[*map(self.encode, pair)] for pair in value.items()]}
        if isinstance(value, (ModelData, Grouping)):
            self.inputs += value.source.paths
            return None
        return self._object(value)

    def _object(self, value: Any) -> dict[str, Any]:
        if id(value) in self._seen:
            return {"$": "same", "as": self._seen[id(value)][0]}
        if isinstance(value, (np.ndarray, np.generic)) and value.dtype in DTYPE_NAMES:
            return self._numbered(value, "array", write_array(np.asarray(value)))
        if tag := records.tag_of(value.__class__):
            return self._numbered(value, tag, self._record(value))
        for tag, (kind, write, _) in SCALARS.items():
            if isinstance(value, kind):
                return {"$": tag, "value": write(value)}
        raise OgiveError(
            f"This fit holds a {type(value).__name__}, which a saved model cannot. "
            "Give its options as plain numbers and text, or use pickle."
        )

    def _numbered(self, value: Any, tag: str, content: dict[str, Any]) -> dict[str, Any]:
        number = len(self._seen)
        self._seen[id(value)] = number, value
        return {"$": tag, "id": number, **content}

    def _record(self, record: Any) -> dict[str, Any]:
        kind: Any = type(record)
        record = _without_env(record)
        names = records.field_types(kind)
        content = {"fields": {name: self.encode(getattr(record, name)) for name in names}}
        if results := self._results(record, records.remembered_types(kind)):
            content["remembered"] = {name: self.encode(value) for name, value in results.items()}
        return content

    def _results(self, record: Any, names: Iterable[str]) -> dict[str, Any]:
        """What is worked out from the training rows on demand, which a loaded fit could not do."""
        results = {}
        for name in names:
            if name == _PROFILE and name not in vars(record):
                self._profiling += max(record.nobs, 2000) * record.rank**2
                if self._profiling > _MOST_PROFILING:
                    continue
            try:
                with gathered_warnings():
                    results[name] = getattr(record, name)
            except OgiveError:
                _check_rows_unchanged(record)
        return results


def _without_env(record: Any) -> Any:
    """The caller's `env` may hold anything. Scopes know what was used; functions leave a name."""
    if isinstance(record, Call) and record.options.get("env") is not None:
        return replace(record, options=record.options | {"env": None})
    if isinstance(record, Scope):
        return replace(record, functions=dict.fromkeys(record.functions))  # type: ignore[arg-type]
    return record


def _check_rows_unchanged(record: Any) -> None:
    """A result that the fit refuses to give is left out, unless only its file is to blame."""
    if (data := getattr(record, "data", None)) is not None:
        data.source.check_unchanged()
