"""What `by=` gives: the fits of all groups, with their results stacked or put back in row order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.grouping import Grouping
from ogive.data.progress import track
from ogive.data.sources import MemorySource, as_source
from ogive.data.tables import Library, Table, make_table
from ogive.errors import OgiveError, did_you_mean, gathered_warnings, listing, warn
from ogive.models.call import Call
from ogive.models.coefficients import UnknownName
from ogive.report.numbers import counted, format_numbers
from ogive.report.summary import Grid, Summary

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution

T = TypeVar("T")
Columns = Mapping[str, Any]

_MOST_NOTES = 3
_MOST_GROUPS_SHOWN = 20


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
    grouping: Grouping
    columns: tuple[str, ...]  # of the data, that the call names
    fits: dict[int, Any]
    reasons: dict[int, str]  # why a group could not be fitted
    cautions: dict[int, tuple[str, ...]]  # the warnings of a group that could

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self.call.formula

    @property
    def by(self) -> tuple[str, ...]:
        """The names of the key columns."""
        return self.grouping.by

    @property
    def library(self) -> Library:
        return self.grouping.source.library

    @property
    def _first(self) -> Any:
        return self._fit(self._groups[0])

    @cached_property
    def _groups(self) -> list[int]:
        """The groups that have a fit."""
        return sorted(self.fits)

    def _fit(self, group: int) -> Any:
        return self.fits[group]

    def __len__(self) -> int:
        return len(self._groups)

    def keys(self) -> list[Any]:
        """The key of each fitted group: a value or, with several key columns, a tuple."""
        keys = [self.grouping.keys[group] for group in self._groups]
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
        return self._is_fitted(self.grouping.find(_as_tuple(key)))

    def _is_fitted(self, group: int | None) -> bool:
        return group in self.fits

    def __getitem__(self, key: Any) -> Any:
        key = _as_tuple(key)
        if len(key) != len(self.by):
            raise UnknownName(f"A key has one value for each of {listing(self.by)}.")
        group = self._find(key)
        if group in self.reasons:
            name = self.grouping.name(group)
            raise UnknownName(f"The group {name} could not be fitted. {self.reasons[group]}")
        return self._fit(group)

    def _find(self, key: tuple[Any, ...]) -> int:
        group = self.grouping.find(key)
        if group is None or not (self._is_fitted(group) or group in self.reasons):
            name = self.grouping.name_of(key)
            hint = did_you_mean(name, map(self.grouping.name, self._groups[:1000]))
            raise UnknownName(f"The fit has not seen the group {name}. {hint}")
        return group

    @property
    def failures(self) -> Table:
        """The keys of the groups that could not be fitted, and the `reason` for each."""
        reasons = np.array(list(self.reasons.values()), str)
        return self.grouping.table(np.array(list(self.reasons), np.intp), {"reason": reasons})

    @property
    def warnings(self) -> Table:
        """The keys of the groups whose fit gave a warning, and each `message`."""
        groups = [group for group, found in self.cautions.items() for _ in found]
        messages = np.array([text for found in self.cautions.values() for text in found], str)
        return self.grouping.table(np.array(groups, np.intp), {"message": messages})

    def _each(self, work: Callable[[int], T], groups: Iterable[int]) -> dict[int, T]:
        """A result for each group, with one warning for them all."""
        results, cautions, groups = {}, {}, list(groups)
        for group in track(groups, "Groups", len(groups)):
            try:
                with gathered_warnings() as cautions[group]:
                    results[group] = work(group)
            except OgiveError as error:
                raise OgiveError(f"For {self.grouping.name(group)}: {error}") from None
        if lines := self._by_message(cautions):
            warn("\n".join(lines))
        return results

    def _stacked(self, method: str, *arguments: Any, **options: Any) -> Table:
        def work(group: int) -> Columns:
            return _columns(getattr(self._fit(group), method)(*arguments, **options))

        tables = self._each(work, self._groups)
        pieces = [(np.full(_height(table), group), table) for group, table in tables.items()]
        groups = np.concatenate([groups for groups, _ in pieces])
        names = dict.fromkeys(name for _, table in pieces for name in table)
        columns = {
            name: np.concatenate([t.get(name, np.full(len(g), np.nan)) for g, t in pieces])
            for name in names
        }
        return self.grouping.table(groups, columns)

    def tidy(self, *arguments: Any, **options: Any) -> Table:
        """The keys, then each group's `tidy()`."""
        return self._stacked("tidy", *arguments, **options)

    def glance(self) -> Table:
        """The keys, then each group's `glance()`."""
        return self._stacked("glance")

    @property
    def nobs(self) -> int:
        """The rows used, in all groups together."""
        return sum(fit.nobs for fit in self.fits.values())

    def _match(self, new: Any, options: dict[str, Any]) -> _Match:
        """Which rows each fit answers for. An array of weights goes along with its rows."""
        if new is None:
            return _Match(self.grouping, {group: group for group in self._groups}, False)
        source = as_source(new)
        used = [
            name for name in source.names if name in (*self.columns, str(options.get("weights")))
        ]
        source = source.loaded(used, "A prediction by group")
        if not isinstance(options.get("weights"), str | None):
            source, options["weights"] = source.attach("(weights)", options["weights"]), "(weights)"
        rows = Grouping(source, self.by)
        found = {self._find(key): place for place, key in enumerate(rows.keys)}
        if failed := [group for group in found if group in self.reasons]:
            warn(f"Rows are NaN where their group has no fit: {self._named(failed)}.")
        return _Match(rows, {g: place for g, place in found.items() if self._is_fitted(g)}, True)

    def _per_row(self, match: _Match, work: Callable[[Any, Any], T]) -> list[tuple[Integers, T]]:
        """`work(fit, rows)` for each group, with the positions of those rows."""
        results = self._each(lambda group: work(self._fit(group), match.part(group)), match.places)
        if results:
            return [(match.rows(group), result) for group, result in results.items()]
        # With no rows to answer for, the shape of the answer still has to come from some fit.
        nowhere, group = np.empty(0, np.intp), self._groups[0]
        return [(nowhere, work(self._fit(group), self.grouping.part(group).take(nowhere)))]

    def predict(self, new: Any = None, **options: Any) -> Any:
        """Each row's prediction from the fit of its group. It takes the model's own options.

        >>> import ogive as og
        >>> fits = og.lm("mpg ~ wt", og.datasets.load("mtcars"), by="cyl")
        >>> fits.predict({"cyl": [8, 4], "wt": [3, 3]}).round(1)
        array([17.3, 22.6])
        """
        match = self._match(new, options)
        pieces = self._per_row(match, lambda fit, rows: fit.predict(rows, **options))
        if isinstance(pieces[0][1], np.ndarray):
            return _scattered(pieces, match.source.size)
        tables, size = [(rows, _columns(table)) for rows, table in pieces], match.source.size
        if "tau" not in tables[0][1]:
            return match.source.table(_scattered_columns(tables, size), self.library)
        return make_table(_one_tau_after_another(tables, size, self._first.taus), self.library)

    @property
    def fitted(self) -> Floats:
        """The prediction for each training row."""
        return self.predict()

    def observed(self, new: Any = None) -> Floats:
        """The response in each row, on the scale of the predictions."""
        match = self._match(new, {})
        pieces = self._per_row(match, lambda fit, rows: fit.observed(rows))
        return _scattered(pieces, match.source.size)

    def residuals(self, *arguments: Any, **options: Any) -> Floats:
        """Each training row's residual in the fit of its group."""
        match = self._match(None, {})
        pieces = self._per_row(match, lambda fit, _: fit.residuals(*arguments, **options))
        return _scattered(pieces, match.source.size)

    def distribution(self, new: Any = None, **options: Any) -> Distribution:
        """The distribution of the response in each row, from the fit of its group."""
        from ogive.models.groups_distribution import Interleaved

        match = self._match(new, options)
        pieces = self._per_row(match, lambda fit, rows: fit.distribution(rows, **options))
        return Interleaved.of(pieces, match.source.size)

    def augment(self, new: Any = None) -> Table:
        """The data in their own order, keys first, with what each fit's `augment` adds."""
        match = self._match(new, {})

        def added(fit: Any, rows: Any) -> Columns:
            table = fit.augment(rows)
            return _columns(table, [name for name in table.columns if str(name).startswith(".")])

        columns = _scattered_columns(self._per_row(match, added), match.source.size)
        table = match.source.with_columns(columns)
        by_name = {str(name): name for name in table.columns}
        return table[[by_name[name] for name in dict.fromkeys([*self.by, *by_name])]]

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Any:
        """New fits with some arguments changed. In `formula`, `.` is what that side was."""
        data = self.grouping.source if data is None else data
        return self._first.update(formula, data, **{"by": self.by} | options)

    def _named(self, groups: list[int]) -> str:
        shown = "; ".join(map(self.grouping.name, groups[:_MOST_NOTES]))
        return shown + f" and {len(groups) - _MOST_NOTES:,} more" * (len(groups) > _MOST_NOTES)

    def _by_message(self, messages: Mapping[int, Iterable[str]]) -> list[str]:
        """The first few different messages, each with the groups that gave it."""
        groups: dict[str, list[int]] = {}
        for group, texts in messages.items():
            for text in dict.fromkeys(texts):
                groups.setdefault(text, []).append(group)
        lines = [f"For {self._named(groups[text])}: {text}" for text in list(groups)[:_MOST_NOTES]]
        others = len(groups) - len(lines)
        return lines + [f"(and {counted(others, 'other message')})"] * bool(others)

    def notes(self) -> list[str]:
        """What is to be said of groups that failed or gave warnings."""
        lines, total = [], counted(len(self) + len(self.reasons), "group")
        if self.reasons:
            lines += [f"{len(self.reasons)} of {total} could not be fitted; see .failures."]
            lines += self._by_message({group: [text] for group, text in self.reasons.items()})
        if self.cautions:
            lines += [f"{len(self.cautions)} of {total} gave warnings; see .warnings."]
            lines += self._by_message(self.cautions)
        return lines

    def _heading(self) -> list[str]:
        call = f"{str(self.call)[:-1]}, by = {', '.join(self.by)})"
        lines = ["Call:", call, "", f"{counted(len(self), 'group')}, {counted(self.nobs, 'row')}"]
        if count := self.grouping.keyless:
            lines += [f"  ({counted(count, 'observation')} deleted due to a missing key)"]
        return lines + self.notes()

    def summary(self) -> Summary:
        """The call, any groups that failed, and the summaries of the first 20 groups."""
        parts: list[str | Grid] = [*self._heading()]
        shown = self._groups[:_MOST_GROUPS_SHOWN]
        for group, summary in self._each(lambda g: self._fit(g).summary(), shown).items():
            heading = tuple(self._fit(group).heading())
            body = summary.parts[len(heading) * (summary.parts[: len(heading)] == heading) :]
            parts += ["", f"=== {self.grouping.name(group)} ===", "", *body]
        return Summary((*parts, *self._rest()))

    def _rest(self) -> list[str]:
        rest = len(self) - _MOST_GROUPS_SHOWN
        return ["", f"... and {counted(rest, 'more group')}; see tidy() and glance()."] * (rest > 0)

    def __repr__(self) -> str:
        shown = self._groups[:_MOST_GROUPS_SHOWN]
        coefs = [getattr(self._fit(group), "coef", {}) for group in shown]
        names = list(dict.fromkeys(name for coef in coefs for name in coef))
        if not names or np.ndim(coefs[0].get(names[0])):
            return "\n".join(self._heading())
        values = [format_numbers([coef.get(n, np.nan) for coef in coefs], nan="NA") for n in names]
        grid = Grid(tuple(names), tuple(map(tuple, values)), tuple(map(self.grouping.name, shown)))
        return "\n".join([*self._heading(), "", "Coefficients:", grid.text(), *self._rest()])


