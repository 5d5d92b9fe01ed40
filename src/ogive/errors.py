"""The one exception and the one warning that Ogive raises, and help in wording them."""

import difflib
import math
import os
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_gathered: ContextVar[list[str] | None] = ContextVar("gathered", default=None)


class OgiveError(ValueError):
    """A refusal. The message names the cause and the way out.

    >>> import ogive as og
    >>> og.lm("y ~ Wieght", {"y": [1, 2], "Weight": [3, 4]})
    Traceback (most recent call last):
    ogive.errors.OgiveError: Column 'Wieght' is not in the data. Did you mean 'Weight'?
    """


class OgiveWarning(UserWarning):
    """A result stands, but something about it deserves attention.

    >>> import warnings, ogive as og
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", og.OgiveWarning)
    ...     fit = og.lm("y ~ x", {"y": [2, 4, 6], "x": [1, 2, 3]})
    """


@contextmanager
def gathered_warnings() -> Iterator[list[str]]:
    """Collect our warnings instead of issuing them; unlike catch_warnings, in this thread only."""
    found: list[str] = []
    token = _gathered.set(found)
    try:
        yield found
    finally:
        _gathered.reset(token)


def warn(message: str) -> None:
    """Issue an OgiveWarning that points at the caller's line, not at ours."""
    if (found := _gathered.get()) is not None:
        found.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, OgiveWarning, stacklevel=level)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    items = list(values)
    shown = ", ".join(f"'{item}'" if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from {listing(by_folded.values(), 12)}." if by_folded else "There are none."


def missing_column(name: str, known: Iterable[str]) -> OgiveError:
    """The error for a column that the data lack."""
    return OgiveError(f"Column '{name}' is not in the data. {did_you_mean(name, known)}")


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of an argument's choices."""
    if not (value is None or isinstance(value, str | Real)) or value not in choices:
        raise OgiveError(f"{argument}={value!r} is not known. Use one of {listing(choices, 20)}.")


def check_level(level: object, argument: str = "level") -> None:
    """Refuse a confidence level or other share that is not strictly between 0 and 1."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise OgiveError(f"{argument}={level!r} must be a number between 0 and 1, such as 0.95.")


def check_count(argument: str, value: Any, least: int, most: int) -> int:
    """An argument that must be a whole number in a range; 1e6 counts as one."""
    is_whole = isinstance(value, Real) and value % 1 == 0
    if not is_whole or not least <= value <= most:
        raise OgiveError(f"{argument}={value!r} must be a whole number from {least:,} to {most:,}.")
    return int(value)


def check_positive(argument: str, value: object, example: str) -> float:
    """An argument that must be a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise OgiveError(f"{argument}={value!r} must be a number above 0, such as {example}.")
    return float(value)
