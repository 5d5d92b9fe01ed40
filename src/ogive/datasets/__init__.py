"""Small classic data sets, each with its source, credit and licence."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import polars as pl

from ogive.data.forks import fork_safe
from ogive.errors import OgiveError, did_you_mean

__all__ = ["Info", "info", "load", "names"]


class Info(NamedTuple):
    """What a data set holds and whose it is. The licence is that of the R package."""

    description: str
    source: str
    credit: str
    licence: str


def names() -> list[str]:
    """The names of the bundled data sets.

    >>> "galton" in names()
    True
    """
    return list(_catalog())


def info(name: str) -> Info:
    """A data set's description, source, credit and licence.

    >>> info("galton").source
    'R package HistData, Galton'
    """
    entry = _entry(name)
    return Info(*(entry[field] for field in Info._fields))


@fork_safe
def load(name: str) -> pl.DataFrame:
    """A bundled data set as a polars frame. Factors keep the order of levels that R gives them.

    >>> load("galton").columns
    ['parent', 'child']
    """
    factors = {column: pl.Enum(order) for column, order in _entry(name).get("levels", {}).items()}
    content = files(__name__).joinpath(f"{name}.csv").read_bytes()
    return pl.read_csv(content, schema_overrides=factors, infer_schema_length=None)


@cache
def _catalog() -> dict[str, Any]:
    return tomllib.loads(files(__name__).joinpath("catalog.toml").read_text(encoding="utf-8"))


def _entry(name: str) -> dict[str, Any]:
    if name not in names():
        raise OgiveError(f"No bundled data set is called {name!r}. {did_you_mean(name, names())}")
    return _catalog()[name]
