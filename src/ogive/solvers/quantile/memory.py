"""The optimum for rows in memory: come near it cheaply, and let the nearest rows decide."""

import math
from collections.abc import Sequence

import numpy as np

from ogive.data.blocks import LocalBlocks
from ogive.data.columns import Floats
from ogive.data.threads import parallel_map
from ogive.numerics.cholesky import whiten
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.products import products
from ogive.solvers.quantile.anchored import Anchored
from ogive.solvers.quantile.bands import Band, Ruler, finish
from ogive.solvers.quantile.interior import approach
from ogive.solvers.quantile.problem import Space, Vertex, jitter_size, jittered, weights_of
from ogive.solvers.quantile.simplex import FEW_COLUMNS, Simplex


def is_wide(x: Matrix, space: Space) -> bool:
    """Whether the simplex method needs to be led to the optimum."""
    return space.has_levels or (x.width > FEW_COLUMNS and x.size > 8 * x.width)


def solve_all(
    rows: Rows, space: Space, taus: Sequence[float], starts: Sequence[Floats], rough: bool = False
) -> list[Vertex]:
    """The optimum at each tau for these rows alone. `rough` lets a plane very near it do."""
    totals = rows.x.transposed_times(weights_of(rows))
    simplex = None if is_wide(rows.x, space) else Simplex(rows, space)

    def solve(task: tuple[float, Floats]) -> Vertex:
        tau, start = task
        if simplex is not None:
            return simplex.solve(tau * totals, start)
        jitter = jitter_size(rows, space, start)
        shaken = rows if rough else jittered(rows, jitter)
        near = _near(shaken, space, tau * totals, start, jitter / 10)
        if rough:
            return Vertex(near)
        return _settle(space, Ruler.of(space, rows.x), shaken, tau * totals, near, 0)

    is_quick = rows.x.size * rows.x.width < 20_000  # threads would take longer to start
    return list((map if is_quick else parallel_map)(solve, zip(taus, starts, strict=True)))


def solve_band(
    space: Space, ruler: Ruler, jitter: float, rows: Rows, pull: Floats, start: Floats
) -> Vertex:
    """The optimum for the rows in a band around `start`, or a plane that has left the band."""
    residuals = rows.net_y - rows.x.times(start)
    # About as many rows as the error of Newton's method can put on the wrong side.
    count = int(2 * math.sqrt(rows.x.size * rows.x.width))
    if rows.x.size >= 200 * rows.x.width:
        near = _newton(space, rows, pull, start, residuals)
        if near is not None:
            return _settle(space, ruler, rows, pull, near, count)
    if not is_wide(rows.x, space):
        return Simplex(rows, space).solve(pull, start)
    near = _near(rows, space, pull, start, jitter / 100)
    if np.abs(rows.x.times(near - start)).max() > 1.5 * np.abs(residuals).max() + 100 * jitter:
        return Vertex(near, slack=jitter)
    return _settle(space, ruler, rows, pull, near, 0)


def _near(rows: Rows, space: Space, pull: Floats, start: Floats, precision: float) -> Floats:
    if space.has_levels:
        return Anchored(rows, space).approach(pull, start)
    return approach(rows, space, pull, start, precision)


def _newton(
    space: Space, rows: Rows, pull: Floats, start: Floats, residuals: Floats
) -> Floats | None:
    """A plane near the optimum, if the rows are so thick around `start` that the loss is smooth."""
    x, coef = rows.x, start
    sizes = np.abs(residuals)
    width = float(np.median(sizes[:: 1 + x.size // 5000]))
    curvature = products(x, rows.weighted(np.multiply(sizes <= width, 0.5))).compact(x)
    if not (width and curvature.diagonal().all()):
        return None
    whitener, weight = whiten(curvature), float(weights_of(rows).mean())
    for _ in range(6):
        gradient = x.transposed_times(rows.weighted((residuals < 0).astype(np.float64))) - pull
        effects = whitener.matrix @ gradient
        coef = coef - width * effects @ whitener.matrix
        # The gradient is now no more than that of a few rows for each column.
        if effects @ effects < 100 * weight * x.width**2 / x.size:
            return coef
        residuals = rows.net_y - x.times(coef)
    return None


def _settle(
    space: Space, ruler: Ruler, rows: Rows, pull: Floats, near: Floats, count: int
) -> Vertex:
    """The optimum, by the simplex method on `count` or more of the rows nearest to a plane."""
    distances = np.abs(rows.net_y - rows.x.times(near)) / ruler.spread(rows.x)
    least = 2 * rows.x.width + 2 * sum(cells.size for cells in rows.x.cells)
    count = min(max(count, least), len(distances) - 1)
    reach = float(np.partition(distances, count)[count]) * (1 + 1e-9)

    def solve(rows: Rows, pull: Floats, start: Floats) -> Vertex:
        return (Anchored if space.has_levels else Simplex)(rows, space).solve(pull, start)

    return finish(LocalBlocks([rows]), ruler, [Band(0.0, near, -reach, reach)], solve, pull)[0]
