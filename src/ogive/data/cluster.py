"""The source for a Dask frame. Passes run where the rows are, and per-row results stay lazy."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Self

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.dataframe.utils import meta_nonempty

from ogive.data import tasks
from ogive.data.blocks import Blocks, add, even_slices
from ogive.data.columns import Block, Column, Factor, is_missing
from ogive.data.frames import library_of, reader, to_column
from ogive.data.sources.base import HEAD_ROWS, MOST_LOADED_VALUES, Source, check_loadable
from ogive.data.sources.memory import DictSource, MemorySource, check_named_once
from ogive.data.tables import Library, Table
from ogive.errors import OgiveError

# Where each block's result travels, fewer and larger blocks send less.
_SENT_BLOCK_FACTOR = 16


class DaskSource(Source):
    """A Dask frame. The client holds its first rows and the length of each partition."""

    def __init__(self, frame: Any) -> None:
        self.names = tuple(map(str, frame.columns))
        self._labels = dict(zip(self.names, frame.columns, strict=True))
        self._partitions = tasks.Partitions(frame.copy())
        self._heads: dict[str, Any] = {}

    @property
    def size(self) -> int:
        return sum(self._partitions.sizes)

    def frame(self) -> Table:
        return self._partitions.frame.copy()

    def _label(self, name: str) -> Any:
        check_named_once(self, name)
        return self._labels[name]

    def specimen(self, name: str) -> Any:
        """Made up from the type, unless that is `object` and so says nothing."""
        series = self._partitions.frame[self._label(name)]
        if series.dtype != object:
            return meta_nonempty(series._meta)
        if (key := f"present {name}") not in self._heads:
            found = self._partitions.each([series.name], lambda part: part.dropna().head(8))
            self._heads[key] = dd.dispatch.concat(list(found)).iloc[:, 0]
        return self._heads[key]

    def head(self, names: Sequence[str]) -> Any:
        """The first rows of some columns, as a pandas frame."""
        labels = [self._label(name) for name in names or self.names[:1]]
        for head in self._heads.values():
            if head.ndim == 2 and all(label in head for label in labels):
                return head
        head = self._heads[repr(labels)] = self._partitions.head(labels, HEAD_ROWS)
        return head

    def _blocks(self, names: Sequence[str], rows: int) -> Blocks[Block]:
        return self._blocks_with(names, rows, {})

    def _blocks_with(
        self, names: Sequence[str], rows: int, attached: Mapping[str, Column]
    ) -> Blocks[Block]:
        blanks = {name: to_column(self.specimen(name), name)[:0] for name in names}
        cutter = _Cutter({name: self._label(name) for name in names}, blanks, rows)
        return _DaskBlocks(self, cutter, attached)

    def attach(self, name: str, values: Any) -> Self:
        """A Dask series or array joins the frame on the cluster."""
        if library_of(values) != "dask":
            return super().attach(name, values)
        if isinstance(values, dd.Series):
            frame = self._partitions.frame.assign(**{name: values})
        elif values.shape == (self.size,):
            frame = self._beside({name: values}, list(self._labels.values()))
        else:
            raise OgiveError(
                f"{name.strip('()')}= has shape {values.shape}, but the data have {self.size:,} "
                "rows. Give one value a row, or the name of a column."
            )
        extended = copy.copy(self)
        extended._partitions = tasks.Partitions(frame)
        extended._labels, extended._heads = {**self._labels, name: name}, {}
        vars(extended)["_name_set"] = self._name_set | {name}
        return extended

    def loaded(self, names: Sequence[str], purpose: str) -> MemorySource:
        """All columns come along if there is room, for the sake of `augment` and `update`."""
        check_loadable(self.size, len(names), purpose, "its compute()")
        if self.size * len(self._labels) <= MOST_LOADED_VALUES:
            names = self.names
        names = [*names, *(name for name in self._labels if name not in self.names)]
        labels = {name: self._label(name) for name in names if name not in self.attached}
        frame = self._partitions.frame[list(labels.values())].compute()
        columns = {name: frame[label] for name, label in labels.items()}
        source = DictSource({name: columns.pop(name) for name in self.names if name in columns})
        source.attached = {**self.attached, **{n: to_column(v, n) for n, v in columns.items()}}
        return source

    def table(self, columns: Mapping[str, Any], usual: Library = "polars") -> Table:
        return self._beside(columns, [])

    def with_columns(self, columns: Mapping[str, Any]) -> Table:
        return self._beside(columns, [self._labels[name] for name in self.names])

    def _beside(self, columns: Mapping[str, Any], labels: list[Any]) -> Table:
        """A lazy frame with the index and some columns of the data, and then these columns."""
        frame, chunks = self._partitions.frame, (tuple(self._partitions.sizes),)
        names, arrays = list(columns), [da.asarray(v).rechunk(chunks) for v in columns.values()]

        def join(part: Any, *pieces: Any) -> Any:
            return part[labels].assign(**dict(zip(names, pieces, strict=True)))

        meta = join(frame._meta, *(np.empty(0, array.dtype) for array in arrays))
        return self._partitions.lazy_frame(join, arrays, meta)


class _Cutter(NamedTuple):
    """Makes the blocks of a partition. It holds no rows, so it can travel."""

    labels: dict[str, Any]
    blanks: dict[str, Column]  # each column without rows, which tells numbers from factors
    rows: int

    def blocks(self, part: Any, start: int, attached: Mapping[str, Column]) -> Iterator[Block]:
        readers = {name: reader(part[label], name) for name, label in self.labels.items()}
        for rows in even_slices(len(part), self.rows):
            columns = {name: self._typed(name, read(rows)) for name, read in readers.items()}
            columns |= {name: column[rows] for name, column in attached.items()}
            yield Block(columns, start + rows.start, rows.stop - rows.start)

    def _typed(self, name: str, column: Column) -> Column:
        """Rows that have no value in a column cannot show what it holds."""
        blank = self.blanks[name]
        if isinstance(column, Factor) == isinstance(blank, Factor):
            return column
        if not is_missing(column).all():
            raise OgiveError(
                f"Column '{name}' holds numbers in some partitions and text in others. Give it "
                "one type, with astype() or with dtype= when reading."
            )
        if not isinstance(blank, Factor):
            return np.full(len(column), np.nan)
        levels = () if blank.kind == "text" else blank.levels
        return Factor(np.full(len(column), -1, np.int8), levels, blank.kind)

    def run[S](
        self,
        step: Callable[[Block], S],
        combine: Callable[[Iterator[S]], Any],
        part: Any,
        place: _Place,
    ) -> Any:
        """The combined results of a partition's blocks."""
        if len(part) != place.size:
            raise OgiveError(
                "The rows of the Dask frame have changed since the first pass over them. "
                "Call persist() on it, or fit again."
            )
        return combine(map(step, self.blocks(part, place.start, place.attached)))


