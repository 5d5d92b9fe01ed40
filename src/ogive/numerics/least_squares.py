"""Weighted least squares: the one place that solves such a problem and decides its rank.

One pass gathers cross-products, and most problems end there. Cross-products square the condition
number, so a column that is nearly a combination of earlier ones is replaced by what is left of it,
and the pass is repeated; this is the iterated Cholesky QR method, applied only where needed.
Small or very ill-conditioned problems are then refined with compensated residuals (Björck, 1987).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers
from ogive.errors import OgiveError
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import MOST_GROWTH, Whitener, whiten
from ogive.numerics.compact import Compact, Square, principal
from ogive.numerics.compensated import accurate_gradient, accurate_sum
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.products import Products, products

# A column is aliased if what it adds is below this share of its spread about its mean...
ALIASED_SHARE = 1e-8
# ...or within the rounding of the columns that reproduce it, 15-digit text files included.
ROUNDING = 1e-14
SINGLE_ROUNDING = 1e-7
_LEAST_SQUARE = 1e-290


class Counts(NamedTuple):
    """What a pass learns about the rows themselves."""

    rows: int  # with a weight above zero
    missing: int
    log_weights: float


class Solution(NamedTuple):
    """A solved problem. All but `coef` refer to the working columns of `basis`."""

    coef: Floats  # NaN where aliased
    basis: Basis
    working: Floats
    whitener: Whitener
    effects: Floats  # the square of each is the sum of squares that its column explains in turn
    rss: float
    counts: Counts


class _Sums(NamedTuple):
    xx: Products
    xy: Floats
    yy: float
    totals: Floats  # of the weights, and then of each column, where no intercept gives them
    counts: Counts


class _System(NamedTuple):
    """The normal equations for the working columns and the response less `y_centre`."""

    basis: Basis
    xx: Square
    xy: Floats
    yy: float
    y_centre: float
    means: Floats  # times the root of the total weight
    counts: Counts

    def keeping(self, places: Integers) -> _System:
        basis = replace(self.basis, kept=self.basis.kept[places])
        xx, xy, means = principal(self.xx, places), self.xy[places], self.means[places]
        return self._replace(basis=basis, xx=xx, xy=xy, means=means)

    def sizes(self) -> Floats:
        """At most the length that each column had before it was centred."""
        sizes, centre = np.sqrt(self.xx.diagonal()), self.basis.centre
        return sizes if centre is None else sizes + np.abs(centre[self.basis.kept]) * sizes[0]


def least_squares(rows: Blocks[Rows], *, refine: bool = True, compact: bool = False) -> Solution:
    """Regress the response, less any offset, on the columns.

    `refine=False` skips the last digits, for callers that go on to iterate. `compact=True`
    allows a Compact whitener, which spares a large factor its square array.
    """
    shape, centre, y_centre = rows.first(_first_look)
    gather = partial(_gather, rows, shape, y_centre, compact)
    first = gather(Basis(shape.width, np.arange(shape.width), centre))
    system, whitener = _full_rank(gather, shape, first)
    effects = whitener.matrix @ system.xy
    working = effects @ whitener.matrix
    rss = max(system.yy - float(effects @ effects), 0.0)
    if isinstance(whitener.matrix, Compact):
        effects = _in_turn(effects, system, np.flatnonzero(whitener.matrix.spine))
    if y_centre:
        working[0] += y_centre
        effects[0] += y_centre * system.means[0]
    coef = system.basis.coef(working)
    solution = Solution(coef, system.basis, working, whitener, effects, rss, system.counts)
    return _refine(rows, solution, first, system) if refine and len(working) else solution


def _in_turn(effects: Floats, system: _System, levels: Integers) -> Floats:
    """From effects with the levels first to the model's order. Their total goes to the first."""
    start, stop = levels[0], levels[-1] + 1
    before = whiten(system.xx[:start, :start]).matrix @ system.xy[:start]
    squares = max(effects[:stop] @ effects[:stop] - before @ before, 0)
    return np.concatenate(
        [before, [math.sqrt(squares)], np.zeros(stop - start - 1), effects[stop:]]
    )


