"""A slice through a model: one predictor varies, perhaps for each group, and the rest are held."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Column, Factor, Floats, Integers
from ogive.data.sources import as_source
from ogive.errors import OgiveError, did_you_mean
from ogive.formula.design import Design
from ogive.plot import canvas
from ogive.plot.points import binning_note, dodge
from ogive.plot.rows import Model, UsedRows, predictors_of, rows_of, used_rows
from ogive.plot.variables import Variable, from_source, joined

GRID_POINTS = 200
MOST_CURVES = 100
_MOST_HELD_SHOWN = 6
_TYPICAL_FROM = 50_000  # rows, of which medians and commonest levels are taken


class Path(NamedTuple):
    """One curve: its places along the axis, with NaN at gaps, and the row of the grid at each."""

    x: Floats
    rows: Integers
    colour: str


@dataclass(frozen=True, eq=False)
class Scene:
    """The rows to draw, and the new rows (`grid`) at which a fit's curves are worked out."""

    design: Design
    rows: UsedRows
    x: Variable
    groups: Variable | None
    lanes: Variable | None  # the groups, if each has a curve of its own
    typical: Mapping[str, Variable]  # one value of each predictor
    held: Sequence[str]
    grid: dict[str, Column]
    paths: list[Path]
    scale: Floats | None  # takes each row from its own exposure to the one that is held

    def heights(self, values: Floats | None = None) -> Floats:
        """Where the responses, or other values of the rows, are drawn."""
        values = self.rows.y.numbers if values is None else values
        return self.rows.y.placed(values if self.scale is None else values * self.scale)

    def notes(self, scaled: bool = True) -> list[str]:
        """What a reader must be told: where predictors are held, and how rows are shown."""
        values = [f"{name} = {self.typical[name].text(0)}" for name in self.held]
        if len(values) > _MOST_HELD_SHOWN:
            values[_MOST_HELD_SHOWN - 1 :] = [f"and {len(values) - _MOST_HELD_SHOWN + 1} more"]
        if scaled and self.scale is not None:
            values.append("rows scaled to match")
        count, total = len(self.x), self.rows.total
        shown = [f"a random {count:,} of {total:,} rows"] if count < total else binning_note(count)
        return [*([f"at {', '.join(values)}"] if values else []), *shown]

    def complete(self, new: Any) -> dict[str, Variable]:
        """The predictors of some new rows, with typical values for those that they lack."""
        source = as_source(new)
        if self.x.name not in source:
            raise OgiveError(f"mark= needs values of '{self.x.name}', which is on the x axis.")
        first = np.zeros(source.size, np.intp)
        return {
            name: from_source(source, name, self.design)
            if name in source
            else self.typical[name][first]
            for name in (*self.typical, self.x.name)
        }


