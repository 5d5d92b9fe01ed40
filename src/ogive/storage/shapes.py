"""What the types of a record's fields leave unsaid: sizes that must agree, and indices in range."""

from collections.abc import Callable
from typing import Any

import numpy as np

_CALLS = {"lm", "glm", "rq", "distreg", "loess", "local_quantile", "variance_model", "conformalize"}


def _has_shape(array: Any, *shape: int) -> bool:
    """An array that is absent has any shape."""
    return array is None or array.shape == shape


def _are_places(array: Any, size: int, least: Any = 0) -> bool:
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


def _compact(matrix: Any) -> bool:
    (size,) = matrix.spine.shape
    return all(_has_shape(it, len(matrix.left), size) for it in (matrix.left, matrix.right))


def _estimates(estimates: Any) -> bool:
    rank, robust = estimates.basis.rank, estimates.robust
    return (
        _has_shape(estimates.coef, estimates.basis.width)
        and _has_shape(estimates.working, rank)
        and _has_shape(estimates.bread, rank, rank)
        and _has_shape(robust and robust.matrix, rank, rank)
    )


def _has_quartiles(fit: Any, name: str) -> bool:
    return _has_shape(vars(fit).get(name), 5)


def _linear(fit: Any) -> bool:
    basis, aliases = fit.estimates.basis, vars(fit).get("_aliases")
    return (
        len(fit.design.names) == basis.width
        and _has_quartiles(fit, "residual_quartiles")
        and (aliases is None or not aliases.size or len(aliases) == basis.rank)
    )


def _distreg(fit: Any) -> bool:
    rank = sum(part.basis.rank for part in fit.estimates)
    widths = [part.basis.width for part in fit.estimates]
    return (
        _has_shape(fit.covariance, rank, rank)
        and widths == [len(design.names) for design in fit.designs]
        and len(widths) == len(fit.links)
    )


def _rq(fit: Any) -> bool:
    count, rank = len(fit.taus), fit.basis.rank
    return (
        len(fit.design.names) == fit.basis.width
        and len(fit.unique) == count
        and _has_shape(fit.working, count, rank)
        and _has_shape(fit.slacks, count)
        and _has_shape(fit.space.whitening, rank, rank)
        and _has_shape(fit.space.sizes, rank)
    )


def _rq_errors(errors: Any) -> bool:
    count = len(errors.blind)
    is_stack = len(errors.roots) == count and all(len(root.shape) == 2 for root in errors.roots)
    return is_stack and _has_shape(errors.overlap, count, count)


# Compiled loops do not check their indices, so the checks of local fits guard memory too.


def _local_space(space: Any) -> bool:
    parts = (space.divisor, space.period, space.low, space.high)
    return all(_has_shape(part, len(space.low), 1) for part in parts)


def _cells(cells: Any) -> bool:
    (count,), (vertices, dimensions) = cells.axes.shape, cells.vertices.shape
    inner = np.flatnonzero(cells.axes >= 0)
    return (
        count > 0
        and _has_shape(cells.cuts, count)
        and _has_shape(cells.lower, count)
        and _has_shape(cells.corners, count, 2**dimensions)
        and _are_places(cells.axes, dimensions, least=-1)
        and _are_places(cells.lower[inner], count - 1, least=inner + 1)
        and _are_places(cells.corners, vertices)
    )


def _interpolated(surface: Any) -> bool:
    vertices, dimensions = surface.cells.vertices.shape
    is_alike = len(surface.space.low) == dimensions
    return is_alike and _has_shape(surface.values, vertices, dimensions + 1)


def _neighbourhoods(near: Any) -> bool:
    dimensions, rows = near.x.shape
    return (
        _has_shape(near.period, dimensions)
        and near.degree in (0, 1, 2)
        and near.terms <= rows * near.span < np.inf
    )


def _direct(surface: Any) -> bool:
    dimensions, rows = surface.near.x.shape
    parts = (surface.y, surface.prior, surface.w)
    return len(surface.space.low) == dimensions and all(_has_shape(it, rows) for it in parts)


def _spans(design: Any, dimensions: int) -> bool:
    """Whether a design has so many predictors."""
    columns = (design.codings[label].columns for label in design.terms.variables)
    return sum(map(len, columns)) == dimensions


def _moving_window(window: Any) -> bool:
    _, rows = window.x.shape
    return (
        all(_has_shape(part, rows) for part in (window.w, window.ranks, window.sorted_y))
        and np.array_equal(np.sort(window.ranks), np.arange(rows))
        and bool(np.all((window.w > 0) & (window.w <= 1)))
    )


def _variance(fit: Any) -> bool:
    space = getattr(fit.spread, "space", None)
    is_spanned = space is None or _spans(fit.variance_design, len(space.low))
    return is_spanned and _has_quartiles(fit, "_sd_quartiles")


def _local_quantile(fit: Any) -> bool:
    return _spans(fit.design, len(fit.window.x)) and _has_quartiles(fit, "_window_sizes")


def _glm(fit: Any) -> bool:
    apart, rank = fit.separation, fit.estimates.basis.rank
    count = 0 if apart is None else len(apart.slacks)
    arrays = () if apart is None else (apart.directions, apart.free)
    bounds = vars(fit).get("_usual_profile", ())
    return (
        bool(fit.family)
        and _linear(fit)
        and all(_has_shape(it, count, rank) for it in arrays)
        and all(_has_shape(it, fit.estimates.basis.width) for it in bounds)
    )


def _groups(fit: Any) -> bool:
    (count,) = {len(values) for values in fit.group_keys.columns.values()}
    return bool(fit.fits) and all(
        0 <= it < count for it in (*fit.fits, *fit.reasons, *fit.cautions)
    )


SHAPES: dict[str, Callable[[Any], bool]] = {
    "call": lambda call: call.model in _CALLS,
    "variance call": lambda call: call.model == "variance_model",
    "design": _design,
    "basis": _basis,
    "compact": _compact,
    "estimates": _estimates,
    "grid": lambda grid: len(grid.header) == len(grid.columns),
    "lm": lambda fit: _linear(fit) and _has_shape(fit.effects, fit.rank),
    "glm": _glm,
    "distreg": _distreg,
    "rq": _rq,
    "rq errors": _rq_errors,
    "rq tally": lambda tally: tally.losses.shape == tally.below.shape == tally.above.shape,
    "loess": lambda fit: _spans(fit.design, len(fit.surface.space.low)),
    "local space": _local_space,
    "cells": _cells,
    "neighbourhoods": _neighbourhoods,
    "interpolated surface": _interpolated,
    "direct surface": _direct,
    "vertex covariance": lambda covariance: covariance.places.shape == covariance.values.shape,
    "local_quantile": _local_quantile,
    "moving window": _moving_window,
    "variance_model": _variance,
    "conformalize": lambda fit: bool(np.all(fit.scores[:-1] <= fit.scores[1:])),
    "groups": _groups,
}
