"""Run independent pieces of work on our own threads, each with a single BLAS thread."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TypeVar

from ogive.errors import OgiveError

T = TypeVar("T")
S = TypeVar("S")

_cap: int | None = None
_worker = threading.local()


def set_threads(count: int | None) -> None:
    """Cap the threads that Ogive uses; None restores the default.

    The default is the environment variable `OGIVE_THREADS` or, without it, the number of CPUs
    that this process may use.

    >>> import ogive as og
    >>> og.set_threads(1)
    >>> og.get_threads()
    1
    >>> og.set_threads(None)
    """
    global _cap
    if count is not None and (not isinstance(count, int) or count < 1):
        raise OgiveError(f"The thread count {count!r} must be a whole number from 1, or None.")
    _cap = count


def get_threads() -> int:
    """The number of threads that Ogive may use.

    >>> import ogive as og
    >>> og.get_threads() >= 1
    True
    """
    if _cap is not None:
        return _cap
    setting = os.environ.get("OGIVE_THREADS", "").strip()
    if not setting:
        return _usable_cpus()
    if not setting.isdecimal() or int(setting) < 1:
        raise OgiveError(f"OGIVE_THREADS is '{setting}'. Set it to a whole number from 1.")
    return int(setting)


def _usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@lru_cache(maxsize=2)
def _blas_libraries(scipy_is_loaded: bool) -> Any:
    # SciPy brings a BLAS of its own, so the search is repeated once it has been imported.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SingleBlasThread:
    """Holds BLAS at one thread while any caller is inside; the last one out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._inside == 0:
                self._limiter = _blas_libraries("scipy.linalg" in sys.modules).limit(limits=1)
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if self._inside == 0:
                self._limiter.restore_original_limits()

    def reset_in_child(self) -> None:
        """The threads that were inside do not exist after a fork, and may have held the lock."""
        if self._inside:
            self._limiter.restore_original_limits()
        self._lock, self._inside = threading.Lock(), 0


single_blas_thread = _SingleBlasThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_blas_thread.reset_in_child)


@contextmanager
def as_worker() -> Iterator[None]:
    """Run on one of another scheduler's threads as on one of ours: with no further threads."""
    before = getattr(_worker, "active", False)
    _worker.active = True
    try:
        with single_blas_thread:
            yield
    finally:
        _worker.active = before


def parallel_map(work: Callable[[T], S], items: Iterable[T]) -> Iterator[S]:
    """Yield `work(item)` in the order of the items, with only a few in flight at a time.

    A single item, or a call from inside another `parallel_map`, runs on the calling thread.
    """
    remaining = iter(items)
    head = list(islice(remaining, 2))
    alone = len(head) < 2
    # An iterator lets go of the list when it is through, and with it of the first two blocks.
    remaining = chain(iter(head), remaining)
    del head
    if alone or getattr(_worker, "active", False):
        yield from map(work, remaining)
        return
    threads = get_threads()
    with single_blas_thread:
        yield from map(work, remaining) if threads == 1 else _on_pool(work, remaining, threads)


def _on_pool(work: Callable[[T], S], items: Iterator[T], threads: int) -> Iterator[S]:
    # A pool lives for one pass only: one that is inherited through fork would hang.
    pool = ThreadPoolExecutor(
        threads, "ogive", initializer=setattr, initargs=(_worker, "active", 1)
    )
    pending: deque[Future[S]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