def _first_look(rows: Rows) -> tuple[Matrix, Floats | None, float]:
    """The shape of the blocks, and a value to subtract from each column that is far from zero."""
    x, shape = rows.x, rows.x.without_rows()
    head = slice(0, 64) if rows.w is None else np.flatnonzero(rows.w)[:64]
    sample = np.concatenate([x.dense[:, head], rows.net_y[None, head]])
    if not x.intercept or not sample.size:
        return shape, None, 0.0
    # Subtracting a value within a factor of two is exact, and leaves a constant exactly zero.
    origin = sample[:, 0]
    far = np.abs(sample - origin[:, None]).max(axis=1) < 0.4 * np.abs(origin)
    _, *columns_are_far, y_is_far = far.tolist()
    y_centre = float(origin[-1]) if y_is_far else 0.0
    if not any(columns_are_far):
        return shape, None, y_centre
    stored = np.zeros(x.spans()[-1].stop)
    stored[1 : len(x.dense)] = (origin * far)[1:-1]
    return shape, stored[x.places], y_centre


def count_rows(rows: Rows) -> Counts:
    """The counts for one block."""
    if rows.w is None:
        return Counts(rows.x.size, rows.place.missing, 0.0)
    positive = rows.w if rows.w.all() else rows.w[rows.w > 0]
    return Counts(len(positive), rows.place.missing, float(np.log(positive).sum()))


def _gather(
    blocks: Blocks[Rows], shape: Matrix, y_centre: float, compact: bool, basis: Basis
) -> _System:
    def step(rows: Rows) -> _Sums:
        z, y = basis.apply(rows.x), rows.net_y - y_centre if y_centre else rows.net_y
        with np.errstate(over="ignore", invalid="ignore"):
            weighted = rows.weighted(y)
            xx, xy, yy = products(z, rows.w), z.transposed_times(weighted), float(weighted.dot(y))
        totals = np.empty(0)
        if not z.intercept:
            weights = rows.weighted(np.ones(z.size))
            totals = np.append(weights.sum(), z.transposed_times(weights))
        return _Sums(xx, xy, yy, totals, count_rows(rows))

    sums = blocks.reduce(step)
    xx = (sums.xx.compact if compact else sums.xx.assemble)(basis.apply(shape))
    if not math.isfinite(xx.trace() + sums.yy):
        raise OgiveError("Some values are too large to square (beyond 1e150). Use larger units.")
    if xx.diagonal().min(initial=sums.yy) < _LEAST_SQUARE:
        _check_underflow(xx.diagonal(), sums)
    weight, totals = (sums.totals[0], sums.totals[1:]) if len(sums.totals) else (xx[0, 0], xx[0])
    means = totals / math.sqrt(weight or 1)
    return _System(basis, xx, sums.xy, sums.yy, y_centre, means, sums.counts)


def _check_underflow(squares: Floats, sums: _Sums) -> None:
    """A column whose squares vanish, though its products with the response do not, is not zero."""
    if sums.xy[np.minimum(squares, sums.yy) < _LEAST_SQUARE].any():
        raise OgiveError("Some values are too small to square (below 1e-145). Use smaller units.")


def _full_rank(
    gather: Callable[[Basis], _System], shape: Matrix, first: _System
) -> tuple[_System, Whitener]:
    """Drop aliased columns and replace ill-conditioned ones, until the system is sound."""
    lengths = first.xx.diagonal()
    varies = lengths > (0 if first.basis.centre is None else (ROUNDING * first.sizes()) ** 2)
    if not varies.all():
        first = first.keeping(np.flatnonzero(varies))
    system = first
    for _ in range(10 + 4 * shape.width):
        whitener = whiten(system.xx)
        if whitener.growth.max(initial=1) <= MOST_GROWTH:
            return system, whitener
        suspects = np.flatnonzero(whitener.growth > MOST_GROWTH)
        combinations = whitener.matrix[suspects] / whitener.matrix.diagonal()[suspects, None]
        basis = system.basis.replacing(suspects, combinations)
        system = gather(basis)
        aliased = _aliased(system, first, shape)
        if len(aliased):
            system = first = first.keeping(np.delete(np.arange(basis.rank), aliased))
    raise OgiveError("The columns are too nearly dependent to be told apart. Remove some terms.")


