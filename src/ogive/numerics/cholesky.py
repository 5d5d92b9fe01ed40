"""The inverse Cholesky factor of a matrix of cross-products, and what it says of conditioning."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dlauum, dpotrf, dtrtri

from ogive.data.columns import Floats, Integers
from ogive.numerics.compact import Compact, Square, selector

# Cross-products are trusted while they lose no more than this factor of precision.
MOST_GROWTH = 2e5


class Whitener(NamedTuple):
    """The lower triangular W for which W A W' is the identity.

    `growth[j]` is about the factor by which rounding errors grow in what column j adds to the
    columns before it: 1 if it is orthogonal to them, 1e14 or so if they contain it.

    For a Compact A, W is Compact too, and takes the levels of the large factor first. The rows
    whose growth is past `MOST_GROWTH` are still those of a triangular matrix.
    """

    matrix: Any  # an array or Compact
    growth: Floats

    def solve(self, right: Floats) -> Floats:
        """The inverse of A, times `right`."""
        return self.matrix.T @ (self.matrix @ right)

    def inverse(self) -> Any:
        """The inverse of A, as an array or Compact."""
        if isinstance(self.matrix, Compact):
            return Compact(self.matrix.spine**2, self.matrix.right, self.matrix.right)
        if len(self.matrix) < 200:
            return self.matrix.T @ self.matrix
        upper = dlauum(self.matrix.T)[0]  # a third of the work
        full = upper + upper.T
        np.fill_diagonal(full, upper.diagonal())
        return full

    def variances(self) -> Floats:
        """The diagonal of the inverse of A."""
        if isinstance(self.matrix, Compact):
            return self.inverse().diagonal()
        return np.einsum("ij,ij->j", self.matrix, self.matrix)


def whiten(gram: Square) -> Whitener:
    """Factorise finite cross-products with a positive diagonal, whatever their rank.

    A singular matrix gets the least ridge that lets the factorisation through (Fukaya and others,
    2020), which shows as a huge growth in just the columns that earlier ones contain.
    """
    if not len(gram):
        return Whitener(gram, np.empty(0))
    whitener, ridge = whiten_if_definite(gram), 1e-14
    # A pivot of mere rounding noise would spoil the columns after it.
    if whitener is not None and whitener.growth.max() < 0.1 / ridge:
        return whitener
    while (whitener := whiten_if_definite(gram, ridge)) is None:
        if ridge > 1:
            raise np.linalg.LinAlgError("The matrix does not hold cross-products.")
        ridge *= 10
    return whitener


def whiten_if_definite(gram: Square, ridge: float = 0.0) -> Whitener | None:
    """None unless the matrix, with its diagonal raised by that share, is positive definite."""
    diagonal = gram.diagonal()
    if isinstance(gram, Compact):
        return _eliminate_levels(gram, diagonal, ridge) if (diagonal > 0).all() else None
    inverse = _inverse_factor(gram + np.diag(ridge * diagonal) if ridge else gram)
    return None if inverse is None else Whitener(inverse, _growth(inverse, diagonal))


def _inverse_factor(gram: Floats) -> Floats | None:
    if not len(gram):
        return gram
    upper, failed = dpotrf(gram.T)  # LAPACK's layout is the transpose of NumPy's
    return None if failed else dtrtri(upper, overwrite_c=True)[0].T


def _growth(rows: Floats, diagonal: Floats) -> Floats:
    return np.einsum("ij,ij,j->i", rows, rows, diagonal)


def _eliminate_levels(gram: Compact, diagonal: Floats, ridge: float) -> Whitener | None:
    """Take out the levels, whose block is diagonal, and factorise what is left of the rest."""
    raised, is_level = diagonal * (1 + ridge), gram.spine != 0
    while True:
        rest, scale = np.flatnonzero(~is_level), is_level / np.sqrt(raised)
        border, picks = gram[rest], selector(rest, len(gram))
        scaled = border * scale
        left = border[:, rest] + np.diag(ridge * diagonal[rest]) - scaled @ scaled.T
        if (inverse := _inverse_factor(left)) is None:
            return None
        rows, growth = inverse @ (picks - scaled * scale), np.ones(len(gram))
        growth[rest] = _growth(rows, diagonal)
        suspects = growth[rest] > MOST_GROWTH
        late = _later_levels(rows[suspects] * is_level * np.sqrt(diagonal), rest[suspects])
        if not len(late):
            return Whitener(Compact(scale, picks, rows), growth)
        # Of columns that depend on each other the last must take the blame, as it does in R.
        is_level[late] = False
        if len(rest) > len(gram) // 2:
            return whiten_if_definite(gram[:], ridge)


def _later_levels(parts: Floats, places: Integers) -> Integers:
    """The last level that has a part in each of some columns, if it comes after that column."""
    last = np.where(np.abs(parts) > 1e-6, np.arange(parts.shape[1]), -1).max(axis=1)
    return last[last > places]
