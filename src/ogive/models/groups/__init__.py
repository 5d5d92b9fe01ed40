"""One fit for each group of rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.data.columns import Integers
from ogive.data.progress import track
from ogive.data.sources import MemorySource, Source, as_source
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError, gathered_warnings, warn
from ogive.formula.frame import row_name
from ogive.formula.model_data import frames_of
from ogive.formula.parser import parse_expression, parse_formula
from ogive.formula.prepare import selection_of
from ogive.formula.scope import Scope
from ogive.formula.terms import uses_dot
from ogive.models.call import Call
from ogive.numerics.matrix import Place

if TYPE_CHECKING:
    from ogive.data.grouping import Grouping
    from ogive.models.groups.fit import GroupedFit

# Smaller groups spend their time in Python, which threads only slow down. Larger ones have
# several blocks each, and share those out themselves.
_ROWS_WORTH_A_THREAD = range(5_000, 100_000)
_ROW_NAME = re.compile(r"row \d+ \(position (\d+)\)")


def by_group(call: Call, data: Any, by: str | Sequence[str]) -> GroupedFit:
    """Run a call on each group of rows."""
    from ogive.data.grouping import Grouping, key_names
    from ogive.models.groups.batch import fit_together
    from ogive.models.groups.fit import GroupedFit

    source = as_source(data)
    keys = key_names(by, source.names)
    columns = tuple(dict.fromkeys([*keys, *_columns_used(call, source)]))
    options = (call.options.get(name) for name in ("weights", "subset", "cluster"))
    grouping = Grouping(selection_of(source, *options)[1].loaded(columns, "by="), keys)
    call = call.settled()
    if not len(grouping):
        raise OgiveError(f"There are no groups: no row has a value in {' and '.join(keys)}.")
    batch = fit_together(call, grouping)
    others = np.delete(np.arange(len(grouping)), [] if batch is None else batch.groups)
    outcomes = _fit_each(call, grouping, others.tolist())
    result = GroupedFit(
        call=call,
        grouping=grouping,
        group_keys=grouping.keys,
        keyless=grouping.keyless,
        columns=columns,
        batch=batch,
        fits={group: it.fit for group, it in outcomes.items() if it.fit is not None},
        reasons={group: it.reason for group, it in outcomes.items() if it.reason},
        cautions={group: it.cautions for group, it in outcomes.items() if it.cautions},
    )
    if batch is None and not result.fits:
        raise _nothing_fitted(grouping, result.reasons)
    if notes := result.notes():
        warn("\n".join(notes))
    return result


def _columns_used(call: Call, source: Source) -> list[str]:
    """The columns that a formula or an option may name."""
    parse_formula(call.formula)
    texts = [call.formula]
    for value in call.options.values():
        texts += value if isinstance(value, list | tuple) else [value]
    used: set[str] = set()
    for text in (text for text in texts if isinstance(text, str)):
        used.add(text)
        with suppress(OgiveError):  # most options are not expressions
            if "~" not in text:
                used.update(parse_expression(text).names())
            elif uses_dot(formula := parse_formula(text)):
                return list(source.names)
            else:
                used.update(formula.terms.names(), (formula.response or formula.terms).names())
    return [name for name in source.names if name in used]


class _Outcome(NamedTuple):
    """A group that `subset=` leaves out altogether has neither a fit nor a reason."""

    fit: Any = None
    reason: str = ""
    cautions: tuple[str, ...] = ()


def _fit_each(call: Call, grouping: Grouping, groups: list[int]) -> dict[int, _Outcome]:
    function = call.function

    def fit(group: int) -> _Outcome:
        part = grouping.part(group)
        with gathered_warnings() as cautions:
            try:
                return _Outcome(function(call.formula, part, **call.options), "", tuple(cautions))
            except (OgiveError, ArithmeticError, np.linalg.LinAlgError) as error:
                reason = "" if _is_outside_subset(call, part) else str(error)
                return _Outcome(None, _with_rows_of_whole(reason, grouping.rows(group)))

    typical = int(grouping.sizes[groups].sum()) // max(len(groups), 1)
    outcomes = (parallel_map if typical in _ROWS_WORTH_A_THREAD else map)(fit, groups)
    return dict(zip(groups, track(outcomes, "Groups", len(groups)), strict=True))


def _with_rows_of_whole(message: str, rows: Integers) -> str:
    """A group counts its own rows, but its reader knows those of the whole data."""
    whole = Place(0, 0, rows)
    return _ROW_NAME.sub(lambda found: row_name(whole, int(found[1])), message)


def _is_outside_subset(call: Call, part: MemorySource) -> bool:
    subset, scope = selection_of(part, None, call.options.get("subset"), None)[0].subset, Scope()
    if subset is None:
        return False
    try:
        scope.learn(subset, part, call.options.get("env") or {})
        return not frames_of(part, scope, {}, subset).reduce(lambda frame: frame.size)
    except OgiveError:
        return False


def _nothing_fitted(grouping: Grouping, reasons: dict[int, str]) -> OgiveError:
    if not reasons:
        return OgiveError("subset= leaves no rows in any group. Check its condition.")
    group, reason = next(iter(reasons.items()))
    if len(set(reasons.values())) == 1:
        return OgiveError(reason)
    return OgiveError(f"No group could be fitted. For {grouping.keys.name(group)}: {reason}")