def _aliased(system: _System, first: _System, shape: Matrix) -> Integers:
    """The places of the replaced columns of which next to nothing is left."""
    basis, places = system.basis, system.basis.replaced
    assert places is not None and basis.recipes is not None
    size, spread = first.sizes(), np.sqrt(np.maximum(first.xx.diagonal() - first.means**2, 0))
    floor = np.maximum(ALIASED_SHARE * spread, ROUNDING * size)
    single = np.minimum(SINGLE_ROUNDING * size, 1e-4 * spread)
    floor = np.where(np.isin(basis.kept, shape.coarse), np.maximum(floor, single), floor)[places]
    left, recipes = np.sqrt(system.xx.diagonal()[places]), np.abs(basis.recipes)
    is_aliased = left <= np.maximum(floor, ROUNDING * (recipes @ size))
    # A later column may seem aliased only by leaning on an earlier one that is about to go.
    leaning = recipes[:, places[is_aliased]] @ left[is_aliased]
    is_first = np.cumsum(is_aliased) == 1
    return places[is_aliased & (is_first | ((left <= floor) & (leaning <= 100 * floor)))]


def _refine(rows: Blocks[Rows], solution: Solution, first: _System, system: _System) -> Solution:
    """Spend further passes where the size is small or much precision was lost."""
    basis = solution.basis
    values, loss = solution.counts.rows * basis.width, solution.whitener.growth.max()
    if basis.replaced is not None:
        loss = (first.xx.diagonal()[basis.kept] / system.xx.diagonal()).max() * loss
    # The residual sum of squares came from a difference, which cancels in a very close fit.
    if basis.replaced is not None or solution.rss * MOST_GROWTH < _explained(solution, system):
        solution = _correct(rows, solution)
    worthwhile = values <= (100_000 if loss > 1e4 else 2000 if loss > 100 else 300) or loss > 1e12
    if worthwhile and basis.width <= 100:
        for _ in range(2 if loss > 1e12 else 1):
            solution = _correct_accurately(rows, solution)
    return solution


def _explained(solution: Solution, system: _System) -> float:
    """The size of the terms from which the residual sum of squares was taken."""
    slopes = solution.working.copy()
    slopes[0] -= system.y_centre
    return system.yy + float((slopes * slopes).dot(system.xx.diagonal()))


def _correct(blocks: Blocks[Rows], solution: Solution) -> Solution:
    """Regress the residuals on the working columns, and add the result."""
    basis, working = solution.basis, solution.working

    def step(rows: Rows) -> tuple[Floats, float]:
        z = basis.apply(rows.x)
        residuals = rows.net_y - z.times(working)
        weighted = rows.weighted(residuals)
        return z.transposed_times(weighted), float(weighted @ residuals)

    gradient, squares = blocks.reduce(step)
    change = solution.whitener.solve(gradient)
    rss, better = max(squares - float(change @ gradient), 0.0), working + change
    return solution._replace(coef=basis.coef(better), working=better, rss=rss)


def _correct_accurately(blocks: Blocks[Rows], solution: Solution) -> Solution:
    """The same correction for the model's own coefficients, in twice the precision."""
    basis = solution.basis
    kept, coef = basis.kept, solution.coef[basis.kept]

    def step(rows: Rows) -> tuple[Floats, Floats, float]:
        return accurate_gradient(rows.x.to_array().T[kept], rows.net_y, rows.w, coef)

    highs, lows, squares = zip(*blocks.results(step), strict=True)
    total = highs[0] if len(highs) == 1 else accurate_sum(np.array(highs), np.array(lows))[0]
    gradient = basis.working_totals(total)
    change = solution.whitener.solve(gradient)
    rss = max(sum(squares) - float(change @ gradient), 0.0)
    return solution._replace(coef=basis.padded(coef + basis.kept_coef(change)), rss=rss)
