"""Progress bars for long work: on stderr, only on a terminal, and only after a while."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 2.0


def is_watched() -> bool:
    """Whether a bar could be seen from this thread."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    return on_terminal and threading.current_thread() is threading.main_thread()


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """The same items, with a bar if going through them turns out to be slow."""
    if not is_watched():
        return items
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(items, desc=label, total=total, delay=QUIET_SECONDS, leave=False)
    return bar
