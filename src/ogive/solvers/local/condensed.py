"""Local fits at many points of a line, each in time that grows with the log of the rows.

On either side of its centre a tricube weight is a polynomial, so every sum in a local fit is one
of a polynomial over a run of rows. Gaussian quadrature (Golub and Welsch, 1969) replaces a block
of rows with a few weighted points that give exactly the same sums. Blocks of those points are
replaced in turn, and any run is then a few blocks from each level. The weights are positive, so
the points are fitted by QR as rows are, and nothing cancels as it would in sums of powers.
"""

from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map
from ogive.numerics.jit import kernel
from ogive.solvers.local.kernels import RIM

# Exact to degree 23, and to 11 with the response. A variance needs 22, and a fit 11.
_POINTS = 12
_BLOCK = 4 * _POINTS
_BLOCKS_A_TASK = 512


def is_worth_condensing(windows: int, rows_each: int, rows: int) -> bool:
    """Condensing costs as much as some 200 passes, and leaves some 400 rows in a window."""
    return windows * (rows_each - 400) > 200 * rows + 10**6


class Condensed(NamedTuple):
    """The rows and then each level of points, which start at `levels`.

    `table` has x, y and w, with x in two parts so that a far origin costs no digits: the place of
    the block's first row, and the offset from that.
    """

    table: Floats
    levels: Integers

    @staticmethod
    def of(x: Floats, y: Floats, w: Floats, cycle: float) -> Condensed:
        """`x` is sorted. A cycle is laid out with half of it again at each end."""
        tables = [np.array([x, np.zeros(len(x)), y, w])[:, w > 0]]
        if cycle and len(x):
            laps = np.hstack([tables[0] + [[lap * cycle], [0], [0], [0]] for lap in (-1, 0, 1)])
            tables = [laps[:, np.abs(laps[0] - (x[0] + x[-1]) / 2) <= cycle]]
        while count := tables[-1].shape[1] // _BLOCK:
            blocks = tables[-1][:, : count * _BLOCK].reshape(4, count, _BLOCK)
            parts = (blocks[:, part] for part in even_slices(count, _BLOCKS_A_TASK))
            tables.append(np.hstack(list(parallel_map(_quadrature, parts))))
        levels = np.cumsum([0, *(table.shape[1] for table in tables)])
        return Condensed(np.ascontiguousarray(np.hstack(tables)), levels)

    @property
    def most_rows(self) -> int:
        """How many rows and points can stand for one window."""
        return 4 * _BLOCK * len(self.levels)

    def around(self, centres: Floats, radius: Floats, roots: bool) -> tuple[Any, ...]:
        """x, y, w, the period and the windows, with each window's points in turn around zero."""
        rows, reach = self.table[0, : self.levels[1]], radius * (1 - RIM / 3)
        low, high = rows.searchsorted(centres - reach, "right"), rows.searchsorted(centres + reach)
        runs = np.column_stack([low, rows.searchsorted(centres), high])
        points, ends = np.empty((3, len(runs) * self.most_rows)), np.zeros(len(runs) + 1, np.int64)
        _collect(self.table, self.levels, np.ascontiguousarray(centres), runs, points, ends)
        x, y, w = points[:, : ends[-1]]
        windows = (np.zeros((len(runs), 1)), radius, ends[:-1], ends[1:])
        return x[None], y, np.sqrt(w) if roots else w, np.zeros(1), *windows


def _quadrature(blocks: Floats) -> Floats:
    """The table of the points that stand for each block, by Lanczos's method."""
    (places, offsets, y, w), count = blocks, blocks.shape[1]
    x, total = places - places[:, :1] + offsets, w.sum(axis=1, keepdims=True)
    least = 1e-14 * x.max(axis=1, keepdims=True)
    # Orthonormal polynomials at the rows, times the roots of the weights; zero once none is left.
    basis = np.zeros((count, _POINTS, _BLOCK))
    basis[:, 0] = np.sqrt(w / total)
    for k in range(1, _POINTS):
        new = x * basis[:, k - 1]
        for _ in range(2):
            new -= np.einsum("bk,bki->bi", np.einsum("bki,bi->bk", basis[:, :k], new), basis[:, :k])
        length = np.sqrt(np.einsum("bi,bi->b", new, new))[:, None]
        basis[:, k] = new / np.where(length > least, length, np.inf)
    nodes, vectors = np.linalg.eigh((basis * x[:, None]) @ basis.swapaxes(1, 2))
    along = np.einsum("bki,bi->bk", basis, basis[:, 0] * y)
    root = np.where(np.abs(vectors[:, 0]) > 1e-100, vectors[:, 0], 0)
    y = np.einsum("bk,bkj->bj", along, vectors) / np.where(root, root, np.inf)
    return np.array([places[:, :1].repeat(_POINTS, 1), nodes, y, total * root**2]).reshape(4, -1)


@kernel(allocates=False)
def _collect(
    table: Floats, levels: Integers, centres: Floats, runs: Integers, points: Floats, ends: Integers
) -> None:
    """Write what stands for the runs of rows on both sides of each centre, and where that ends."""
    end = 0
    for c in range(len(centres)):
        for side in range(2):
            low, high, level = runs[c, side], runs[c, side + 1], 0
            while low < high:
                # Whole blocks wait for the next level. What is left at each end is taken here.
                up, down = (low + _BLOCK - 1) // _BLOCK, high // _BLOCK
                gap = max(down - up, 0) * _BLOCK
                for i in range(low, high - gap):
                    at, to = np.uint64(levels[level] + i + gap * (i >= up * _BLOCK)), np.uint64(end)
                    points[0, to] = table[0, at] - centres[c] + table[1, at]
                    points[1, to], points[2, to] = table[2, at], table[3, at]
                    end += 1
                low, high, level = up * _POINTS, down * _POINTS, level + 1
        ends[c + 1] = end
