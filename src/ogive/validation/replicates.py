"""Bootstrap replicates: draws of the rows, and the statistic that each draw gives."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from ogive.data.columns import Floats, Integers
from ogive.errors import OgiveError, gathered_warnings
from ogive.formula.parser import parse_formula
from ogive.inference.forecasts import forecast
from ogive.models.base import Fit
from ogive.models.lm import LinearModel
from ogive.numerics.cholesky import MOST_GROWTH
from ogive.numerics.matrix import Rows
from ogive.numerics.products import products
from ogive.validation.samples import Sample, refit

Statistic = Callable[[Any], Mapping[str, float]]
_RESPONSE, _TRIALS = "(response)", "(trials)"


def coefficients(fit: Any) -> dict[str, float]:
    """The default statistic. Several taus give each coefficient once for each."""
    if np.ndim(fit.coef) == 1:
        return dict(fit.coef)
    pairs = enumerate(fit.taus)
    return {f"{name} (tau = {tau:g})": v[k] for k, tau in pairs for name, v in fit.coef.items()}


class Refitter(NamedTuple):
    """Gives the statistic of any model by fitting it again, with NaN where that fails."""

    fit: Fit
    sample: Sample
    statistic: Statistic
    names: list[str]

    def of_counts(self, draws: Iterable[Integers]) -> Floats:
        """For each array of how often each row is drawn."""
        rows = np.arange(self.sample.size)
        return np.array([self._replicate(self.sample.take(rows.repeat(c))) for c in draws])

    def _replicate(self, sample: Sample, formula: str | None = None) -> list[float]:
        # The coefficients of poly() or ns() only compare if the basis stays the same.
        sample.learned = self.fit.design.scope.learned
        try:
            with gathered_warnings():
                other = refit(self.fit, sample, formula)
                values = self.statistic(other)
        except OgiveError:
            return [math.nan] * len(self.names)
        if not _is_coded_alike(self.fit, other):
            return [math.nan] * len(self.names)
        return [values.get(name, math.nan) for name in self.names]

    def residual_drawer(self) -> Callable[[Iterable[Integers]], Floats]:
        """The function that gives each row the residual of the row drawn for it, and fits again."""
        respond, design = self._responder(), self.fit.design
        right = parse_formula(design.terms.text() if design.dot else design.formula).terms.text
        trials = self.fit.rows_of(self.sample, response=True).per_row(_trials)
        if np.isnan(trials).all():
            formula, columns = f"`{_RESPONSE}` ~ {right}", lambda y: {_RESPONSE: y}
        else:
            formula = f"cbind(`{_RESPONSE}`, `{_TRIALS}` - `{_RESPONSE}`) ~ {right}"
            columns = lambda y: {_RESPONSE: np.rint(y * trials), _TRIALS: trials}  # noqa: E731

        def replicates(draws: Iterable[Integers]) -> Floats:
            samples = (self.sample.adding(columns(respond(rows))) for rows in draws)
            return np.array([self._replicate(sample, formula) for sample in samples])

        return replicates

    def _responder(self) -> Callable[[Integers], Floats]:
        y, made = self.fit.observed(self.sample), forecast(self.fit, self.sample)
        distribution = made.distribution
        if distribution is None:
            return lambda rows: made.point + (y - made.point)[rows]
        # Quantile residuals suit any family (Warton, Thibaut and Wang, 2017).
        shares = np.clip(ndtr(distribution.z_score(y)), 1e-15, 1 - 1e-15)
        return lambda rows: distribution.quantile_by_row(shares[rows])


def _trials(rows: Rows) -> Floats:
    return np.full(len(rows.y), np.nan) if rows.trials is None else rows.trials


def _is_coded_alike(fit: Fit, other: Fit) -> bool:
    """Losing a reference level, or a column to aliasing, changes what the coefficients mean."""
    for design, drawn in zip(fit.designs, other.designs, strict=True):
        for label, coding in design.codings.items():
            levels, base = drawn.codings[label].levels, slice(coding.base + 1)
            is_harmless = coding.contrast == "treatment" and levels[base] == coding.levels[base]
            if levels != coding.levels and not is_harmless:
                return False
    if not hasattr(fit, "coef"):
        return True
    own, values = coefficients(fit), coefficients(other)
    return all(math.isnan(own.get(name, 0)) for name, v in values.items() if math.isnan(v))


class Reweighter:
    """Gives the coefficients of an lm by weighting its rows, which are encoded just once."""

    def __init__(self, fit: LinearModel) -> None:
        self.fit, measure = fit, fit.measurer()

        def step(rows: Rows) -> tuple[Rows, Floats]:
            local, found = measure(rows)
            kept: Any = slice(None) if rows.w is None else rows.w > 0
            return Rows(local.z, local.residuals, rows.w).take(kept), found.std_resid[kept]

        self.parts, standardised = zip(*fit.training.rows.results(step), strict=True)
        self.bounds = np.cumsum([len(part.y) for part in self.parts])[:-1]
        # Corrected for leverage and centred (Davison and Hinkley, 1997).
        errors = np.nan_to_num(np.concatenate(standardised)) * fit.sigma
        self.errors = errors - errors.mean()

    def _split(self, per_row: Any) -> Iterable[tuple[Rows, Any]]:
        pieces = np.split(per_row, self.bounds) if len(self.bounds) else [per_row]
        return zip(self.parts, pieces, strict=True)

    def of_counts(self, draws: Iterable[Integers]) -> Floats:
        """For each array of how often each row is drawn."""
        grams, gradients = map(np.array, zip(*map(self._sums, draws), strict=True))
        scale = self.fit.estimates.bread.diagonal() ** 0.5
        values, vectors = np.linalg.eigh(grams * scale * scale[:, None])
        is_null = values < values[:, -1:] / MOST_GROWTH**2
        values[is_null] = np.inf
        along = np.einsum("bji,bj->bi", vectors, gradients * scale) / values
        coef = self._coef(np.einsum("bij,bj->bi", vectors, along) * scale)
        # A draw that lacks a level leaves directions free, and the coefficients that they move.
        basis = self.fit.estimates.basis
        errors = basis.variances(self.fit.estimates.bread)
        for draw in np.flatnonzero(is_null.any(axis=1)):
            moved = basis.coef(vectors[draw][:, is_null[draw]] * scale[:, None])
            coef[draw, (moved**2).sum(axis=1) > 1e-12 * errors] = np.nan
        return coef

    def _sums(self, counts: Integers) -> tuple[Floats, Floats]:
        gram: Any = 0
        gradient: Any = 0
        for part, piece in self._split(counts.astype(float)):
            weights = part.weighted(piece)
            gram = gram + products(part.x, weights).assemble(part.x)
            gradient = gradient + part.x.transposed_times(weights * part.y)
        return gram, gradient

    def residual_drawer(self) -> Callable[[Iterable[Integers]], Floats]:
        """The function that gives each row the residual of the row drawn for it."""

        def gradient(rows: Integers) -> Any:
            pairs = self._split(self.errors[rows])
            return sum(p.x.transposed_times(e if p.w is None else e * p.w**0.5) for p, e in pairs)

        return lambda draws: self._coef(
            np.array(list(map(gradient, draws))) @ self.fit.estimates.bread
        )

    def _coef(self, changes: Floats) -> Floats:
        estimates = self.fit.estimates
        return estimates.coef + estimates.basis.coef(changes.T).T