class _Place(NamedTuple):
    """Where a partition lies among all rows, and its share of the caller's arrays."""

    start: int
    size: int
    attached: dict[str, Column]


class _DaskBlocks(Blocks[Block]):
    is_remote = True

    def __init__(self, source: DaskSource, cutter: _Cutter, attached: Mapping[str, Column]) -> None:
        self._source, self._cutter, self._attached = source, cutter, attached
        self._partitions = source._partitions
        self._labels = list(cutter.labels.values())

    def _places(self) -> dict[int, _Place]:
        """Of the partitions that have rows, or else of the first."""
        places, start = {}, 0
        for number, size in enumerate(self._partitions.sizes):
            shares = {name: values[start : start + size] for name, values in self._attached.items()}
            places[number], start = _Place(start, size, shares), start + size
        return {number: place for number, place in places.items() if place.size} or {0: places[0]}

    def first[S](self, step: Callable[[Block], S]) -> S:
        head = self._source.head(list(self._cutter.labels))
        return step(next(self._cutter.blocks(head, 0, self._attached)))

    def results[S](self, step: Callable[[Block], S]) -> Iterator[S]:
        cutter = self._cutter._replace(rows=self._cutter.rows * _SENT_BLOCK_FACTOR)
        work = partial(cutter.run, step, list)
        for results in self._partitions.each(self._labels, work, self._places()):
            yield from results

    def reduce[S](self, step: Callable[[Block], S], merge: Callable[[S, S], S] = add) -> S:
        work = partial(self._cutter.run, step, partial(reduce, merge))
        return self._partitions.merged(self._labels, work, self._places(), merge)

    def joined(self, step: Callable[[Block], Any]) -> Any:
        work = partial(self._cutter.run, step, lambda pieces: np.concatenate(list(pieces)))
        return self._partitions.lazy_array(work, self._places(), self.first(step)[:0])
