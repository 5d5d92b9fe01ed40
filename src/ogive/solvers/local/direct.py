"""Products with the matrix L of the direct surface, which has as many rows as there are data."""

from __future__ import annotations

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats
from ogive.data.threads import parallel_map
from ogive.solvers.local.neighbourhoods import LocalFits, Neighbourhoods, tasks
from ogive.solvers.local.smooth import Smooth

_DIRECTIONS_A_PARAMETER, _MOST_DIRECTIONS, _PROBES = 24, 512, 64
_MOST_VALUES = 1 << 23  # in any one array


def smoother_rows(near: Neighbourhoods, fits: LocalFits, w: Floats) -> tuple[slice, Floats]:
    """Rows of L: the columns that may not be zero, and those."""
    reach = slice(int(fits.windows.first.min(initial=len(w))), fits.windows.last.max(initial=0))
    return reach, near.operator(fits, w, reach, 1)[:, 0]


def variances(near: Neighbourhoods, fits: LocalFits, w: Floats, given: Floats) -> Floats:
    """The variance of each local fit's value, `given` that of each response."""

    def of_part(part: slice) -> Floats:
        reach, rows = smoother_rows(near, fits.take(part), w)
        return np.square(rows, out=rows) @ given[reach]

    return np.concatenate(list(parallel_map(of_part, tasks(len(fits.coef), len(w)))))


def squared_norm(fit: Smooth, enp: float) -> float:
    """The sum of squares of S = L + L' - LL', in time that grows with the square of the rows.

    Nearly all of it lies in a few directions, where it is summed exactly. Seeded random probes
    measure what is left, as in the Hutch++ estimator of a trace.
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
        reaches = (fits.windows.first < part.stop) & (fits.windows.last > part.start)
        reach = slice(reaches.argmax(), len(w) - reaches[::-1].argmax())
        return near.operator(fits.take(reach), w, part, 1)[:, 0].T @ columns[reach]

    def times(part: slice) -> Floats:
        reach, rows = smoother_rows(near, fits.take(part), w)
        return rows @ columns[reach]

    result = np.concatenate(list(parallel_map(transposed_times, parts)))
    columns -= result
    for part, product in zip(parts, parallel_map(times, parts), strict=True):
        result[part] += product * has_weight[part]
    return result
