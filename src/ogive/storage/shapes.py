"""What the types of a record's fields leave unsaid: sizes that must agree, and indices in range."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

MODELS = ("lm", "glm", "rq", "loess", "local_quantile", "variance_model", "distreg")


def _has_shape(array: Any, *shape: int) -> bool:
    """An array that is absent has any shape."""
    return array is None or array.shape == shape


def _are_places(array: Any, size: int, least: int = 0) -> bool:
    return array is None or bool(np.all((least <= array) & (array < size)))


def _design(design: Any) -> bool:
    return {node.text for node in design.terms.variables.values()} <= design.codings.keys()


def _basis(basis: Any) -> bool:
    replaced = 0 if basis.replaced is None else len(basis.replaced)
    return (
        basis.kept.ndim == 1
        and _are_places(basis.kept, basis.width)
        and _has_shape(basis.centre, basis.width)
        and _are_places(basis.replaced, basis.rank)
        and _has_shape(basis.recipes, replaced, basis.rank)
    )


def _estimates(estimates: Any) -> bool:
    rank, robust = estimates.basis.rank, estimates.robust
    return (
        _has_shape(estimates.coef, estimates.basis.width)
        and _has_shape(estimates.working, rank)
        and _has_shape(estimates.bread, rank, rank)
        and _has_shape(robust and robust.matrix, rank, rank)
    )


def _linear(fit: Any) -> bool:
    return len(fit.design.names) == fit.estimates.basis.width


def _distreg(fit: Any) -> bool:
    rank = sum(part.basis.rank for part in fit.estimates)
    widths = [part.basis.width for part in fit.estimates]
    return (
        _has_shape(fit.covariance, rank, rank)
        and widths == [len(design.names) for design in fit.designs]
        and len(widths) == len(fit.links)
    )


SHAPES: dict[str, Callable[[Any], bool]] = {
    "call": lambda call: call.model in MODELS,
    "design": _design,
    "basis": _basis,
    "estimates": _estimates,
    "grid": lambda grid: len(grid.header) == len(grid.columns),
    "lm": lambda fit: _linear(fit) and _has_shape(fit.effects, fit.rank),
    "distreg": _distreg,
}
