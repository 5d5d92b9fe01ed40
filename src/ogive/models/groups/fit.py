"""What `by=` gives: the fits of all groups behind one interface."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.grouping import Grouping, Part
from ogive.data.keys import Keys
from ogive.data.progress import track
from ogive.data.sources import as_source
from ogive.data.tables import Library, Table, make_table
from ogive.errors import OgiveError, did_you_mean, gathered_warnings, listing, warn
from ogive.models.base import Fit
from ogive.models.call import Call
from ogive.models.coefficients import Coefficients, UnknownName
from ogive.models.groups import notes
from ogive.models.groups.batch import Batch
from ogive.models.groups.rows import (
    Columns,
    Piece,
    columns_of,
    height,
    in_group_order,
    in_row_order,
    one_tau_after_another,
    without_groups,
)
from ogive.report.numbers import counted
from ogive.report.summary import Summary

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution


class _Match(NamedTuple):
    """Rows in groups of their own, and which fit answers for each of those."""

    rows: Grouping
    places: dict[int, int]  # from the number of a fitted group to its number among `rows`
    is_new: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GroupedFit:
    """One fit for each group, in the order of the keys. `[key]` gives one of them.

    >>> import ogive as og
    >>> fits = og.lm("mpg ~ wt", og.datasets.load("mtcars"), by="cyl")
    >>> fits.keys(), round(fits[6].coef["wt"], 2)
    ([4, 6, 8], -2.78)
    >>> fits.tidy().columns
    ['cyl', 'term', 'estimate', 'std_error', 'statistic', 'p_value']
    """

    call: Call
    group_keys: Keys
    keyless: int  # the rows left out for a missing key
    columns: tuple[str, ...]  # of the data, that the call names
    grouping: Grouping | None  # None once it has been saved and loaded
    batch: Batch | None  # the groups that were solved together
    fits: dict[int, Fit]  # and the others
    reasons: dict[int, str]  # why a group could not be fitted
    cautions: dict[int, tuple[str, ...]]  # the warnings of a group that could

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self.call.formula

    @property
    def by(self) -> tuple[str, ...]:
        """The names of the key columns."""
        return tuple(self.group_keys.columns)

    @property
    def library(self) -> Library:
        return self.group_keys.library

    @property
    def nobs(self) -> int:
        """The rows used, in all groups together."""
        together = 0 if self.batch is None else int(self.batch.solved.nobs.sum())
        return together + sum(fit.nobs for fit in self.fits.values())

    @property
    def _training(self) -> Grouping:
        if self.grouping is None:
            raise OgiveError("A loaded model holds no training rows. Pass data to it.")
        return self.grouping

    @cached_property
    def _groups(self) -> dict[int, None]:
        """The groups that have a fit, in order."""
        together = [] if self.batch is None else self.batch.groups.tolist()
        return dict.fromkeys(sorted([*together, *self.fits]))

    def _fit(self, group: int) -> Any:
        """A group of the batch gets a fit of its own only when one is asked for."""
        return self.fits[group] if group in self.fits or not self.batch else self.batch.fit(group)

    @cached_property
    def coef(self) -> Coefficients:
        """For each coefficient, its values in the order of `keys()`; NaN where a group lacks it.

        >>> import ogive as og
        >>> og.lm("mpg ~ wt", og.datasets.load("mtcars"), by="cyl").coef["wt"].round(2)
        array([-5.65, -2.78, -2.19])
        """
        groups, pieces = np.array(list(self._groups)), list[Piece]()
        if batch := self.batch:
            columns = dict(zip(batch.data.design.names, batch.coef.T, strict=True))
            pieces.append((groups.searchsorted(batch.groups), columns))
        for group, fit in self.fits.items():
            columns = {name: np.array([value]) for name, value in fit.coef.items()}  # type: ignore[attr-defined]
            pieces.append((groups.searchsorted([group]), columns))
        columns = in_row_order(pieces, len(groups))
        return Coefficients(columns, np.array(list(columns.values())))

    def __len__(self) -> int:
        return len(self._groups)

    def keys(self) -> list[Any]:
        """The key of each fitted group: a value or, with several key columns, a tuple."""
        keys = [self.group_keys[group] for group in self._groups]
        return keys if len(self.by) > 1 else [key[0] for key in keys]

    def values(self) -> Iterator[Any]:
        """The fit of each group."""
        return map(self._fit, self._groups)

    def items(self) -> Iterator[tuple[Any, Any]]:
        """Each key with its fit."""
        return zip(self.keys(), self.values(), strict=True)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __contains__(self, key: Any) -> bool:
        return self.group_keys.find(_as_tuple(key)) in self._groups

    def __getitem__(self, key: Any) -> Any:
        key = _as_tuple(key)
        if len(key) != len(self.by):
            raise UnknownName(f"A key has one value for each of {listing(self.by)}.")
        group = self._find(key)
        if group in self.reasons:
            name = self.group_keys.name(group)
            raise UnknownName(f"The group {name} could not be fitted. {self.reasons[group]}")
        return self._fit(group)

    def _find(self, key: tuple[Any, ...]) -> int:
        group = self.group_keys.find(key)
        if group is None or not (group in self._groups or group in self.reasons):
            name = self.group_keys.name_of(key)
            hint = did_you_mean(name, map(self.group_keys.name, list(self._groups)[:1000]))
            raise UnknownName(f"The fit has not seen the group {name}. {hint}")
        return group

    @property
    def failures(self) -> Table:
        """The keys of the groups that could not be fitted, and the `reason` for each."""
        reasons = np.array(list(self.reasons.values()), str)
        return self.group_keys.table(np.array(list(self.reasons), np.intp), {"reason": reasons})

    @property
    def warnings(self) -> Table:
        """The keys of the groups whose fit gave a warning, and each `message`."""
        groups = [group for group, found in self.cautions.items() for _ in found]
        messages = np.array([text for found in self.cautions.values() for text in found], str)
        return self.group_keys.table(np.array(groups, np.intp), {"message": messages})

    def _each[T](self, work: Callable[[int], T], groups: Iterable[int]) -> dict[int, T]:
        """A result for each group, with one warning for them all."""
        results, cautions, groups = {}, {}, list(groups)
        for group in track(groups, "Groups", len(groups)):
            try:
                with gathered_warnings() as cautions[group]:
                    results[group] = work(group)
            except OgiveError as error:
                raise OgiveError(f"For {self.group_keys.name(group)}: {error}") from None
        if lines := notes.by_message(self.group_keys, cautions):
            warn("\n".join(lines))
        return results

    def _stacked(self, ask: Callable[[Any], Any]) -> Table:
        """The tables of the batch and of the other fits, one under another."""
        pieces: list[Piece] = []
        others = list(self.fits)
        if self.batch is not None:
            (table, is_left), groups = ask(self.batch), self.batch.groups
            others += groups[is_left].tolist()
            pieces.append(without_groups(groups, table, is_left))
        for group, table in self._each(lambda g: columns_of(ask(self._fit(g))), others).items():
            pieces.append((np.full(height(table), group), table))
        return self.group_keys.table(*in_group_order(pieces))

    def tidy(self, *arguments: Any, **options: Any) -> Table:
        """The keys, then each group's `tidy()`. It takes the model's own options."""
        if self.batch is None and not hasattr(next(self.values()), "tidy"):
            raise OgiveError(f"{self.call.model}() has no coefficients. Use glance() or augment().")
        if options and self.batch is not None:  # an ordinary fit refuses what it does not know
            next(self.values()).tidy(*arguments, **options)
        return self._stacked(lambda fit: fit.tidy(*arguments, **options))

    def glance(self) -> Table:
        """The keys, then each group's `glance()`."""
        return self._stacked(lambda fit: fit.glance())

    def _match(self, new: Any, options: dict[str, Any]) -> _Match:
        """An array of weights among the options goes along with the rows."""
        if new is None:
            return _Match(self._training, {group: group for group in self._groups}, False)
        source, weights = as_source(new), options.get("weights")
        used = [name for name in source.names if name in (*self.columns, str(weights))]
        source = source.loaded(used, "A prediction by group")
        if not isinstance(weights, str | None):
            source, options["weights"] = source.attach("(weights)", weights), "(weights)"
        rows = Grouping(source, self.by)
        found = {self._find(key): place for place, key in enumerate(rows.keys)}
        if failed := [group for group in found if group in self.reasons]:
            named = notes.named(self.group_keys, failed)
            warn(f"Rows are NaN where their group has no fit: {named}.")
        return _Match(rows, {g: place for g, place in found.items() if g in self._groups}, True)

    def _per_row[T](self, match: _Match, ask: Callable[[Any, Any], T]) -> list[tuple[Integers, T]]:
        """`ask(fit, rows)` for each group, with the positions of those rows."""
        rows, places, is_new = match
        pieces = []
        if self.batch is not None and (pooled := _pooled(self.batch, match, ask)):
            pieces, places = [pooled], {g: place for g, place in places.items() if g in self.fits}

        def work(group: int) -> T:
            return ask(self._fit(group), rows.part(places[group]) if is_new else None)

        pieces += [(rows.rows(places[g]), found) for g, found in self._each(work, places).items()]
        # With no rows to answer for, the shape of the answer still has to come from some fit.
        nowhere = np.empty(0, np.intp)
        return pieces or [(nowhere, ask(next(self.values()), rows.source.take(nowhere)))]

    def _array(self, match: _Match, ask: Callable[[Any, Any], Floats]) -> Floats:
        pieces = self._per_row(match, lambda fit, rows: {"value": ask(fit, rows)})
        return in_row_order(pieces, match.rows.source.size)["value"]

    def predict(self, new: Any = None, **options: Any) -> Any:
        """Each row's prediction from the fit of its group. It takes the model's own options.

        >>> import ogive as og
        >>> fits = og.lm("mpg ~ wt", og.datasets.load("mtcars"), by="cyl")
        >>> fits.predict({"cyl": [8, 4], "wt": [3, 3]}).round(1)
        array([17.3, 22.6])
        """
        match = self._match(new, options)
        source = match.rows.source
        if options.get("interval") is None:
            return self._array(match, lambda fit, rows: fit.predict(rows, **options))
        pieces = self._per_row(match, lambda fit, rows: columns_of(fit.predict(rows, **options)))
        if "tau" not in pieces[0][1]:
            return source.table(in_row_order(pieces, source.size), self.library)
        taus = next(self.values()).taus
        return make_table(one_tau_after_another(pieces, source.size, taus), self.library)

    @property
    def fitted(self) -> Floats:
        """The prediction for each training row."""
        return self.predict()

    def observed(self, new: Any = None) -> Floats:
        """The response in each row, on the scale of the predictions."""
        return self._array(self._match(new, {}), lambda fit, rows: fit.observed(rows))

    def residuals(self, *arguments: Any, **options: Any) -> Floats:
        """Each training row's residual in the fit of its group."""
        match = self._match(None, {})
        return self._array(match, lambda fit, _: fit.residuals(*arguments, **options))

    def distribution(self, new: Any = None, **options: Any) -> Distribution:
        """The distribution of the response in each row, from the fit of its group."""
        from ogive.models.groups.distribution import Interleaved

        match = self._match(new, options)
        pieces = self._per_row(match, lambda fit, rows: fit.distribution(rows, **options))
        return Interleaved.of(pieces, match.rows.source.size)

    def augment(self, new: Any = None) -> Table:
        """The data in their own order, keys first, with what each fit's `augment` adds."""
        match = self._match(new, {})
        source = match.rows.source

        def added(fit: Any, rows: Any) -> Columns:
            table = fit.augment(rows)
            # The data may have columns that start with a dot too, such as an earlier fit's.
            names = [name for name in table.columns if str(name).startswith(".")]
            return columns_of(table, [n for n in names if n not in source or _is_result(n)])

        table = source.with_columns(in_row_order(self._per_row(match, added), source.size))
        by_name = {str(name): name for name in table.columns}
        return table[[by_name[name] for name in dict.fromkeys([*self.by, *by_name])]]

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Any:
        """New fits with some arguments changed. In `formula`, `.` is what that side was."""
        data = self._training.source if data is None else data
        return next(self.values()).update(formula, data, **{"by": self.by} | options)

    def plot(self, *arguments: Any, **options: Any) -> Any:
        """A panel for each group. See `og.plot.fit` for the options."""
        return import_module("ogive.plot").fit(self, *arguments, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `og.load`."""
        fits, keys = self._each(self._fit, self._groups), self.group_keys.as_lists()
        plain = replace(self, group_keys=keys, batch=None, fits=fits)
        import_module("ogive.storage").save(plain, path)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page with the data summary, the fits and their figures."""
        import_module("ogive.page").write_report(self, path)

    def notes(self) -> list[str]:
        """What is to be said of groups that failed or gave warnings."""
        lines = []
        reasons = {group: (text,) for group, text in self.reasons.items()}
        for messages, what in (
            (reasons, "could not be fitted; see .failures"),
            (self.cautions, "gave warnings; see .warnings"),
        ):
            if messages:
                lines += [
                    f"{len(messages)} of {counted(len(self) + len(reasons), 'group')} {what}."
                ]
                lines += notes.by_message(self.group_keys, messages)
        return lines

    def heading(self) -> list[str]:
        """The first lines of a summary."""
        call = f"{str(self.call)[:-1]}, by = {', '.join(self.by)})"
        lines = ["Call:", call, "", f"{counted(len(self), 'group')}, {counted(self.nobs, 'row')}"]
        if self.keyless:
            lines += [f"  ({counted(self.keyless, 'observation')} deleted due to a missing key)"]
        return lines + self.notes()

    def summary(self) -> Summary:
        """The call, any groups that failed, and the summaries of the first 20 groups."""
        name, shown = self.group_keys.name, list(self._groups)[: notes.MOST_GROUPS_SHOWN]
        each = self._each(lambda group: notes.summary_parts(name(group), self._fit(group)), shown)
        parts = [part for parts in each.values() for part in parts]
        return Summary((*self.heading(), *parts, *notes.unshown_lines(len(self))))

    def __repr__(self) -> str:
        shown = list(self._groups)[: notes.MOST_GROUPS_SHOWN]
        lines = notes.coefficient_lines({self.group_keys.name(g): self._fit(g) for g in shown})
        return "\n".join([*self.heading(), *lines, *notes.unshown_lines(len(self))])


def _pooled[T](
    batch: Batch, match: _Match, ask: Callable[[Any, Any], T]
) -> tuple[Integers, T] | None:
    """One answer for all groups of the batch, unless it has a warning or error to pin on some."""
    from ogive.models.groups.pooled import Pooled

    rows, places, is_new = match
    slots = batch.slots(places, len(rows))[rows.codes]
    positions = np.flatnonzero(slots >= 0)
    source = rows.source if len(positions) == len(slots) else Part(rows, positions)
    with gathered_warnings() as cautions, suppress(OgiveError, TypeError):
        answer = ask(Pooled.of(batch, source, slots[positions]), source if is_new else None)
        return None if cautions or not len(positions) else (positions, answer)
    return None


def _is_result(name: str) -> bool:
    return name.startswith((".fitted", ".resid", ".hat", ".sigma", ".cooksd", ".std_resid"))


def _as_tuple(key: Any) -> tuple[Any, ...]:
    return tuple(key) if isinstance(key, tuple | list) else (key,)
