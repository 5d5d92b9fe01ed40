"""Many computations over the same blocks, which share their passes.

Each is an ordinary function of Blocks. It is run until it asks for a pass; one real pass then
serves all that asked, and each is run again from its start, with the results it has had so far.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ogive.data.blocks import Blocks, LocalBlocks


class _PassWanted(Exception):
    """Carries the step of the next pass."""


class _Replay[T](Blocks[T]):
    def __init__(self, passes: Sequence[Sequence[Any]]) -> None:
        self._passes = iter(passes)

    def results[S](self, step: Callable[[T], S]) -> Iterator[S]:
        for results in self._passes:
            return iter(results)
        raise _PassWanted(step)

    def first[S](self, step: Callable[[T], S]) -> S:
        return next(self.results(step))


def for_each_key[K, T, S](
    blocks: Blocks[Mapping[K, T]], keys: Sequence[K], compute: Callable[[Blocks[T]], S]
) -> dict[K, S]:
    """`compute` on the pieces that the blocks hold under each key; some block must hold one."""
    if blocks.is_single:
        pieces = blocks.first(lambda block: block)
        return {key: compute(LocalBlocks([pieces[key]])) for key in keys}
    history: dict[K, list[list[Any]]] = {key: [] for key in keys}
    done: dict[K, S] = {}
    while True:
        steps = {}
        for key in list(history):
            try:
                done[key] = compute(_Replay(history[key]))
                del history[key]
            except _PassWanted as wanted:
                steps[key] = wanted.args[0]
                history[key].append([])
        if not steps:
            return done
        for results in blocks.results(_all_of(steps)):
            for key, result in results.items():
                history[key][-1].append(result)


def _all_of[K, T, S](steps: Mapping[K, Callable[[T], S]]) -> Callable[[Mapping[K, T]], dict[K, S]]:
    return lambda pieces: {key: steps[key](piece) for key, piece in pieces.items() if key in steps}
