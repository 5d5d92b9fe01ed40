"""`evaluate`: how well fits predict given rows."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Block, Floats, Integers
from ogive.data.sources import Source, as_source, restarting
from ogive.data.tables import Table, make_table
from ogive.errors import OgiveError, gathered_warnings, warn
from ogive.formula.model_data import ModelData
from ogive.inference.forecasts import forecast
from ogive.models.base import Fit
from ogive.report.numbers import counted
from ogive.validation.samples import (
    Sample,
    check_responses,
    named_fits,
    needed_columns,
    single_fit,
    used_rows,
)
from ogive.validation.scores import SCORES, Scorer, mean_scores
from ogive.validation.strata import Strata


class _Totals(NamedTuple):
    sums: Floats  # scores x fits x strata
    counts: Integers
    unscored: int  # rows with a response that only some of the fits could predict
    warnings: list[str]


@restarting
def evaluate(
    fits: Any,
    data: Any = None,
    *,
    level: float = 0.9,
    by: str | Sequence[str] | None = None,
    bins: int | Sequence[float] | None = None,
    tau: float | Sequence[float] | None = None,
) -> Table:
    """Score fits side by side, on the rows that have a response and that all of them can predict.

    The columns are rmse, mae, crps, log_score (minus the log density) and pinball, where lower is
    better, and the coverage and mean width of the central `level` prediction interval.

    Args:
        fits: A fit, or a dict of fits by name.
        data: The rows to score, with their responses; by default the training rows.
        level: Of the prediction intervals.
        by: Columns or expressions; each of their groups is scored on its own.
        bins: Cuts a numeric `by` into so many bins of equal count, or at these edges.
        tau: The quantiles of the pinball loss; by default the median and the interval's ends.

    >>> import ogive as og
    >>> fit = og.lm("dist ~ speed", og.datasets.load("cars"))
    >>> og.evaluate(fit, by="speed", bins=2).select("speed", "n", "coverage").rows()
    [('[4,15]', 26, 0.96...), ('(15,25]', 24, 0.875)]
    """
    named, scorer = named_fits(fits, "evaluate"), Scorer.of(level, tau)
    first = next(iter(named.values()))
    source = as_source(data) if data is not None else _training_source(list(named.values()))
    source.check_unchanged()
    strata = Strata.learn(source, by, bins)
    if source.in_memory:
        new = None if data is None else source
        totals = _score(list(named.values()), new, scorer, strata.codes(source), strata.size)
    else:
        totals = _stream(list(named.values()), source, scorer, strata, is_training=data is None)
    _report(totals)
    check_responses(named.values())
    seen = np.flatnonzero(totals.counts)
    means = mean_scores(totals.sums[:, :, seen], totals.counts[seen]).reshape(len(SCORES), -1)
    columns = {
        "model": [name for name in named for _ in seen],
        **strata.keys(np.tile(seen, len(named)), taken={"model", "n", *SCORES}),
        "n": np.tile(totals.counts[seen], len(named)),
    }
    library = first.library if isinstance(data, dict) else source.library
    return make_table(columns | dict(zip(SCORES, means, strict=True)), library)


def _training_source(fits: list[Any]) -> Source:
    held: list[Any] = [fit.data if isinstance(fit, Fit) else fit.grouping for fit in fits]
    if None in held:
        raise OgiveError("A loaded model holds no training rows. Pass the rows to score as data=.")
    sources = [rows.source for rows in held]
    if sources[0].in_memory and len({source.size for source in sources}) > 1:
        raise OgiveError("The fits were made on different data. Pass the rows to score as data=.")
    return sources[0]


# Densities of zero in some rows and of infinity in others leave the log score undefined.
@np.errstate(invalid="ignore")
def _score(
    fits: list[Any], new: Source | None, scorer: Scorer, codes: Integers | None, size: int
) -> _Totals:
    with gathered_warnings() as found:
        scores = [scorer(fit.observed(new), forecast(fit, new)) for fit in fits]
    is_scored = np.array([~np.isnan(each[0]) for each in scores])
    common = is_scored.all(axis=0)
    rows: Any = slice(None) if common.all() else np.flatnonzero(common)
    if codes is None:
        sums = np.array([s[:, rows].sum(1, keepdims=True) for s in scores])
        counts = common.sum(keepdims=True)
    else:
        sums = np.array([[np.bincount(codes[rows], v[rows], size) for v in s] for s in scores])
        counts = np.bincount(codes[rows], None, size)
    unscored = int(is_scored.any(axis=0).sum() - common.sum())
    return _Totals(sums.swapaxes(0, 1), counts, unscored, found)


def _stream(
    fits: list[Fit], source: Source, scorer: Scorer, strata: Strata, is_training: bool
) -> _Totals:
    """The same totals, a block at a time."""
    needs = (needed_columns(single_fit(fit, "evaluate, on a stream,"), source) for fit in fits)
    blocks = source.blocks(
        list(dict.fromkeys([*(n for names in needs for n in names), *strata.columns]))
    )
    like = Sample(dict.fromkeys(source.names, np.empty(0)), 0, source)
    chosen = [ModelData(like, f.designs, f.training.selection) for f in fits] if is_training else []

    def step_for(models: list[Fit]) -> Callable[[Block], _Totals]:
        def step(block: Block) -> _Totals:
            sample = Sample(block.columns, block.size, like)
            for data in chosen:
                sample = sample.take(np.flatnonzero(used_rows(data, sample)))
            return _score(models, sample, scorer, strata.codes(sample), strata.size)

        return step

    # One block here first, so that what the fits work out from their own rows can travel alone.
    step_for(fits)(blocks.first(lambda block: block))
    with np.errstate(invalid="ignore"):
        return blocks.reduce(step_for([_without_rows(fit) for fit in fits]))


def _without_rows(fit: Fit) -> Fit:
    light = copy.copy(fit)
    inner = {k: _without_rows(v) for k, v in vars(fit).items() if isinstance(v, Fit)}
    vars(light).update(inner, data=None)
    return light


def _report(totals: _Totals) -> None:
    if not totals.counts.sum():
        raise OgiveError(
            "No row has both a response and a prediction, so there is nothing to score."
        )
    for message in list(dict.fromkeys(totals.warnings))[:3]:
        warn(message)
    if totals.unscored:
        warn(
            f"All scores leave out {counted(totals.unscored, 'row')} that some fit cannot predict."
        )
