"""A Call: how a fit was asked for, so that it can be shown and asked for again."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from ogive.errors import OgiveError, did_you_mean
from ogive.formula.model_data import ModelData
from ogive.formula.parser import parse_formula
from ogive.formula.prepare import prepare

_ROW_OPTIONS = ("weights", "subset", "cluster", "contrasts", "env")


@dataclass(frozen=True)
class Call:
    """The public name of the model function, its formula, and its options other than the data."""

    model: str
    formula: str
    options: dict[str, Any]

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(import_module("ogive"), self.model)

    def prepare(self, data: Any, others: Sequence[str] = ()) -> ModelData:
        """Join the formula, and any further one-sided ones, to the data."""
        options = {name: self.options[name] for name in _ROW_OPTIONS if name in self.options}
        return prepare([self.formula, *others], data, **options)

    def settled(self) -> Call:
        """This call without the caller's own objects: arrays go by their names in the source."""
        options = {name: _settled(name, value) for name, value in self.options.items()}
        return Call(self.model, self.formula, options)

    def run(self, data: Any, formula: str | None = None, **changes: Any) -> Any:
        """Fit again."""
        known = _parameters(self.function)
        for name in changes.keys() - known.keys():
            raise OgiveError(
                f"{self.model}() has no argument '{name}'. {did_you_mean(name, known)}"
            )
        return self.function(formula or self.formula, data, **self.options | changes)

    def __str__(self) -> str:
        defaults = _parameters(self.function)
        shown = [
            f"{name} = {_shown(name, value)}"
            for name, value in self.options.items()
            if name != "env" and (name not in defaults or value != defaults[name].default)
        ]
        return (
            f"{self.model}({', '.join([f'formula = {parse_formula(self.formula).text}', *shown])})"
        )


@lru_cache(maxsize=16)
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _settled(name: str, value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if name in ("weights", "subset"):
        return f"({name})"
    if isinstance(value, dict):
        return dict(value)
    return (
        np.asarray(value).tolist()
        if hasattr(value, "__len__") or isinstance(value, np.generic)
        else value
    )


def _shown(name: str, value: Any) -> str:
    if name in ("weights", "subset"):
        return "<array>" if value == f"({name})" else value
    return f'"{value}"' if isinstance(value, str) else str(value)
