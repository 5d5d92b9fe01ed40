"""`bootstrap`: standard errors and intervals by resampling (Efron and Tibshirani, 1993)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ogive.data.columns import Floats, Integers
from ogive.data.progress import track
from ogive.data.tables import Library, Table, make_table
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError, check_choice, check_count, check_level, listing, warn
from ogive.models.base import Fit
from ogive.models.lm import LinearModel
from ogive.numerics.matrix import LARGE_FACTOR
from ogive.validation.replicates import Refitter, Reweighter, Statistic, coefficients
from ogive.validation.samples import (
    group_codes,
    refittable,
    renumbered,
    seed_sequence,
    training_sample,
    used_rows,
)

MOST_VALUES = 10**8
# The jackknife behind BCa intervals leaves out random groups when there are more units than this.
JACKKNIFE_GROUPS = 200


def bootstrap(
    fit: Any,
    n: int = 2000,
    *,
    seed: int | None = 0,
    method: str | None = None,
    cluster: Any = None,
    statistic: Callable[[Any], Any] | None = None,
) -> Bootstrap:
    """Fit a model again to `n` resamples. A seed gives the same result on any number of threads.

    Args:
        fit: Any fit.
        n: The number of resamples.
        seed: None draws new resamples each time.
        method: "cases", "residuals" or "clusters"; the last if there is a cluster column.
        cluster: A column, or a label a row, whose groups are drawn whole; by default the fit's.
        statistic: A function from a fit to a number, an array or a dict of numbers. The default
            is the coefficients or, for a model without them, the predictions for its own rows.

    >>> import ogive as og
    >>> draws = og.bootstrap(og.lm("dist ~ speed", og.datasets.load("cars")), 2000, seed=1)
    >>> draws.tidy(interval="bca").select("term", "conf_low", "conf_high").row(1)
    ('speed', 3.2..., 4.8...)
    """
    fit = refittable(fit, "bootstrap")
    sample = training_sample(fit, "bootstrap()")
    clusters = group_codes(fit, "cluster", _cluster(fit, method, cluster))
    if fit.nobs < sample.size:
        rows = np.flatnonzero(used_rows(fit.training, sample))
        sample, clusters = sample.take(rows), None if clusters is None else clusters[rows]
    units = np.arange(sample.size) if clusters is None else renumbered(clusters)
    if units.max() < 1 or (clusters is not None and clusters.min() < 0):
        raise OgiveError(
            "Resampling needs two or more rows or clusters, and a cluster for each row."
        )
    measure = _statistic(fit, statistic, sample)
    estimates = measure(fit)
    check_count("n", n, 2, MOST_VALUES // max(len(estimates), 1))
    engine: Refitter | Reweighter = Refitter(fit, sample, measure, list(estimates))
    if isinstance(fit, LinearModel) and statistic is None and 0 < fit.rank < LARGE_FACTOR:
        engine = Reweighter(fit)
    runs = _Runs(engine, units, len(estimates))
    drawing, grouping = seed_sequence(seed).spawn(2)
    replicates = runs.draw(n, drawing, by_residuals=method == "residuals")
    replicates.flags.writeable = False
    values = np.array(list(estimates.values()), float)
    _warn_of_failures(list(estimates), values, replicates)
    return Bootstrap(list(estimates), values, replicates, fit.library, runs, grouping)


def _cluster(fit: Fit, method: str | None, cluster: Any) -> Any:
    check_choice("method", method, (None, "cases", "residuals", "clusters"))
    if method in ("cases", "residuals"):
        if cluster is not None:
            raise OgiveError(f"method='{method}' does not use cluster=. Remove one of them.")
        return None
    given: Any = fit.call.options.get("cluster") if cluster is None else cluster
    is_names = isinstance(given, list | tuple) and len(given) <= 2
    if (is_names and len(given) != 1) or (method == "clusters" and given is None):
        raise OgiveError("Clusters are drawn by one column. Name it with cluster=.")
    return given[0] if is_names else given


def _statistic(fit: Fit, given: Callable[[Any], Any] | None, sample: Any) -> Statistic:
    if given is None and hasattr(fit, "coef"):
        return coefficients
    if given is not None and not callable(given):
        raise OgiveError(
            "statistic= must be a function of a fit, such as lambda f: f.predict(new)."
        )
    function = given or (lambda other: other.predict(sample))

    def named(other: Any) -> Mapping[str, float]:
        values = function(other)
        pairs = values.items() if isinstance(values, Mapping) else enumerate(np.ravel(values))
        try:
            return {str(name): float(value) for name, value in pairs}
        except TypeError, ValueError:
            raise OgiveError(
                "statistic= must give numbers: one, an array of them, or a dict of them by name."
            ) from None

    return named


@dataclass(frozen=True)
class _Runs:
    """Replicates in batches, each with random numbers of its own, so that threads do not matter."""

    engine: Refitter | Reweighter
    units: Integers  # the row's own number, or its cluster's
    width: int

    def _run(self, count: int, batch: Callable[[range], Floats], label: str) -> Floats:
        size = len(self.units)
        each = max(min(100, 10**6 // (size + self.width**2)), 1)
        batches = [range(start, min(start + each, count)) for start in range(0, count, each)]
        # Small fits spend their time in Python, where threads only get in each other's way.
        results = map(batch, batches) if size < 20_000 else parallel_map(batch, batches)
        return np.vstack(list(track(results, label, len(batches))))

    def draw(self, count: int, seeds: np.random.SeedSequence, by_residuals: bool) -> Floats:
        total, root = int(self.units.max()) + 1, seeds.generate_state(4).tolist()
        of_draws = self.engine.residual_drawer() if by_residuals else self._of_draws

        def batch(numbers: range) -> Floats:
            generator = np.random.default_rng([*root, numbers.start])
            return of_draws(generator.integers(total, size=(len(numbers), total)))

        return self._run(count, batch, "Bootstrap")

    def _of_draws(self, draws: Any) -> Floats:
        return self.engine.of_counts(np.bincount(d, None, len(d))[self.units] for d in draws)

    def jackknife(self, seeds: np.random.SeedSequence) -> Floats:
        total = int(self.units.max()) + 1
        count = min(total, JACKKNIFE_GROUPS)
        groups = (np.random.default_rng(seeds).permutation(total) % count)[self.units]

        def left_out(numbers: range) -> Iterator[Integers]:
            return ((groups != number).astype(np.intp) for number in numbers)

        return self._run(
            count, lambda numbers: self.engine.of_counts(left_out(numbers)), "Jackknife"
        )


def _warn_of_failures(names: list[str], estimates: Floats, replicates: Floats) -> None:
    failures = np.where(np.isnan(estimates), 0, np.isnan(replicates).sum(axis=0))
    if failures.any():
        affected = [name for name, count in zip(names, failures, strict=True) if count]
        warn(
            f"Up to {failures.max()} of {len(replicates)} resamples gave no value for "
            f"{listing(affected, 4)} (a rare level was not drawn, or the fit failed), and are left "
            "out. Merging rare levels, or method='residuals', avoids this."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """What `bootstrap` gives. `replicates` is resamples x terms, with NaN where one failed."""

    terms: list[str]
    estimates: Floats
    replicates: Floats
    library: Library
    _runs: _Runs
    _seeds: np.random.SeedSequence

    @cached_property
    def _accelerations(self) -> Floats:
        values = np.ma.masked_invalid(self._runs.jackknife(self._seeds))
        pull = values.mean(axis=0) - values
        return ((pull**3).sum(axis=0) / (6 * (pull**2).sum(axis=0) ** 1.5)).filled(0)

    def vcov(self) -> Floats:
        """The covariance of the replicates."""
        return np.ma.cov(np.ma.masked_invalid(self.replicates), rowvar=False).filled(np.nan)

    def tidy(
        self, conf_int: bool = True, level: float = 0.95, interval: str = "percentile"
    ) -> Table:
        """Each term's estimate, bias, standard error, and "percentile" or "bca" interval.

        >>> import ogive as og
        >>> og.bootstrap(og.lm("dist ~ speed", og.datasets.load("cars")), 200).tidy().columns
        ['term', 'estimate', 'bias', 'std_error', 'conf_low', 'conf_high']
        """
        check_level(level)
        check_choice("interval", interval := str(interval).lower(), ("percentile", "bca"))
        tails = np.array([1 - level, 1 + level]) / 2
        found = np.full((4, len(self.terms)), np.nan)
        is_plain = interval == "percentile" or not conf_int
        for place, column in enumerate(self.replicates.T):
            values, estimate = np.sort(column[~np.isnan(column)]), self.estimates[place]
            if len(values) < 2:
                continue
            with np.errstate(all="ignore"):
                shares = tails
                if not is_plain:
                    shares = _corrected(tails, values, estimate, self._accelerations[place])
                found[:2, place] = values.mean() - estimate, values.std(ddof=1)
                found[2:, place] = _percentiles(values, shares)
        names = ["bias", "std_error", "conf_low", "conf_high"][: 4 if conf_int else 2]
        columns = {"term": self.terms, "estimate": self.estimates}
        return make_table(columns | dict(zip(names, found, strict=False)), self.library)

    def __repr__(self) -> str:
        title = f"Bootstrap of {len(self.replicates):,} resamples, with percentile intervals"
        return f"{title}\n{self.tidy()}"


def _corrected(tails: Floats, values: Floats, estimate: float, acceleration: float) -> Floats:
    """The shares at which a BCa interval ends (Efron, 1987)."""
    is_tied = np.isclose(values, estimate, 1e-12, 0)
    below = (np.where(is_tied, 0.5, values < estimate).sum() + 0.5) / (len(values) + 1)
    bias = special.ndtri(below)
    shifted = bias + special.ndtri(tails)
    return special.ndtr(bias + shifted / np.maximum(1 - acceleration * shifted, 1e-9))


def _percentiles(ordered: Floats, shares: Floats) -> Floats:
    """The values of rank (count + 1) x share, which may be infinite, as under separation."""
    ranks = np.clip(shares * (len(ordered) + 1) - 1, 0, len(ordered) - 1)
    low, high = ordered[np.floor(ranks).astype(int)], ordered[np.ceil(ranks).astype(int)]
    return np.where(low == high, low, low * (1 - ranks % 1) + high * (ranks % 1))
