"""The classes that a saved model may hold, under tags that outlast any renaming or moving.

When a class moves or is renamed, change its home here and keep its tag. Changing its fields
changes the format, and takes a migration: see docs/saving.md.
"""

import dataclasses
import inspect
from functools import cache
from importlib import import_module
from typing import Any, get_type_hints

from ogive.models.base import remembered

# Named rather than imported, so that loading a linear model does not import numba.
HOMES = {
    "call": "models.call.Call",
    "design": "formula.design.Design",
    "scope": "formula.scope.Scope",
    "coding": "formula.encoder.Coding",
    "basis": "numerics.basis.Basis",
    "compact": "numerics.compact.Compact",
    "estimates": "inference.estimates.Estimates",
    "robust": "inference.estimates.Robust",
    "grid": "report.summary.Grid",
    "lm": "models.lm.LinearModel",
    "glm": "models.glm_fit.GeneralizedLinearModel",
    "separation": "solvers.scoring.separation.Separation",
    "distreg": "models.distreg_fit.DistributionalModel",
    "rq": "models.rq.QuantileModel",
    "rq space": "solvers.quantile.problem.Space",
    "rq errors": "inference.quantile.Errors",
    "rq tally": "inference.quantile.Tally",
    "loess": "models.loess.LoessModel",
    "local space": "solvers.local.smooth.Space",
    "cells": "solvers.local.cells.Cells",
    "neighbourhoods": "solvers.local.neighbourhoods.Neighbourhoods",
    "interpolated surface": "solvers.local.surface.Interpolated",
    "direct surface": "solvers.local.surface.Direct",
    "traces": "solvers.local.statistics.Traces",
    "vertex covariance": "solvers.local.statistics.Covariance",
    "local_quantile": "models.local_quantile.LocalQuantileModel",
    "moving window": "solvers.local.moving.MovingWindow",
    "variance_model": "models.variance.VarianceModel",
    "variance call": "models.variance_call.VarianceCall",
    "conformalize": "validation.conformal.ConformalModel",
    "groups": "models.groups.fit.GroupedFit",
    "keys": "data.keys.Keys",
}
_TAGS = {f"ogive.{home}": tag for tag, home in HOMES.items()}


@cache
def tag_of(kind: type) -> str | None:
    return _TAGS.get(f"{kind.__module__}.{kind.__qualname__}")


def class_of(tag: str) -> type:
    if tag not in HOMES:
        raise ValueError(f"{tag!r:.60} is not a part of any model")
    module, _, name = HOMES[tag].rpartition(".")
    return getattr(import_module(f"ogive.{module}"), name)


@cache
def field_types(kind: Any) -> dict[str, Any]:
    """The annotation of each field of a dataclass or named tuple."""
    hints = get_type_hints(kind)
    if dataclasses.is_dataclass(kind):
        return {field.name: hints[field.name] for field in dataclasses.fields(kind)}
    return hints


@cache
def remembered_types(kind: Any) -> dict[str, Any]:
    """The annotation of each result that a class works out from the training rows."""
    members = inspect.getmembers(kind, lambda member: isinstance(member, remembered))
    return {name: get_type_hints(member.func)["return"] for name, member in members}