@dataclass(frozen=True)
class _Match:
    """Rows in groups. `places` leads from the number of a fitted group to its number here."""

    grouping: Grouping
    places: dict[int, int]
    is_new: bool

    @property
    def source(self) -> MemorySource:
        return self.grouping.source

    def rows(self, group: int) -> Integers:
        return self.grouping.rows(self.places[group])

    def part(self, group: int) -> MemorySource | None:
        return self.grouping.part(self.places[group]) if self.is_new else None


def _as_tuple(key: Any) -> tuple[Any, ...]:
    return tuple(key) if isinstance(key, tuple | list) else (key,)


def _columns(table: Table, names: Iterable[str] | None = None) -> Columns:
    return {name: table[name].to_numpy() for name in (table.columns if names is None else names)}


def _height(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def _scattered(pieces: list[tuple[Integers, Floats]], size: int) -> Floats:
    whole = np.full((size, *pieces[0][1].shape[1:]), np.nan)
    for rows, values in pieces:
        whole[rows] = values
    return whole


def _scattered_columns(pieces: list[tuple[Integers, Columns]], size: int) -> dict[str, Floats]:
    names = dict.fromkeys(name for _, columns in pieces for name in columns)
    return {n: _scattered([(at, c[n]) for at, c in pieces if n in c], size) for n in names}


def _one_tau_after_another(
    pieces: list[tuple[Integers, Columns]], size: int, taus: Sequence[float]
) -> dict[str, Floats]:
    """The same for tables that hold all of their rows once for each tau."""
    wide: list[tuple[Integers, Columns]] = [
        (rows, {name: values.reshape(len(taus), -1).T for name, values in columns.items()})
        for rows, columns in pieces
    ]
    long = {name: values.T.ravel() for name, values in _scattered_columns(wide, size).items()}
    return long | {"tau": np.repeat(taus, size)}
