"""Work on the partitions of a Dask frame, as tasks for the caller's scheduler."""

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from operator import itemgetter
from typing import Any, NamedTuple

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from ogive.data.progress import is_watched, track
from ogive.data.threads import as_worker
from ogive.errors import OgiveError

_MERGED_AT_ONCE = 16
_planning = threading.Lock()  # Dask's settings are global


class _Plan(NamedTuple):
    """For each partition, the task that reads it, and the graph that those tasks rest on.

    Such a task is run inside the one that uses it, so that no rows can be moved in between.
    """

    graph: dict[Any, Any]
    parts: list[Any]

    @classmethod
    def of(cls, frame: Any) -> _Plan:
        # Tuning would join partitions when few columns are read, and so move their bounds.
        with _planning, dask.config.set({"optimization.tune.active": False}):
            frame = frame.optimize()
        graph, keys = dict(frame.__dask_graph__()), frame.__dask_keys__()
        return cls(graph, [graph[k] if isinstance(graph[k], Task) else TaskRef(k) for k in keys])


class Partitions:
    """`work(partition)`, or `work(partition, argument)` for those numbered in `arguments`."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self._plans: dict[tuple[Any, ...], _Plan] = {}
        self._sent: tuple[Any, list[Any]] = None, []  # a client, and the partitions that it holds

    def __getstate__(self) -> dict[str, Any]:
        return vars(Partitions(self.frame))

    @cached_property
    def sizes(self) -> list[int]:
        """The number of rows in each partition, which takes a pass over one column."""
        return list(self.each([], len))

    def head(self, labels: Sequence[Any], rows: int) -> Any:
        """The first rows of some columns."""
        wanted = {}
        for number, size in enumerate(self.sizes):
            if size and rows > 0:
                wanted[number], rows = rows, rows - size
        parts = self.each(labels, lambda part, count: part.head(count).copy(), wanted or {0: 0})
        return dd.dispatch.concat(list(parts), uniform=True, ignore_order=False)

    def each(
        self,
        labels: Sequence[Any],
        work: Callable[..., Any],
        arguments: Mapping[int, Any] | None = None,
    ) -> Iterator[Any]:
        """One pass over some columns: each partition's result, in order."""
        graph, keys = self._graph(labels, work, arguments)
        return map(_unless_refused, _computed(graph, keys, []))

    def merged(
        self,
        labels: Sequence[Any],
        work: Callable[..., Any],
        arguments: Mapping[int, Any],
        merge: Callable[[Any, Any], Any],
    ) -> Any:
        """One pass whose results are merged on the workers, in a tree of fixed shape."""
        graph, leaves = self._graph(labels, work, arguments)
        keys, packed = leaves, cloudpickle.dumps(partial(reduce, merge))
        while len(keys) > 1:
            name, starts = _new_name("merge"), range(0, len(keys), _MERGED_AT_ONCE)
            for start in starts:
                lot = map(TaskRef, keys[start : start + _MERGED_AT_ONCE])
                graph[name, start] = Task((name, start), _merge, packed, *lot)
            keys = [(name, start) for start in starts]
        (result,) = _computed(graph, keys, leaves if is_watched() else [])
        return _unless_refused(result)

    def _graph(
        self, labels: Sequence[Any], work: Callable[..., Any], arguments: Mapping[int, Any] | None
    ) -> tuple[dict[Any, Any], list[Any]]:
        numbers = [label for label, dtype in self.frame.dtypes.items() if dtype.kind in "biuf"]
        labels = list(labels or numbers[:1] or self.frame.columns[:1])  # any will do for counting
        plan = self._reading(labels)
        graph, parts = dict(plan.graph), plan.parts
        name, packed, keys = _new_name("pass"), cloudpickle.dumps(work), []
        for number in range(len(parts)) if arguments is None else arguments:
            call = partial(_attempt, packed, () if arguments is None else (arguments[number],))
            keys.append((name, number))
            graph[name, number] = Task((name, number), call, parts[number])
        return graph, keys

    def _reading(self, labels: list[Any]) -> _Plan:
        if sent := self._sent_once():
            return _Plan({}, [Task(None, itemgetter(labels), future) for future in sent])
        if (key := tuple(labels)) not in self._plans:
            self._plans[key] = _Plan.of(self.frame[labels])
        return self._plans[key]

    def _sent_once(self) -> list[Any]:
        """A frame made from one in the client's memory would travel again in every pass."""
        client = _client()
        if client is not self._sent[0]:
            leaves = (step for step in self.frame.expr.walk() if not step.dependencies())
            is_local = all(type(leaf).__name__ in ("FromPandas", "FromArray") for leaf in leaves)
            self._sent = client, []
            if client is not None and is_local:
                plan = self.frame.optimize()
                graph, keys = dict(plan.__dask_graph__()), plan.__dask_keys__()
                self._sent = client, client.get(graph, keys, sync=False)
        return self._sent[1]

    @cached_property
    def _whole(self) -> _Plan:
        """All lazy results share this plan: after a shuffle, no other gives the same order."""
        return _Plan.of(self.frame)

    def lazy_array(self, work: Callable[..., Any], arguments: Mapping[int, Any], blank: Any) -> Any:
        """The results as a Dask array. `blank` is the result for no rows."""
        name, packed, graph = _new_name("rows"), cloudpickle.dumps(work), dict(self._whole.graph)
        for number, part in enumerate(self._whole.parts):
            key = (name, number, *[0] * (blank.ndim - 1))
            if number in arguments:
                graph[key] = Task(key, partial(_run, packed, (arguments[number],)), part)
            else:
                graph[key] = Task(key, partial(np.copy, blank))
        chunks = (tuple(self.sizes), *((length,) for length in blank.shape[1:]))
        return da.Array(HighLevelGraph.from_collections(name, graph), name, chunks, meta=blank)

    def lazy_frame(self, work: Callable[..., Any], arrays: Sequence[Any], meta: Any) -> Any:
        """A Dask frame of `work(partition, *chunks)`, for arrays with a chunk a partition."""
        name, graph, keys = _new_name("table"), dict(self._whole.graph), []
        for array in arrays:
            graph |= array.__dask_graph__()
        for number, part in enumerate(self._whole.parts):
            chunks = (TaskRef((array.name, number)) for array in arrays)
            keys.append((name, number))
            graph[name, number] = Task((name, number), work, part, *chunks)
        return dd.from_graph(graph, meta, self.frame.divisions, keys, name)


