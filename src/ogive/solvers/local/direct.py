"""The sum of squares of S = L + L' - LL' on the direct surface, with too many rows to form L.

Degrees of freedom need it, but it is small beside the number of rows, so a few of its digits give
many of theirs. To find it exactly would take time in the cube of the rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map
from ogive.solvers.local.smooth import Smooth

_DIRECTIONS_A_PARAMETER, _MOST_DIRECTIONS, _PROBES = 24, 512, 64
_MOST_VALUES = 1 << 23  # in any one array
# The error in the degrees of freedom falls with a window's rows times the square of its nodes.
_FINENESS, _LEAST_NODES, _MOST_NODES = 1e9, 100, 1200


def squared_norm(fit: Smooth, enp: float) -> float:
    """`enp` is tr LL'."""
    return 2 * enp + _by_nodes(fit) if fit.near.is_line else _by_probes(fit, enp)


def _nodes(fit: Smooth, each_window: int) -> tuple[Integers, list[Any]]:
    """Some rows, closely spaced by place, number and weight, and the sums of w⁰, w¹ and w² at each.

    Every row is shared between the nodes on both sides of it.
    """
    near, rows = fit.near, np.flatnonzero(fit.sample.w)
    x, w, radius = near.x[0, rows], fit.sample.w[rows], fit.plain.windows.radius[rows]
    steps = np.diff(x, prepend=x[0])
    counted = (steps > 0) * np.maximum(w / w.mean(), 1) / near.nearest
    marks = np.floor(each_window * np.maximum(steps / radius / 2, counted).cumsum())
    jumps = np.diff(marks, prepend=-1, append=np.inf)
    nodes = np.flatnonzero((jumps[:-1] > 0) | (jumps[1:] > 1))
    nodes = nodes[np.unique(x[nodes], return_index=True)[1]]
    share, below = np.modf(np.interp(x, x[nodes], np.arange(len(nodes))))
    places, shares = np.append(below, below + 1).astype(int), np.array([1 - share, share])
    return rows[nodes], [np.bincount(places, (shares * w**k).ravel())[:-1] for k in range(3)]


def _by_nodes(fit: Smooth) -> float:
    """tr(2 LL - 4 LLL' + LL'LL') on a line, by the trapezoid rule; exact if all rows are nodes.

    L is a smooth function A of two places, times the weights, so a node counts by the number of
    its rows, by their weight, or by their squared weights.
    """
    near, w = fit.near, fit.sample.w
    effective_rows = near.nearest * w.mean() ** 2 / np.mean(w**2)
    each_window = int(np.clip((_FINENESS / effective_rows) ** 0.5, _LEAST_NODES, _MOST_NODES))
    nodes, (count, once, twice) = _nodes(fit, each_window)
    places, fits = near.x[0, nodes], fit.plain.take(nodes)
    centres, radius = fits.windows[:2]

    def of_part(part: slice) -> float:
        own = np.arange(part.start, part.stop)
        reach = (places[own] - radius[own]).min(), (places[own] + radius[own]).max()
        columns, rows = near.meeting(centres, 0, *reach), near.meeting(centres, radius, *reach)
        among = replace(near, x=places[None, columns])
        a = among.operator(fits.take(rows), np.ones(len(columns)), slice(0, len(columns)), 1)[:, 0]
        down, across = a[:, columns.searchsorted(own)], a[rows.searchsorted(own)]
        outer = a.dot((across * twice[columns]).T)
        back = down[rows.searchsorted(columns)] * across.T
        third = count[rows] @ (outer * (outer * count[own] - 4 * down * once[own]))
        return float(third.sum() + 2 * once[columns] @ back @ once[own])

    return sum(parallel_map(of_part, even_slices(len(places), each_window // 2)))


def _by_probes(fit: Smooth, enp: float) -> float:
    """Nearly all of the sum lies in a few directions, where it is taken exactly.

    Seeded random probes measure what is left, as in the Hutch++ estimator of a trace.
    """
    random, rows = np.random.default_rng(0), len(fit.sample.w)
    count = min(int(_DIRECTIONS_A_PARAMETER * enp), _MOST_DIRECTIONS, _MOST_VALUES // rows)
    directions = np.linalg.qr(_s_times(fit, random.normal(size=(rows, max(count, 1)))))[0]
    probes = random.normal(scale=_PROBES**-0.5, size=(rows, _PROBES))
    probes -= directions @ (directions.T @ probes)
    image = _s_times(fit, np.hstack([directions, probes]))
    return float(np.vdot(image, image))


def _s_times(fit: Smooth, columns: Floats) -> Floats:
    """S times some columns, among the rows that have weight."""
    near, fits, w = fit.near, fit.plain, fit.sample.w
    has_weight, parts = (w > 0)[:, None], even_slices(len(w), min(_MOST_VALUES // len(w), 256))
    columns = columns * has_weight

    def transposed_times(part: slice) -> Floats:
        reached = near.reaching(fits.windows, part)
        return near.operator(fits.take(reached), w, part, 1)[:, 0].T @ columns[reached]

    def times(part: slice) -> Floats:
        return near.operator(fits.take(part), w, slice(0, len(w)), 1)[:, 0] @ columns

    result = np.concatenate(list(parallel_map(transposed_times, parts)))
    columns -= result
    for part, product in zip(parts, parallel_map(times, parts), strict=True):
        result[part] += product * has_weight[part]
    return result
