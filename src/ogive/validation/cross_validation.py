"""`cross_validate`: how well models predict rows that they were not fitted to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ogive.data.columns import Floats, Integers, Mask, small_codes
from ogive.data.progress import track
from ogive.data.tables import Table, from_rows
from ogive.errors import OgiveError, check_count, gathered_warnings, warn
from ogive.formula.frame import Frame
from ogive.inference.forecasts import forecast, rmse
from ogive.models.base import Fit
from ogive.report.numbers import counted
from ogive.validation import linear_folds
from ogive.validation.samples import (
    Sample,
    check_responses,
    group_codes,
    named_fits,
    refit,
    refittable,
    renumbered,
    seed_sequence,
    training_sample,
    used_rows,
)
from ogive.validation.scores import SCORES, Scorer, mean_scores

MOST_REPEATS = 1000
MOST_REFITS = 100_000


def cross_validate(
    fits: Any,
    folds: int | str | Sequence[Any] = 10,
    *,
    seed: int | None = 0,
    repeats: int = 1,
    groups: Any = None,
    level: float = 0.9,
    tau: float | Sequence[float] | None = None,
) -> Table:
    """Refit each model without each fold, and score its predictions for that fold.

    All fits get the same folds, of the rows that all of them use. Knots, means and other things
    that a formula learns are learned anew in each fold. The table has `train_rmse`, and then each
    score of `evaluate` over the held-out rows with its standard error between folds.

    Args:
        fits: A fit, or a dict of fits by name, made on the same data.
        folds: Their number, "loo" to leave out one row (or group) at a time, or a label for each
            row: a column's name, or the labels themselves.
        seed: Of the random folds; None draws new ones each time.
        repeats: How many random partitions to average over.
        groups: A column, or a label for each row, whose groups are each kept within one fold.
        level: Of the prediction intervals.
        tau: The quantiles of the pinball loss.

    >>> import ogive as og
    >>> cars = og.datasets.load("cars")
    >>> fits = {degree: og.lm(f"dist ~ poly(speed, {degree})", cars) for degree in (1, 2, 8)}
    >>> og.cross_validate(fits, "loo")["rmse"].round(1).to_list()
    [15.7, 15.6, ...]
    """
    named, scorer = named_fits(fits, "cross_validate"), Scorer.of(level, tau)
    models = [refittable(fit, "cross_validate") for fit in named.values()]
    samples = [training_sample(fit, "cross_validate()") for fit in models]
    number, units = _plan(models[0], folds, groups)
    if not (used := _common_rows(models, samples, units)).all():
        samples = [sample.take(np.flatnonzero(used)) for sample in samples]
        units = None if units is None else renumbered(units[used])
    partitions = _partitions(number, samples[0].size, units, repeats, seed)
    table = []
    for name, fit, sample in zip(named, models, samples, strict=True):
        with gathered_warnings() as found:
            whole = fit if fit.nobs == sample.size else refit(fit, sample)
            totals = [_fold_totals(whole, sample, partition, scorer) for partition in partitions]
            table.append({"model": name, **_summary(totals, rmse(whole))})
        _report(name, found, sample.size - table[-1]["n"])
    check_responses(models)
    return from_rows(table, models[0].library)


def _plan(fit: Fit, folds: Any, groups: Any) -> tuple[Any, Integers | None]:
    """The number of folds, or "loo", and the groups of rows that stay together."""
    is_loo = isinstance(folds, str) and folds.lower() == "loo"
    if is_loo or not hasattr(folds, "__len__"):
        return "loo" if is_loo else folds, group_codes(fit, "groups", groups)
    if groups is not None:
        raise OgiveError("Labels in folds= already decide the fold of each row. Remove groups=.")
    return "loo", group_codes(fit, "folds", folds)


def _common_rows(fits: list[Fit], samples: list[Sample], units: Integers | None) -> Mask:
    if len({sample.size for sample in samples}) > 1:
        raise OgiveError("The fits were made on different data. Fit them all to the same table.")
    used = np.ones(samples[0].size, bool) if units is None else units >= 0
    for fit, sample in zip(fits, samples, strict=True):
        if fit.nobs < sample.size:
            used &= used_rows(fit.training, sample)
    return used


def _partitions(
    folds: Any, size: int, units: Integers | None, repeats: int, seed: int | None
) -> list[Integers]:
    """The fold of each row, for each repeat."""
    check_count("repeats", repeats, 1, MOST_REPEATS)
    count = size if units is None else int(units.max(initial=-1)) + 1
    if count < 2:
        raise OgiveError("Cross-validation needs at least two rows, groups or fold labels.")
    if folds == "loo":
        return [np.arange(size) if units is None else units]
    number = check_count("folds", folds, 2, count)
    generator = np.random.default_rng(seed_sequence(seed))
    drawn = (_random_folds(generator, count, number) for _ in range(repeats))
    return [each if units is None else each[units] for each in drawn]


def _random_folds(generator: np.random.Generator, count: int, number: int) -> Integers:
    """Folds that differ in size by one at most, with every such partition equally likely."""
    # Shuffling is slow, so most rows draw a fold freely. Only the rest, which even them out, are
    # shuffled; if some fold is already too full, that is all of them.
    sizes = count // number + (np.arange(number) < count % number)
    folds = generator.integers(number + max(number // 9, 1), size=count, dtype=np.int32)
    spare = sizes - np.bincount(folds, minlength=number)[:number]
    if spare.min() < 0:
        folds[:], spare = number, sizes
    folds[np.flatnonzero(folds >= number)] = generator.permutation(np.arange(number).repeat(spare))
    return small_codes(folds, number)


def _fold_totals(fit: Any, sample: Sample, folds: Integers, scorer: Scorer) -> Floats:
    """The total of each score and, last, the number of rows scored: one column a fold."""
    count = int(folds.max()) + 1
    if linear_folds.can_shortcut(fit):
        if count == sample.size:
            scores = linear_folds.leave_one_out(fit, scorer)
            is_scored = ~np.isnan(scores[0])
            return np.vstack([np.where(is_scored, scores, 0), is_scored])
        is_small = count * fit.rank**2 <= 10**7
        if is_small and (totals := linear_folds.k_fold(fit, sample, folds, scorer)) is not None:
            return totals
    if count > MOST_REFITS:
        raise OgiveError(
            f"This needs {count:,} refits; the limit is {MOST_REFITS:,}. Use folds=10."
        )
    numbers = track(range(count), "Folds", count)
    return np.column_stack([_refit_fold(fit, sample, folds, number, scorer) for number in numbers])


@np.errstate(invalid="ignore")
def _refit_fold(fit: Fit, sample: Sample, folds: Integers, number: int, scorer: Scorer) -> Floats:
    try:
        other = refit(fit, sample.take(np.flatnonzero(folds != number)))
    except OgiveError as error:
        raise OgiveError(
            f"Without fold {number + 1}, the model cannot be fitted. {error}"
        ) from error
    held = _with_known_levels(other, sample.take(np.flatnonzero(folds == number)))
    scores = scorer(other.observed(held), forecast(other, held))
    is_scored = ~np.isnan(scores[0])
    return np.append(scores[:, is_scored].sum(axis=1), is_scored.sum())


def _with_known_levels(fit: Fit, held: Sample) -> Sample:
    """The rows whose levels all occur in the other folds."""
    levels = {k: c.levels for design in fit.designs for k, c in design.codings.items() if c.levels}
    if not levels:
        return held

    def step(frame: Frame) -> Integers:
        factors: dict[str, Any] = frame.values
        known = [factors[label].recode(levels[label]).codes >= 0 for label in levels]
        return frame.place.positions()[np.all(known, axis=0)]

    return held.take(np.concatenate(list(fit.rows_of(held).frames.results(step))))


def _summary(repeats: list[Floats], training_error: float) -> dict[str, Any]:
    """Scores pool all held-out rows. Repeats reuse the rows, so they do not shrink the errors."""
    means, variances = np.mean(list(map(_mean_and_variance, repeats)), axis=0)
    scores, errors = mean_scores(means, 1), np.sqrt(variances)
    errors[0] /= 2 * scores[0] or 1  # from the mean square to its root
    row: dict[str, Any] = {
        "n": int(min(r[-1].sum() for r in repeats)),
        "train_rmse": training_error,
    }
    for name, score, error in zip(SCORES, scores.tolist(), errors.tolist(), strict=True):
        row |= {name: score, f"{name}_se": error}
    return row


def _mean_and_variance(totals: Floats) -> tuple[Floats, Floats]:
    sums, counts = totals[:-1], totals[-1]
    folds, rows = np.count_nonzero(counts), counts.sum()
    if folds < 2:
        raise OgiveError(
            "Hardly any held-out row can be predicted. Does each fold have its own levels?"
        )
    with np.errstate(invalid="ignore"):
        mean = sums.sum(axis=1) / rows
        squares = ((sums - mean[:, None] * counts) ** 2).sum(axis=1)
    return mean, squares / rows**2 * folds / (folds - 1)


def _report(name: Any, messages: list[str], unscored: int) -> None:
    if unscored:
        warn(
            f"{name}: {counted(unscored, 'row')} could not be predicted from the other folds (a "
            "level that they lack, or beyond their range), and the scores leave them out."
        )
    elif messages:
        warn(f"{name}: in some folds: {messages[0]}")