def _new_name(kind: str) -> str:
    return f"ogive-{kind}-{uuid.uuid4().hex}"


def _client() -> Any:
    """The client of a cluster, or None where one of Dask's local schedulers is in use."""
    return getattr(get_scheduler(), "__self__", None)


def _computed(graph: dict[Any, Any], keys: list[Any], watched: list[Any]) -> Iterator[Any]:
    """The results at `keys`, in order. Progress is that of `watched`, if there are any."""
    client = _client()
    if client is None:
        yield from (get_scheduler() or dask.threaded.get)(graph, keys)
        return
    from distributed import wait

    # A future that is let go frees its result, or cancels its task if we were interrupted.
    futures = client.get(graph, [*watched, *keys], sync=False)[::-1]
    try:
        for _ in track(watched, "Partitions", len(watched)):
            wait(futures.pop())
        for _ in keys if watched else track(keys, "Partitions", len(keys)):
            yield futures.pop().result()
    finally:
        futures.clear()


def _run(packed: bytes, arguments: tuple[Any, ...], first: Any) -> Any:
    with as_worker():
        return cloudpickle.loads(packed)(first, *arguments)


def _attempt(packed: bytes, arguments: tuple[Any, ...], first: Any) -> Any:
    """A refusal travels as a result, so that the one for the earliest rows is the one raised."""
    try:
        return _run(packed, arguments, first)
    except OgiveError as refusal:
        return OgiveError(str(refusal))


def _merge(packed: bytes, *results: Any) -> Any:
    refusals = [result for result in results if isinstance(result, OgiveError)]
    return refusals[0] if refusals else _attempt(packed, (), results)


def _unless_refused(result: Any) -> Any:
    if isinstance(result, OgiveError):
        raise result
    return result
