"""A fit to the first rows of a stream, with which its first pass is an iteration as well."""

from functools import reduce
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks, add
from ogive.data.columns import Floats
from ogive.distributions.families import Family
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import whiten_if_definite
from ogive.numerics.matrix import Rows
from ogive.solvers.scoring.boundary import is_bounded
from ogive.solvers.scoring.likelihood import Likelihood
from ogive.solvers.scoring.newton import Surface
from ogive.solvers.scoring.sample import settled
from ogive.solvers.scoring.start import from_responses
from ogive.solvers.scoring.theta import lacks_theta

# So many rows are held and fitted, and then one more step is taken on so many.
_HELD_ROWS, _READ_ROWS = 2**15, 2**19
_MOST_COLUMNS = 100


class Pilot(NamedTuple):
    """Coefficients that are near the optimum, unless the rows are sorted."""

    family: Family
    basis: Basis
    point: Floats

    def surface(self, rows: Rows) -> Surface:
        """One block's share of the surface there."""
        return Likelihood.of(LocalBlocks([rows]), self.family, self.basis, True)(self.point, True)


def pilot_of(blocks: Blocks[Rows], family: Family) -> Pilot | None:
    """None unless the first rows tell all the coefficients apart, and give them finite values."""
    is_linear = family.name == "gaussian" and family.is_canonical
    is_narrow = 0 < blocks.first(lambda rows: rows.x.width) <= _MOST_COLUMNS
    if is_linear or lacks_theta(family) or is_bounded(family) or not is_narrow:
        return None
    first = takewhile(lambda rows: rows.place.start < _READ_ROWS, blocks.results(lambda it: it))
    held: list[Rows] = []
    while sum(len(rows.y) for rows in held) < _HELD_ROWS:
        if (rows := next(first, None)) is None:
            return None
        held.append(rows.with_weight())
    head = LocalBlocks(held)
    average = float(np.concatenate([rows.y for rows in held]).mean())
    start = from_responses(head, family, average, is_sample=True)
    here, is_near = settled(Likelihood.of(head, family, start.basis), start.point)
    if here is None or not is_near or start.basis.rank < start.basis.width:
        return None
    pilot = Pilot(family, start.basis, here.target)
    with np.errstate(all="ignore"):  # a wild step only costs the first pass its use
        surface = reduce(add, map(pilot.surface, chain(held, first)))
        whitener = whiten_if_definite(surface.information)
        return whitener and pilot._replace(point=pilot.point + whitener.solve(surface.score))