def scene_of(
    fit: Model,
    x: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    data: Any = None,
    reach: Any = None,
) -> Scene:
    """Choose what was left open, read the rows, and lay a grid that covers the table `reach`."""
    given, names = rows_of(fit, data), predictors_of(fit.designs)
    sample = used_rows(given, names, min(_TYPICAL_FROM, 10**7 // (len(names) + 1))).columns
    chosen = _held_by_caller({} if at is None else at, names, given.design)
    limits = dict(_level_limits(fit.designs))
    discrete = [name for name in names if _is_discrete(sample[name], limits.get(name, 0))]
    free = [name for name in _term_columns(fit.designs) if name not in chosen and name != by]
    if x is None:
        x = next((name for name in free if name not in discrete), free[0] if free else None)
    if by is None:
        few = (n for n in free if n in discrete and n != x)
        by = next((n for n in few if len(sample[n].grouped().levels) <= len(canvas.PALETTE)), None)
    rows = used_rows(given, [name for name in (x, by) if name is not None])
    raw = Variable("Row", (rows.positions + 1).astype(float)) if x is None else rows.columns[x]
    shown = raw.grouped() if x in discrete or raw.levels else raw
    groups = None if by is None else rows.columns[by].grouped()
    lanes = groups if by in names and by != x else None
    beyond = np.empty(0)
    if reach is not None and not shown.levels and raw.name in (source := as_source(reach)):
        beyond = from_source(source, raw.name, given.design).numbers
    paths, sources, values = _lay_paths(raw, shown, lanes, x in limits, beyond[np.isfinite(beyond)])
    typical = {name: _typical(sample[name]) for name in names} | chosen
    grid = {name: value.column[np.zeros_like(sources)] for name, value in typical.items()}
    grid |= {raw.name: values}
    if lanes is not None:
        grid[lanes.name] = rows.columns[lanes.name].column[sources]
    held = [name for name in names if name not in (x, by)]
    scale = _exposure_scale(fit, rows, held, grid)
    return Scene(given.design, rows, shown, groups, lanes, typical, held, grid, paths, scale)


def _exposure_scale(
    fit: Any, rows: UsedRows, held: Sequence[str], grid: dict[str, Column]
) -> Floats | None:
    """Counts over unlike exposures would bear no relation to a curve for one exposure."""
    design = fit.designs[0]
    columns = {name for node in design.terms.offsets for name in design.scope.columns(node)}
    if not columns or not columns <= set(held) or not _has_log_link(fit):
        return None
    return np.exp(fit.rows_of(grid).per_row(lambda block: block.offset)[0] - rows.offset)


def _has_log_link(fit: Any) -> bool:
    if inner := getattr(fit, "mean_fit", None) or getattr(fit, "fit", None):
        return _has_log_link(inner)
    if fit.call.model == "glm":
        return fit.family.link.name == "log"
    return getattr(fit, "links", {}).get("mu") == "log"


def _held_by_caller(
    at: Mapping[str, Any], names: Sequence[str], design: Design
) -> dict[str, Variable]:
    if not isinstance(at, Mapping):
        raise OgiveError("at= takes a dict with a value for some predictors, as in {'age': 40}.")
    for name in at.keys() - set(names):
        raise OgiveError(f"at= names '{name}', which is no predictor. {did_you_mean(name, names)}")
    source = as_source(at)
    if source.size > 1:
        raise OgiveError("at= takes one value for each predictor. Use by= for several curves.")
    return {name: from_source(source, name, design) for name in at}


def _term_columns(designs: Sequence[Design]) -> list[str]:
    """The predictors other than those which only make an offset."""
    nodes = (node for design in designs for node in design.terms.variables.values())
    return list(dict.fromkeys(name for node in nodes for name in designs[0].scope.columns(node)))


def _level_limits(designs: Sequence[Design]) -> Iterator[tuple[str, int]]:
    """Each column that goes into a factor, with the number of levels of that factor."""
    for design in designs:
        for label, node in design.terms.variables.items():
            if count := len(design.codings[label].levels):
                yield from ((name, count) for name in design.scope.columns(node))


def _is_discrete(variable: Variable, level_count: int) -> bool:
    """True of `cyl` in factor(cyl), but not of `age` in cut(age, 3)."""
    if isinstance(variable.column, Factor):
        return True
    return level_count > 0 and len(np.unique(variable.column)) <= level_count


def _typical(variable: Variable) -> Variable:
    """The commonest level or the lower median: a value that occurs, so any formula accepts it."""
    if variable.levels:
        return variable[[np.argmax(variable.codes == np.bincount(variable.codes).argmax())]]
    return replace(variable, column=np.quantile(variable.numbers, [0.5], method="lower"))


def _lay_paths(
    raw: Variable, shown: Variable, lanes: Variable | None, observed_only: bool, beyond: Floats
) -> tuple[list[Path], Integers, Column]:
    """The curves and, for each row of the grid, a row of its group and its value of x."""
    members = [np.arange(len(raw))] if lanes is None else lanes.members()
    if lanes is not None and len(members) > MOST_CURVES:
        raise OgiveError(
            f"by='{lanes.name}' would draw {len(members):,} curves; the limit is {MOST_CURVES}. "
            f"Hold it at one value with at={{'{lanes.name}': ...}}."
        )
    paths, sources, values, start = [], [], [], 0
    for lane, (rows, colour) in enumerate(zip(members, canvas.colours(len(members)), strict=True)):
        if shown.levels:  # a short flat piece at each level that the group has
            places, first = np.unique(shown.codes[rows], return_index=True)
            shift, room = dodge(lane, len(members))
            x = (places[:, None] + shift + room * np.array([-0.4, 0.4, np.nan])).ravel()
            along, steps = raw.column[rows[first]], np.arange(len(first)).repeat(3)
        else:
            along = _grid(np.append(raw.numbers[rows], beyond), observed_only)
            x, steps = raw.placed(along), np.arange(len(along))
        paths.append(Path(x, start + steps, colour))
        sources.append(np.full(len(along), rows[0]))
        values.append(along)
        start += len(along)
    return paths, np.concatenate(sources), joined(values)


def _grid(x: Floats, observed_only: bool) -> Floats:
    """Even steps, and more where the rows are dense: that is where log(x) or a spline bends."""
    sample = np.sort(x[:: max(len(x) // _TYPICAL_FROM, 1)])
    occurring = sample[np.linspace(0, len(sample) - 1, GRID_POINTS).astype(np.intp)]
    even = np.linspace(x.min(), x.max(), 2 if observed_only else GRID_POINTS)
    return np.union1d(occurring, even)
