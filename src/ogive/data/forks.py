"""Reading files in a process that was forked after polars had started its threads.

Such a process inherits the pool but not its threads, and whatever polars hands to the pool waits
for ever. Work on data in memory avoids the pool. Reading cannot, so it moves to a fresh process.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from ogive.errors import OgiveError, gathered_warnings, warn

_had_threads = _is_stale = False


def _before_fork() -> None:
    global _had_threads
    _had_threads = "polars" in sys.modules
    with suppress(OSError):  # Linux can tell whether they were really started
        names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
        _had_threads = any(name.startswith(("polars-0", "async-exec", "tokio")) for name in names)


def _in_child() -> None:
    global _is_stale
    _is_stale |= _had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def polars_is_stale() -> bool:
    """Whether this process must keep away from polars' threads."""
    return _is_stale


def fork_safe[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Run a module's function in a fresh process if need be. Its arguments must then pickle."""

    @wraps(function)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        if not _is_stale:
            return function(*arguments, **options)
        (result,) = fork_safe_items(_as_item, run, arguments, options)
        return result

    return run


def _as_item[T](function: Callable[..., T], arguments: Any, options: Any) -> list[T]:
    return [function(*arguments, **options)]


def fork_safe_items[T](function: Callable[..., Iterable[T]], *given: Any) -> Generator[T]:
    """The items that `function(*given)` yields, from a fresh process if need be."""
    if not _is_stale:
        yield from function(*given)
        return
    try:
        request = pickle.dumps(sys.path) + pickle.dumps((function, given))
    except TypeError, AttributeError, pickle.PicklingError:
        raise _stuck() from None
    start = "import pickle, sys; sys.path = pickle.load(sys.stdin.buffer)"
    command = [sys.executable, "-P", "-c", f"{start}; import {__name__} as it; it.serve()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as helper:
        assert helper.stdin is not None and helper.stdout is not None
        try:
            with helper.stdin:
                helper.stdin.write(request)
            while not isinstance(item := pickle.load(helper.stdout), _End):
                yield item
        except EOFError, BrokenPipeError:
            raise _stuck() from None
        finally:
            helper.kill()
    for message in item.warnings:
        warn(message)
    if item.error is not None:
        raise item.error


def _stuck() -> OgiveError:
    return OgiveError(
        "This process was forked after polars had started its threads, so it cannot read these "
        "data. Give the path of a file, read the data before forking, or use the 'spawn' or "
        "'forkserver' start method."
    )


class _End:
    def __init__(self, warnings: list[str], error: Exception | None) -> None:
        self.warnings, self.error = warnings, error


def serve() -> None:
    """The fresh process: one request on its standard input, and the items on its output."""
    out, error, sys.stdout = sys.stdout.buffer, None, sys.stderr
    with gathered_warnings() as warnings:
        try:
            function, given = pickle.load(sys.stdin.buffer)
            for item in function(*given):
                pickle.dump(item, out)
        except Exception as raised:
            error = raised
    pickle.dump(_End(warnings, error), out)
    out.flush()
