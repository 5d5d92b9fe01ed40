"""Progress bars for long work: on stderr, only on a terminal, and only after a while."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

QUIET_SECONDS = 2.0
# Passes that follow each other within this time are one piece of work.
_PAUSE_SECONDS = 1.0
# A shorter pass would only flash by.
_LEAST_SECONDS = 0.1


@dataclass
class _Work:
    """A long fit may be many passes, none of them long. Only the main thread touches this."""

    began: float = 0.0
    ended: float = float("-inf")
    passes: int = 0
    open_bars: int = 0


_work = _Work()


def is_watched() -> bool:
    """Whether a bar could be seen from this thread."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    return on_terminal and threading.current_thread() is threading.main_thread()


def track[T](
    items: Iterable[T], label: str, total: int | None = None, size: Callable[[T], int] | None = None
) -> Iterable[T]:
    """The same items, with a bar if the work turns out to be slow. Each counts as its `size`."""
    return _with_bar(items, label, total, size) if is_watched() else items


def _with_bar[T](
    items: Iterable[T], label: str, total: int | None, size: Callable[[T], int] | None
) -> Iterator[T]:
    from tqdm import tqdm

    now, delay = time.monotonic(), QUIET_SECONDS
    if not _work.open_bars:
        if now - _work.ended > _PAUSE_SECONDS:
            _work.began, _work.passes = now, 0
        _work.passes += 1
        delay = max(_work.began + QUIET_SECONDS - now, min(_LEAST_SECONDS, QUIET_SECONDS))
        label += f", pass {_work.passes}" * (_work.passes > 1)
    _work.open_bars += 1
    try:
        options = {"delay": delay, "leave": False, "unit": "", "unit_scale": size is not None}
        with tqdm(desc=label, total=total, **options) as bar:
            for item in items:
                yield item
                bar.update(1 if size is None else size(item))
    finally:
        _work.open_bars -= 1
        _work.ended = time.monotonic()
