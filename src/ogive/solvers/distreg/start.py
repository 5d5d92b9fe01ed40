"""Before a distributional regression iterates: check the data, decide ranks, and find a start."""

from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.errors import OgiveError
from ogive.formula.frame import row_name
from ogive.formula.prepare import no_rows_left
from ogive.numerics.cholesky import Whitener
from ogive.numerics.least_squares import Counts, Solution, least_squares
from ogive.numerics.matrix import Matrix, Rows
from ogive.solvers.distreg.families import Family
from ogive.solvers.distreg.problem import Likelihood, Parts


class Start(NamedTuple):
    """Where the iterations begin, and what the passes so far have learned."""

    likelihood: Likelihood
    coef: Floats
    shapes: list[Matrix]  # of each parameter's blocks
    whiteners: list[Whitener]  # of each parameter's working columns
    counts: Counts
    total_weight: float
    whole_weights: bool
    size: float  # the root mean square of the transformed response
    usual_sigma: float  # on the scale of its link
    least_sigma: float  # below this, sigma measures nothing but rounding


def find_start(blocks: Blocks[Parts], family: Family) -> Start:
    """Least squares for mu, and constants for the other parameters."""
    total_weight, fractions, squares = blocks.reduce(lambda parts: _survey(parts[0], family))
    if not total_weight:
        raise no_rows_left()
    mu = least_squares(blocks.map(lambda parts: _transformed(parts[0], family)), compact=True)
    size, spread = np.sqrt(squares / total_weight), np.sqrt(mu.rss / total_weight)
    rounding = max(4e-15 * size, 1e-10 * spread)
    if spread <= rounding and not family.discrete:
        raise OgiveError(
            "The likelihood is unbounded: the formula fits the response exactly, so sigma would "
            "be 0. Check that the response varies, and that there are more rows than coefficients."
        )
    constants = family.start(spread, size)
    solutions = [mu, *(constant_fit(blocks, j, c) for j, c in enumerate(constants, start=1))]
    shapes = blocks.first(lambda parts: [rows.x.without_rows() for rows in parts])
    if not family.discrete and (shapes[1].width > 1 or not shapes[1].intercept):
        _refuse_lone_rows(blocks, mu, solutions[1])
    return Start(
        Likelihood(family, tuple(solution.basis for solution in solutions)),
        np.concatenate([solution.working for solution in solutions]),
        shapes,
        [solution.whitener for solution in solutions],
        mu.counts,
        total_weight,
        not fractions,
        size,
        constants[0],
        -np.inf if family.discrete else family.start(rounding, size)[0],
    )


def constant_fit(blocks: Blocks[Parts], j: int, value: float) -> Solution:
    """The coefficients that bring parameter `j`'s predictor closest to one value in all rows."""
    rows = blocks.map(lambda parts: parts[j]._replace(y=np.full(parts[j].x.size, value)))
    return least_squares(rows, refine=False)


def _transformed(rows: Rows, family: Family) -> Rows:
    y = rows.y if rows.w is None else np.where(rows.w > 0, rows.y, 0.5)
    return rows._replace(y=family.transform(y))


def _survey(rows: Rows, family: Family) -> tuple[float, int, float]:
    """The total weight, how many weights are not whole, and the sum of squares."""
    if family.support is not None:
        wrong = np.flatnonzero(rows.weighted(np.where(family.support.holds(rows.y), 0.0, 1.0)))
        if wrong.size:
            raise OgiveError(
                f"The {family.name} family needs {family.support.text}, but "
                f"{row_name(rows.place, wrong[0])} has {rows.y[wrong[0]]:.6g}. "
                "Choose another family, or leave such rows out with subset=."
            )
    y = _transformed(rows, family).y
    squares = float(rows.weighted(y) @ y)
    if rows.w is None:
        return len(y), 0, squares
    return float(rows.w.sum()), int(np.count_nonzero(rows.w % 1)), squares


def _refuse_lone_rows(blocks: Blocks[Parts], mu: Solution, sigma: Solution) -> None:
    """A row with leverage 1 has a sigma of its own, which goes to 0 as mu passes through it.

    The iterations cannot be left to find that out: they may well stop at a local maximum.
    """
    inverse, basis = sigma.whitener.inverse(), sigma.basis
    form = blocks.first(lambda parts: basis.apply(parts[1].x).quadratic_form(inverse))

    def check(parts: Parts) -> int:
        rows = parts[1]
        lone = np.flatnonzero(rows.weighted(form(basis.apply(rows.x))) > 1 - 1e-9)
        if lone.size:
            raise OgiveError(
                f"The likelihood is unbounded: {row_name(rows.place, lone[0])} is a "
                "group of one row in the formula for sigma, so its sigma can shrink to 0. Merge "
                "its level with another, leave it out, or simplify that formula."
            )
        return 0

    if mu.basis.rank:
        blocks.reduce(check)
