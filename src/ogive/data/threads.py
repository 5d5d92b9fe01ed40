"""Run independent pieces of work on our own threads, each with a single BLAS thread."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import copy_context
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

from ogive.data.cpus import get_threads, is_limited, visible_cpus


@lru_cache(maxsize=2)
def _blas_libraries(scipy_is_loaded: bool) -> tuple[list[Any], list[Any]]:
    """Those whose setting holds for the whole process, and those with one for each thread."""
    # SciPy brings a BLAS of its own, so the search is repeated once it has been imported.
    from threadpoolctl import ThreadpoolController

    found: tuple[list[Any], list[Any]] = [], []
    for it in ThreadpoolController().select(user_api="blas").lib_controllers:
        found[it.internal_api == "mkl" or getattr(it, "threading_layer", "") == "openmp"].append(it)
    return found


class _BlasLimits:
    """Holds BLAS at the lowest limit that anyone wants; the last one out restores its setting."""

    def __init__(self, per_thread: bool) -> None:
        # Re-entrant, since the collector may close an abandoned pass at any moment.
        self._per_thread, self._lock = per_thread, threading.RLock()
        self._wanted: list[int] = []
        self._before: dict[str, tuple[Any, int]] = {}  # by its path, a library and its own setting

    @property
    def is_held(self) -> bool:
        return bool(self._wanted)

    def change(self, add: int | None = None, remove: int | None = None) -> None:
        with self._lock:
            lowest = min(self._wanted, default=None)
            if add is not None:
                self._wanted.append(add)
            elif remove in self._wanted:  # it is not, in a child that was forked from inside
                self._wanted.remove(remove)
            if lowest != min(self._wanted, default=None):
                self._apply()

    def _apply(self) -> None:
        if self._wanted:
            for library in _blas_libraries("scipy.linalg" in sys.modules)[self._per_thread]:
                self._before.setdefault(library.filepath, (library, library.num_threads))
        for library, own in list(self._before.values()):
            # From version 3.8, threadpoolctl silently ignores all but the first thread that sets
            # OpenBLAS. The last one out has to restore it, and the caller has to keep that right.
            setter = getattr(library, "_real_set_num_threads", library.set_num_threads)
            setter(min([own, *self._wanted]))
        if not self._wanted:
            self._before = {}

    def reset_in_child(self) -> None:
        """The threads that were inside do not exist after a fork, and may have held the lock."""
        self._lock, self._wanted = threading.RLock(), []
        self._apply()


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.is_worker = self.is_capped = False
        self.blas = _BlasLimits(per_thread=True)
        self.holds: list[ExitStack] = []  # on BLAS, of the passes begun inside `capped`

    def become_worker(self) -> None:
        self.is_worker = True
        self.blas.change(add=1)


_blas, _thread = _BlasLimits(per_thread=False), _ThisThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.reset_in_child)


class _BlasAtMost(NamedTuple):
    threads: int

    def __enter__(self) -> None:
        _blas.change(add=self.threads)
        _thread.blas.change(add=self.threads)

    def __exit__(self, *exception: object) -> None:
        _thread.blas.change(remove=self.threads)
        _blas.change(remove=self.threads)


single_blas_thread = _BlasAtMost(1)
_UNLIMITED = nullcontext()
_CPUS = visible_cpus()  # BLAS starts with no more threads than this


def capped_blas() -> AbstractContextManager[None]:
    """For work outside our threads: BLAS keeps its own, up to a cap or quota if there is one."""
    if not is_limited() or _thread.blas.is_held or (threads := get_threads()) >= _CPUS:
        return _UNLIMITED
    return _BlasAtMost(threads)


def capped[S](work: Callable[..., S], /, *arguments: Any, **options: Any) -> S:
    """Call `work` under `capped_blas`, which the calls inside it then need not look up again."""
    if _thread.is_capped:
        return work(*arguments, **options)
    try:
        _thread.is_capped = True
        with capped_blas():
            return work(*arguments, **options)
    finally:
        _thread.is_capped = False
        # A traceback, which a notebook keeps, also keeps any pass that the error cut short.
        while _thread.holds:
            _thread.holds.pop().close()


@contextmanager
def as_worker() -> Iterator[None]:
    """Run on one of another scheduler's threads as on one of ours: with no further threads."""
    before, _thread.is_worker = _thread.is_worker, True
    try:
        with single_blas_thread:
            yield
    finally:
        _thread.is_worker = before


def parallel_map[T, S](work: Callable[[T], S], items: Iterable[T]) -> Iterator[S]:
    """Yield `work(item)` in the order of the items, with only a few in flight at a time.

    A single item, or a call from inside another `parallel_map`, runs on the calling thread.
    """
    remaining = iter(items)
    head = list(islice(remaining, 2))
    alone = len(head) < 2
    # An iterator lets go of the list when it is through, and with it of the first two blocks.
    remaining = chain(iter(head), remaining)
    del head
    if alone or _thread.is_worker:
        with capped_blas():
            yield from map(work, remaining)
        return
    threads = get_threads()
    with ExitStack() as hold:
        hold.enter_context(single_blas_thread)
        if _thread.is_capped:
            _thread.holds.append(hold)
        yield from map(work, remaining) if threads == 1 else _on_pool(work, remaining, threads)


def _on_pool[T, S](work: Callable[[T], S], items: Iterator[T], threads: int) -> Iterator[S]:
    # A pool lives for one pass only: one that is inherited through fork would hang.
    pool = ThreadPoolExecutor(threads, "ogive", _thread.become_worker)
    pending: deque[Future[S]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
