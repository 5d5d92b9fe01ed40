"""Held-out scores of an lm without refitting: a fold's sums are taken from those of all rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Block, Floats, Integers
from ogive.distributions.continuous import StudentT
from ogive.formula.design import Design
from ogive.formula.times import UNITS
from ogive.inference.forecasts import Forecast
from ogive.models.lm import LinearModel
from ogive.numerics.cholesky import MOST_GROWTH, whiten
from ogive.numerics.matrix import QuadraticForm, Rows
from ogive.numerics.products import products
from ogive.validation.samples import Sample
from ogive.validation.scores import SCORES, Scorer

_LEVEL_LEARNERS = ("factor", "as.factor", "ordered", "as.ordered", "relevel", "C", "interaction")
# Blocks sorted by fold serve both passes while they take no more than this.
_KEPT_BYTES = 2**28
_ZERO = np.zeros(1)


def can_shortcut(fit: Any) -> bool:
    """Whether refitting on a fold would give the same predictions as subtracting it does."""
    is_plain = isinstance(fit, LinearModel) and fit.estimates.robust is None
    return is_plain and fit.df_residual > 1 and fit.rank > 0 and _has_fixed_span(fit.design)


def _has_fixed_span(design: Design) -> bool:
    """Whether the columns span the same functions whatever rows they were learned from."""
    terms = design.terms
    alone = set(terms.variables) - {
        label for term in terms.terms if len(term) > 1 for label in term
    }
    return all(
        text.partition("(")[0] in _LEVEL_LEARNERS
        or (text.startswith(("poly(", "scale(")) and terms.intercept and text in alone)
        for text in design.scope.learned.keys() - {UNITS}
    )


def left_out(fit: LinearModel, score: Callable[[Floats, Floats], Floats]) -> Floats:
    """`score(errors, spreads)` of each row as the others predict it, from its leverage."""
    measure = fit.measurer()

    def step(rows: Rows) -> Floats:
        local, found = measure(rows)
        free = np.where(found.hat < 1, 1 - found.hat, np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            spreads = found.sigma / np.sqrt(rows.weighted(free))
        scores = score(local.residuals / free, spreads)
        return scores if rows.w is None else scores[..., rows.w > 0]

    return np.hstack(list(fit.training.rows.results(step)))


def leave_one_out(fit: LinearModel, scorer: Scorer) -> Floats:
    """The scores of each row that the fit used."""
    df = fit.df_residual - 1
    return left_out(fit, lambda y, spreads: scorer(y, Forecast(_ZERO, StudentT(0, spreads, df))))


class _Without(NamedTuple):
    """The fit without one fold. `change` is to the working coefficients."""

    change: Floats
    variance: float
    df: int
    form: QuadraticForm


class _InLongBlocks(Sample):
    """The work is on one fold of a block at a time, which should not be too short."""

    def _blocks(self, names: Sequence[str], rows: int) -> Blocks[Block]:
        return super()._blocks(names, 3 * rows)


def k_fold(fit: LinearModel, sample: Sample, folds: Integers, scorer: Scorer) -> Floats | None:
    """The totals of the scores and, last, the counts, for each fold; None if one needs a refit."""
    local, count = fit.localiser(), int(folds.max()) + 1
    selection = fit.training.selection._replace(subset=None)

    def by_fold(rows: Rows) -> list[Rows]:
        """The working columns and the residuals of each fold's rows in a block."""
        here, labels = local(rows), folds[rows.place.start :][: rows.place.size]
        ordered = Rows(here.z, here.residuals, rows.w).take(labels.argsort(kind="stable"))
        ends = np.bincount(labels, None, count).cumsum().tolist()
        return [ordered.take(slice(*pair)) for pair in pairwise([0, *ends])]

    source = _InLongBlocks(sample.data, sample.size, sample)
    rows = replace(fit.training, source=source, selection=selection).rows
    blocks = rows.keep(by_fold, lambda parts: sum(p.x.dense.nbytes for p in parts), _KEPT_BYTES)
    shape = rows.first(lambda block: fit.estimates.basis.apply(block.x.without_rows()))
    sums = blocks.reduce(lambda parts: tuple(map(_sums, parts)))
    others = list(_fits_without([(gram.assemble(shape), *rest) for gram, *rest in sums], shape))
    if len(others) < count:
        return None
    degrees = np.array([other.df for other in others])

    def score(parts: list[Rows]) -> Floats:
        totals = np.zeros((len(SCORES) + 1, count))
        totals[-1] = sizes = np.array([len(part.y) for part in parts])
        # Folds differ in size by one at most, so that a block is scored in one or two calls.
        for df in np.unique(degrees[sizes > 0]):
            chosen = np.flatnonzero((degrees == df) & (sizes > 0))
            scores = _scores(*_held_out([(parts[k], others[k]) for k in chosen]), df, scorer)
            totals[:-1, chosen] = np.add.reduceat(scores, sizes[chosen].cumsum() - sizes[chosen], 1)
        return totals

    return blocks.reduce(score)


def _sums(part: Rows) -> tuple[Any, ...]:
    weighted = part.weighted(part.y)
    return (
        products(part.x, part.w),
        part.x.transposed_times(weighted),
        weighted.dot(part.y),
        len(part.y),
    )


def _fits_without(sums: list[tuple[Any, ...]], shape: Any) -> Iterator[_Without]:
    """Stops at a fold that holds nearly all there is of some column, or of the residuals."""
    totals: list[Any] = [sum(field) for field in zip(*sums, strict=True)]
    for own in sums:
        gram, gradient, squares, rows = (a - b for a, b in zip(totals, own, strict=True))
        if (gram.diagonal() < 1e-4 * totals[0].diagonal()).any() or rows <= len(gram):
            return
        whitener = whiten(gram)
        change, df = whitener.solve(gradient), rows - len(gram)
        rss = squares - change @ gradient
        if whitener.growth.max() > 10 * MOST_GROWTH or rss <= 1e-4 * totals[2]:
            return
        yield _Without(change, rss / df, df, shape.quadratic_form(whitener.inverse()))


def _scores(errors: Floats, spreads: Floats, df: int, scorer: Scorer) -> Floats:
    """Scored against one standard t, which is much quicker than one for each row, and scaled."""
    scores = scorer(errors / spreads, Forecast(_ZERO, StudentT(0, 1, df)))
    for name in ("rmse", "rmse", "mae", "crps", "pinball", "width"):  # the first is a square
        scores[SCORES.index(name)] *= spreads
    scores[SCORES.index("log_score")] += np.log(spreads)
    return scores


def _held_out(folds: list[tuple[Rows, _Without]]) -> tuple[Floats, Floats]:
    """The errors of prediction in some folds, and their scales."""
    pieces = [(part.y, fit.form(part.x), part.x.times(fit.change)) for part, fit in folds]
    residuals, leverages, changes = map(np.concatenate, zip(*pieces, strict=True))
    weights = [part.w for part, _ in folds if part.w is not None]
    noise = 1 / np.concatenate(weights) if weights else 1
    variances = np.repeat([fit.variance for _, fit in folds], [len(part.y) for part, _ in folds])
    return residuals - changes, np.sqrt(variances * (noise + leverages))
