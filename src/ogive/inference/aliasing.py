"""Whether a prediction depends on a coefficient that the data could not estimate."""

from dataclasses import replace

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.errors import warn
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import whiten
from ogive.numerics.compact import selector
from ogive.numerics.matrix import Rows
from ogive.numerics.products import Products, cross, products


def aliases(training: Blocks[Rows], basis: Basis) -> Floats:
    """Each aliased column as a combination of the working columns."""
    aliased = np.delete(np.arange(basis.width), basis.kept)
    if not len(aliased):
        return np.empty((basis.rank, 0))

    def step(rows: Rows) -> tuple[Products, Floats]:
        z, weights = basis.apply(rows.x), rows.weighted(np.ones(rows.x.size))
        return products(z, rows.w), cross(z, rows.x.select(aliased), weights)

    gram, mixed = training.reduce(step)
    shape = training.first(lambda rows: basis.apply(rows.x.without_rows()))
    return whiten(gram.compact(shape)).solve(mixed)


def check_estimable(new: Blocks[Rows], basis: Basis, relations: Floats) -> None:
    """Warn of new rows that break the relations, from `aliases`, that made columns aliased."""
    chosen = selector(np.delete(np.arange(basis.width), basis.kept), basis.width).T
    sizes = np.abs(relations)

    def step(rows: Rows) -> int:
        z, given = basis.apply(rows.x), rows.x.times(chosen)
        size = np.abs(given) + np.abs(replace(z, dense=np.abs(z.dense)).times(sizes))
        slack = 1e-6 * size + 1e-9 * sizes.max(0, initial=0)[:, None]
        return int((np.abs(given - z.times(relations)) > slack).any(axis=0).sum())

    if count := new.reduce(step):
        warn(
            f"In {count:,} of the new rows, the prediction depends on an aliased coefficient, "
            "which the data could not estimate and which is taken as zero."
        )
