"""Beginning again when a streamed column turns out to be of another type than it seemed."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from ogive.data.sources.base import Source
from ogive.data.threads import capped
from ogive.errors import OgiveError


class Restart(OgiveError):
    """A late value changed the type of a column. `source` now has it right from the start."""

    given: Any  # what the caller passed as data
    source: Source


def restarting[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Make a function that takes data begin again if a streamed column turns out to be text.

    It also holds the whole call to the cap on threads.
    """

    @wraps(function)
    def run(*arguments: Any, **options: Any) -> T:
        try:
            return capped(function, *arguments, **options)
        except Restart as restart:  # each time, one more column has its final type
            given, source = restart.given, restart.source
            if not any(it is given or it is source for it in (*arguments, *options.values())):
                raise
        return run(
            *(source if value is given else value for value in arguments),
            **{name: source if value is given else value for name, value in options.items()},
        )

    return run
