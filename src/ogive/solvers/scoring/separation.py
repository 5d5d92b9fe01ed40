"""Separation: a direction in which the likelihood rises for ever (Albert and Anderson, 1984).

Along it some rows come to be fitted perfectly, and the others do not move. Newton steps that never
shrink only suggest which rows those are. Separation is declared on proof alone: a direction that
is checked against every row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Mask
from ogive.distributions.families import Family, family_of
from ogive.numerics.basis import Basis
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.products import cross
from ogive.solvers.scoring.likelihood import Likelihood, held, only
from ogive.solvers.scoring.newton import iterates, restricted

# A separated row moves about 1 on the logit scale in each step, and over 0.02 with any link.
_LEAST_MOVE = 2e-3
_NEGLIGIBLE_SHARE = 1e-8


@dataclass(frozen=True, eq=False)
class Separation:
    """Directions to infinity among the working coefficients, each far outrunning the next."""

    directions: Floats  # one in each row
    slacks: Floats  # for each, the most that rounding moves a row that stays
    free: Floats  # for each, a blend of all directions that the remaining rows cannot see
    rows: int  # that are fitted perfectly

    def sides(self, z: Matrix) -> Floats:
        """-1 or 1 for each row whose linear predictor goes that way to infinity, or else 0."""
        return _first_signs(z.times(self.directions.T), self.slacks[:, None])

    def remaining(self, rows: Rows) -> Rows:
        """The rows of working columns that are not separated."""
        return only(rows, self.sides(rows.x) == 0)

    def followed_by(self, later: Separation, basis: Basis) -> Separation:
        """With the separation that was found, on `basis`, among the remaining rows."""
        directions, free = (
            np.nan_to_num(basis.coef(d.T)).T for d in (later.directions, later.free)
        )
        return Separation(
            np.vstack([self.directions, directions]),
            np.concatenate([self.slacks, later.slacks]),
            np.vstack([self.free, free]),
            self.rows + later.rows,
        )

    def limits(self, coef: Floats, basis: Basis, units: Floats) -> Floats:
        """The model's coefficients at the limit: finite, infinite, or NaN if any value will do.

        `units` holds a size for each coefficient, such as a standard error.
        """

        def signs(directions: Floats) -> Floats:
            sizes = np.nan_to_num(basis.coef(directions.T).T / units)
            return _first_signs(sizes, _NEGLIGIBLE_SHARE * np.abs(sizes).max(1, keepdims=True))

        sides = signs(self.directions)
        coef = np.where(signs(self.free), np.nan, coef)
        return np.where(sides, np.copysign(np.inf, sides), coef)


def _first_signs(values: Floats, slacks: Floats) -> Floats:
    """For each column, the sign of the first value that is beyond its slack."""
    signs = np.sign(values) * (np.abs(values) > slacks)
    first = signs[0]
    for later in signs[1:]:
        first = np.where(first, first, later)
    return first


def separated_levels(likelihood: Likelihood) -> Separation | None:
    """The commonest kind, found by counting: levels of a factor whose rows all pull one way."""
    family, shape = likelihood.family, likelihood.shape
    plain = [i for i, c in enumerate(shape.cells) if c.values is None and c.contrast is None]

    def step(rows: Rows) -> tuple[Floats, ...]:
        pull, cells = family.pull(rows.y), [rows.x.cells[i] for i in plain]
        return tuple(np.array([c.totals(pull), np.bincount(c.codes, None, c.size)]) for c in cells)

    direction, blend = np.zeros((2, shape.width))
    tallies = likelihood.blocks.reduce(step) if plain else ()
    for i, (pulls, counts) in zip(plain, tallies, strict=True):
        sides = np.sign(pulls) * (np.abs(pulls) == counts)
        if sides.any():
            shares = np.abs(sides) * np.random.default_rng(i).uniform(1, 2, len(sides))
            direction += _by_level(shape, i, sides, counts)
            blend += _by_level(shape, i, shares, counts)
    if not direction.any():
        return None
    found = Separation(direction[None], np.array([0.5]), blend[None], 0)
    rows = likelihood.blocks.reduce(lambda r: np.count_nonzero(found.sides(r.x)))
    return replace(found, rows=int(rows))


def _by_level(shape: Matrix, which: int, moves: Floats, counts: Floats) -> Floats:
    """Coefficients that move each level of some cells by so much, as far as columns allow."""
    span = shape.spans()[which + 1]
    columns = np.flatnonzero(shape.is_of_cells(which))
    levels, coef = shape.places[columns] - span.start, np.zeros(shape.width)
    lacking = np.setdiff1d(np.flatnonzero(counts), levels, assume_unique=True)
    if shape.intercept and len(lacking) == 1:  # the baseline is the intercept less all others
        coef[0] = moves[lacking[0]]
    coef[columns] = moves[levels] - coef[0]
    return coef


def find_separation(likelihood: Likelihood, step: Floats, units: Floats) -> Separation | None:
    """The separation that a Newton step points to, if it can be proved.

    Rows that are fitted almost perfectly may move without being separated. A logistic regression
    on the moving rows alone then shows which of them must stay too, and the search narrows.
    """
    blocks, steps, freedom = likelihood.blocks, [step], math.inf
    while True:
        stays = partial(_stays, likelihood.family, np.array(steps))
        axes = _null_space(blocks, stays, units)
        if not 0 < axes.shape[1] < freedom:
            return None
        found = _within(likelihood, axes, stays)
        if found is None or isinstance(found, Separation):
            return found
        steps, freedom = [*steps, found], axes.shape[1]


def _stays(family: Family, steps: Floats, rows: Rows) -> Mask:
    """The rows that cannot be separated, or that one of the steps does not move as they pull."""
    return (family.pull(rows.y) * rows.x.times(steps.T)).min(axis=0) < _LEAST_MOVE


def _within(
    likelihood: Likelihood, axes: Floats, stays: Callable[[Rows], Mask]
) -> Separation | Floats | None:
    """The separation of all rows that `axes` move, or else a step that moves only some of them.

    A logistic regression finds a direction that puts every row on its own side if there is one:
    at the latest, when its deviance is below that of a single row on the wrong side.
    """
    family, blocks = likelihood.family, likelihood.blocks
    blend = axes @ np.random.default_rng(0).uniform(1, 2, axes.shape[1])
    noise = _slack(blocks, blend, stays)

    def is_fixed(rows: Rows) -> Mask:
        return np.abs(rows.x.times(blend)) <= noise

    def as_outcomes(rows: Rows) -> Rows:
        return Rows(rows.x, (family.pull(rows.y) + 1) / 2).take(~is_fixed(rows))

    outcomes = Likelihood(held(blocks, as_outcomes), family_of("binomial"), likelihood.shape)
    objective = restricted(outcomes, np.zeros(len(axes)), axes)
    for here in iterates(objective, np.zeros(axes.shape[1])):
        direction = axes @ here.target
        least, count = _least_margin(outcomes.blocks, direction)
        if least > 0.1:
            slack = _slack(blocks, direction, is_fixed)
            found = Separation(direction[None], np.array([slack]), blend[None], count)
            return found if least > slack else None
        if here.gain < 1e-8 * here.surface.deviance:
            return axes @ here.step
    return None


def _null_space(every: Blocks[Rows], stays: Callable[[Rows], Mask], units: Floats) -> Floats:
    """Columns that span the directions in which none of the rows that stay moves."""
    blocks = held(every, lambda rows: Rows(rows.x, rows.y).take(stays(rows)))
    solution = least_squares(blocks, refine=False, compact=True)
    basis = solution.basis
    aliased = np.delete(np.arange(basis.width), basis.kept)
    axes = np.zeros((basis.width, len(aliased)))
    axes[aliased, np.arange(len(aliased))] = 1
    if len(aliased) and basis.rank:
        products = blocks.reduce(
            lambda rows: cross(basis.apply(rows.x), rows.x.select(aliased), np.ones(rows.x.size))
        )
        axes[basis.kept] = -basis.kept_coef(solution.whitener.solve(products))
    return axes * units[aliased]


def _slack(blocks: Blocks[Rows], direction: Floats, stays: Callable[[Rows], Mask]) -> float:
    """A bound on the moves along `direction` that are only rounding."""

    def step(rows: Rows) -> float:
        moves = np.abs(rows.x.times(direction))
        return float(max(1e-13 * moves.max(initial=0), 100 * moves[stays(rows)].max(initial=0)))

    return max(blocks.results(step))


def _least_margin(outcomes: Blocks[Rows], direction: Floats) -> tuple[float, int]:
    def step(rows: Rows) -> tuple[float, int]:
        margins = (2 * rows.y - 1) * rows.x.times(direction)
        return float(margins.min(initial=math.inf)), len(margins)

    margins, counts = zip(*outcomes.results(step), strict=True)
    return min(margins), sum(counts)
