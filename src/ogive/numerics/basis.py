"""A well-conditioned stand-in for the columns of a model matrix."""

from dataclasses import dataclass, replace

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.compact import Compact, Square, selector
from ogive.numerics.matrix import Matrix


@dataclass(frozen=True, eq=False)
class Basis:
    """Working columns Z = X T', which span the same space as the model's columns X.

    Aliased columns are left out, columns far from zero are centred, and a column that is nearly a
    combination of earlier ones gives way to what is left of it. T is triangular, so the first k
    working columns span the first k kept ones. Solvers, predictions and covariances all work on Z.
    """

    width: int  # of the model
    kept: Integers
    centre: Floats | None = None  # for each model column; needs an intercept
    replaced: Integers | None = None  # places in `kept`
    recipes: Floats | None = None  # each replacement, as a combination of the centred kept columns

    @property
    def rank(self) -> int:
        return len(self.kept)

    def apply(self, x: Matrix) -> Matrix:
        """The working columns for a block of the model matrix."""
        if self.centre is not None:
            x = replace(x, dense=x.dense - x.stored(self.centre)[: len(x.dense), None])
        if self.rank < self.width:
            x = x.select(self.kept)
        if self.replaced is None or self.recipes is None:
            return x
        count, order = len(x.dense), x.places.copy()
        order[order >= count] += len(self.replaced)
        order[self.replaced] = count + np.arange(len(self.replaced))
        return Matrix(np.vstack([x.dense, x.times(self.recipes.T)]), x.cells, order, x.intercept)

    def replacing(self, places: Integers, combinations: Floats) -> Basis:
        """This basis with the working columns at `places` replaced by combinations of them all."""
        recipes = dict(zip(places.tolist(), self._unreplace(combinations.T).T, strict=True))
        if self.replaced is not None and self.recipes is not None:
            recipes = dict(zip(self.replaced.tolist(), self.recipes, strict=True)) | recipes
        replaced = sorted(recipes)
        stacked = np.array([recipes[place] for place in replaced])
        return replace(self, replaced=np.array(replaced), recipes=stacked)

    def _unreplace(self, working: Floats) -> Floats:
        coef = working.copy()
        if self.replaced is not None and self.recipes is not None:
            coef[self.replaced] = 0
            coef += self.recipes.T @ working[self.replaced]
        return coef

    def kept_coef(self, working: Floats) -> Floats:
        """T' working: from coefficients of Z to those of the kept columns, along the first axis."""
        coef = self._unreplace(working)
        if self.centre is not None:
            coef[0] -= self.centre[self.kept] @ coef
        return coef

    def working_totals(self, totals: Floats) -> Floats:
        """T totals: from X'v for the kept columns to Z'v, along the first axis."""
        if self.centre is not None:
            totals = totals - np.multiply.outer(self.centre[self.kept], totals[0])
        if self.replaced is not None and self.recipes is not None:
            totals, replacements = totals.copy(), self.recipes @ totals
            totals[self.replaced] = replacements
        return totals

    def padded(self, values: Floats) -> Floats:
        """From one entry a kept column to one a model column, with NaN for the aliased."""
        if self.rank == self.width:
            return values
        full = np.full((self.width, *values.shape[1:]), np.nan)
        full[self.kept] = values
        return full

    def coef(self, working: Floats) -> Floats:
        """The model's coefficients, from those of the working columns."""
        return self.padded(self.kept_coef(working))

    def covariance(self, working: Square) -> Floats:
        """The covariance of the model's coefficients, from that of the working ones."""
        return self.coef(self.coef(np.asarray(working)).T)

    def variances(self, working: Square) -> Floats:
        """The diagonal of `covariance`."""
        if self.replaced is not None and self.recipes is not None:
            unchanged = np.where(np.isin(np.arange(self.rank), self.replaced), 0.0, 1.0)
            change = Compact(unchanged, self.recipes, selector(self.replaced, self.rank))
            if self.centre is not None:
                first, shift = np.eye(1, self.rank), -self.centre[None, self.kept]
                change = Compact(np.ones(self.rank), first, shift) @ change
            return self.padded((change @ working @ change.T).diagonal().copy())
        variances = working.diagonal().copy()
        if self.centre is not None:
            intercept = -self.centre[self.kept]
            intercept[0] = 1
            variances[0] = intercept @ working @ intercept
        return self.padded(variances)
