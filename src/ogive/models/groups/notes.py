"""What a fit by group says of itself: its warnings, its summary and its repr."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ogive.data.keys import Keys
from ogive.report.numbers import counted, format_numbers
from ogive.report.summary import Grid

MOST_GROUPS_SHOWN = 20
_MOST_NAMED = 3


def named(keys: Keys, groups: Sequence[int]) -> str:
    """The first few groups by name, and a count of the rest."""
    shown, rest = "; ".join(map(keys.name, groups[:_MOST_NAMED])), len(groups) - _MOST_NAMED
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def by_message(keys: Keys, messages: Mapping[int, Iterable[str]]) -> list[str]:
    """The first few different messages, each with the groups that gave it."""
    groups: dict[str, list[int]] = {}
    for group, texts in messages.items():
        for text in dict.fromkeys(texts):
            groups.setdefault(text, []).append(group)
    lines = [f"For {named(keys, groups[text])}: {text}" for text in list(groups)[:_MOST_NAMED]]
    others = len(groups) - len(lines)
    return lines + [f"(and {counted(others, 'other message')})"] * bool(others)


def summary_parts(name: str, fit: Any) -> list[str | Grid]:
    """One group's summary under its name, without the call that all groups share."""
    parts, heading = fit.summary().parts, tuple(fit.heading())
    start = len(heading) if parts[: len(heading)] == heading else 0
    return ["", f"=== {name} ===", "", *parts[start:]]


def coefficient_lines(fits: Mapping[str, Any]) -> list[str]:
    """A row for each group, if the model has one number for each coefficient."""
    coefs = [getattr(fit, "coef", {}) for fit in fits.values()]
    names = list(dict.fromkeys(name for coef in coefs for name in coef))
    if not names or np.ndim(coefs[0].get(names[0], 0)):
        return []
    values = (
        format_numbers([coef.get(name, np.nan) for coef in coefs], nan="NA") for name in names
    )
    return ["", "Coefficients:", Grid(tuple(names), tuple(map(tuple, values)), tuple(fits)).text()]


def unshown_lines(count: int) -> list[str]:
    """A note on the groups past the first few."""
    rest = count - MOST_GROUPS_SHOWN
    return ["", f"... and {counted(rest, 'more group')}; see tidy() and glance()."] * (rest > 0)
