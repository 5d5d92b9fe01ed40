"""Passes over blocks of rows: the only way in which a model sees its data."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ogive.data.progress import track
from ogive.data.threads import capped, parallel_map, single_blas_thread


def even_slices(size: int, most: int) -> list[slice]:
    """At least one slice of at most `most` rows each. Even ones keep the threads evenly busy."""
    rows = max(-(-size // max(-(-size // most), 1)), 1)
    return [slice(start, min(start + rows, size)) for start in range(0, max(size, 1), rows)]


def add(left: Any, right: Any) -> Any:
    """Merge two summaries by adding them; tuples, named or not, add field by field."""
    if isinstance(left, tuple):
        fields = map(add, left, right, strict=True)
        return getattr(left, "_make", tuple)(fields)
    return left + right


class Blocks[T](ABC):
    """A re-readable sequence of at least one block.

    A step is a pure function of one block. It may run on any thread or machine, more than once,
    so it keeps no state and returns a small summary. Summaries are merged in block order, which
    makes the answer independent of who ran them.
    """

    is_single = False  # True when there is known to be just one block
    is_remote = False  # True when the results of a step come over a network

    @abstractmethod
    def results[S](self, step: Callable[[T], S]) -> Iterator[S]:
        """One pass: the result of `step` for each block, in order."""

    @abstractmethod
    def first[S](self, step: Callable[[T], S]) -> S:
        """The result of `step` for the first block alone."""

    def reduce[S](self, step: Callable[[T], S], merge: Callable[[S, S], S] = add) -> S:
        """One pass: the results of `step`, merged."""
        return functools.reduce(merge, self.results(step))

    def joined(self, step: Callable[[T], Any]) -> Any:
        """One pass: arrays with an entry for each row given, as one. On a cluster it is lazy."""
        pieces = list(self.results(step))
        return pieces[0].copy() if len(pieces) == 1 else np.concatenate(pieces)

    def map[S](self, transform: Callable[[T], S]) -> Blocks[S]:
        """These blocks seen through `transform`, which runs again in every pass."""
        return _Mapped(self, transform)

    def keep[S](
        self, transform: Callable[[T], S], cost: Callable[[S], int], budget: int
    ) -> Blocks[S]:
        """Like `map`, but blocks in memory keep their results while `cost` bytes fit `budget`."""
        return self.map(transform)


class LocalBlocks[T](Blocks[T]):
    """Blocks in memory, run on our threads."""

    def __init__(self, items: Sequence[T]) -> None:
        self.items, self.is_single = items, len(items) == 1

    def results[S](self, step: Callable[[T], S]) -> Iterator[S]:
        if self.is_single:
            return iter((self.first(step),))
        return iter(track(parallel_map(step, self.items), "Blocks of rows", len(self.items)))

    def reduce[S](self, step: Callable[[T], S], merge: Callable[[S, S], S] = add) -> S:
        return self.first(step) if self.is_single else super().reduce(step, merge)

    def first[S](self, step: Callable[[T], S]) -> S:
        if self.is_single:
            return capped(step, self.items[0])
        # BLAS threads that are woken here would spin against ours in the passes that follow.
        with single_blas_thread:
            return step(self.items[0])

    def keep[S](
        self, transform: Callable[[T], S], cost: Callable[[S], int], budget: int
    ) -> Blocks[S]:
        if self.is_single and cost(only := self.first(transform)) <= budget:
            return LocalBlocks([only])
        kept: dict[int, S] = {}
        share = budget // len(self.items)

        def fetch(position: int) -> S:
            if position in kept:
                return kept[position]
            result = transform(self.items[position])
            if cost(result) <= share:
                kept[position] = result
            return result

        return LocalBlocks(range(len(self.items))).map(fetch)


class _Mapped[T](Blocks[T]):
    def __init__(self, blocks: Blocks[Any], transform: Callable[[Any], T]) -> None:
        self._blocks, self._transform = blocks, transform
        self.is_single, self.is_remote = blocks.is_single, blocks.is_remote

    def _after_transform[S](self, step: Callable[[T], S]) -> Callable[[Any], S]:
        transform = self._transform  # not `self`, which would drag the data to a cluster
        return lambda block: step(transform(block))

    def results[S](self, step: Callable[[T], S]) -> Iterator[S]:
        return self._blocks.results(self._after_transform(step))

    def first[S](self, step: Callable[[T], S]) -> S:
        return self._blocks.first(self._after_transform(step))

    def reduce[S](self, step: Callable[[T], S], merge: Callable[[S, S], S] = add) -> S:
        return self._blocks.reduce(self._after_transform(step), merge)

    def joined(self, step: Callable[[T], Any]) -> Any:
        return self._blocks.joined(self._after_transform(step))

    def keep[S](
        self, transform: Callable[[T], S], cost: Callable[[S], int], budget: int
    ) -> Blocks[S]:
        return self._blocks.keep(self._after_transform(transform), cost, budget)
