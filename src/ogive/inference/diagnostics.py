"""Checks of a fit's assumptions: collinearity and unequal variances."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers
from ogive.data.tables import Table, from_rows, one_row
from ogive.errors import OgiveError, listing
from ogive.inference.protocols import Linear, linear
from ogive.inference.term_tests import scaled_test
from ogive.numerics.compact import selector
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Matrix, Rows


def vif(fit: Any) -> Table:
    """How much collinearity inflates the variance of each term (Fox and Monette, 1992).

    For a term of several columns `vif` is the generalised factor, and `scaled`, its 2 df-th root,
    is comparable between terms: it is the factor by which a confidence interval is lengthened.

    >>> import ogive as og
    >>> og.vif(og.lm("mpg ~ wt + hp", og.datasets.load("mtcars")))["vif"].round(2).to_list()
    [1.77, 1.77]
    """
    fit = linear(fit, "vif")
    estimates, first = fit.estimates, int(fit.design.terms.intercept)
    pairs = zip(fit.design.names, estimates.coef, strict=True)
    if lacking := [name for name, value in pairs if not math.isfinite(value)]:
        raise OgiveError(f"{listing(lacking)} has no finite estimate. Remove its term for vif().")
    if not fit.design.terms.terms:
        raise OgiveError("The model has no terms, so there is nothing to be collinear.")
    # Square roots of the slopes' covariance and of its inverse, which keep twice the digits.
    root = np.zeros((fit.rank, fit.rank - first))
    root[first:] = np.linalg.cholesky(estimates.bread[first:, first:])
    root = estimates.basis.kept_coef(root)[first:]
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    terms = fit.design.term_columns()
    sides = [_smaller_side(np.array(columns) - first, len(root)) for columns in terms.values()]
    inverse = np.linalg.solve(root, selector(np.concatenate(sides), len(root)).T).T
    rows = []
    for (label, columns), places in zip(terms.items(), sides, strict=True):
        df, own, inverse = len(columns), inverse[: len(places)], inverse[len(places) :]
        log_factor = _log_determinant(root[places]) + _log_determinant(own)
        factor, scaled = math.exp(log_factor), math.exp(log_factor / (2 * df))
        rows.append({"term": label, "vif": factor, "df": df, "scaled": scaled})
    return from_rows(rows, fit.library)


def _smaller_side(places: Integers, size: int) -> Integers:
    """A term and all the others inflate each other equally."""
    return np.delete(np.arange(size), places) if 2 * len(places) > size else places


def _log_determinant(root: Floats) -> float:
    """Of `root` times its transpose."""
    if len(root) == 1:
        return math.log(root[0] @ root[0])
    return 2 * float(np.log(np.abs(np.diagonal(np.linalg.qr(root.T, "r")))).sum())


def breusch_pagan(fit: Any, *, studentize: bool = True) -> Table:
    """Test whether the variance changes with the predictors, by regressing squared residuals.

    The default is Koenker's version, which does not rely on normal errors. Weighted and glm fits
    use their Pearson residuals.

    >>> import ogive as og
    >>> fit = og.lm("dist ~ speed", og.datasets.load("cars"))
    >>> og.breusch_pagan(fit)["p_value"].round(3).item()
    0.073
    """
    fit = linear(fit, "breusch_pagan")
    solution = least_squares(_squared_residuals(fit), refine=False, compact=True)
    df, explained = solution.basis.rank - 1, float(solution.effects[1:] @ solution.effects[1:])
    if not df or not explained + solution.rss:
        raise OgiveError("breusch_pagan() needs a fit with predictors and residuals that vary.")
    twice_squared_mean = 2 * float(solution.effects[0]) ** 2
    scale = explained + solution.rss if studentize else twice_squared_mean
    return one_row(
        {"df": df, **scaled_test(fit.nobs * explained / scale, df, math.inf)}, fit.library
    )


def _squared_residuals(fit: Linear) -> Blocks[Rows]:
    local = fit.localiser()

    def step(rows: Rows) -> Rows:
        here = local(rows)
        counted = None if rows.w is None else (rows.w > 0).astype(float)
        return Rows(_with_intercept(rows.x), here.scores * here.residuals, counted)

    return fit.training.rows.map(step)


def _with_intercept(x: Matrix) -> Matrix:
    if x.intercept:
        return x
    dense = np.vstack([np.ones(x.size), x.dense])
    return replace(x, dense=dense, order=np.append(0, x.places + 1), intercept=True, coarse=())
