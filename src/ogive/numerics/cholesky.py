"""The inverse Cholesky factor of a matrix of cross-products, and what it says of conditioning."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dlauum, dpotrf, dtrtri

from ogive.data.columns import Floats


class Whitener(NamedTuple):
    """The lower triangular W for which W A W' is the identity.

    `growth[j]` is about the factor by which rounding errors grow in what column j adds to the
    columns before it: 1 if it is orthogonal to them, 1e14 or so if they contain it.
    """

    matrix: Floats
    growth: Floats

    def solve(self, right: Floats) -> Floats:
        """The inverse of A, times `right`."""
        return self.matrix.T @ (self.matrix @ right)

    def inverse(self) -> Floats:
        """The inverse of A."""
        if len(self.matrix) < 200:
            return self.matrix.T @ self.matrix
        upper = dlauum(self.matrix.T)[0]  # a third of the work
        full = upper + upper.T
        np.fill_diagonal(full, upper.diagonal())
        return full


def whiten(gram: Floats) -> Whitener:
    """Factorise finite cross-products with a positive diagonal, whatever their rank.

    A singular matrix gets the least ridge that lets the factorisation through (Fukaya and others,
    2020), which shows as a huge growth in just the columns that earlier ones contain.
    """
    if not len(gram):
        return Whitener(gram, np.empty(0))
    diagonal = gram.diagonal()
    whitener = _factorise(gram, diagonal)
    ridge = 1e-14
    # A pivot of mere rounding noise would spoil the columns after it.
    if whitener is not None and whitener.growth.max() < 0.1 / ridge:
        return whitener
    while (whitener := _factorise(gram + np.diag(ridge * diagonal), diagonal)) is None:
        if ridge > 1:
            raise np.linalg.LinAlgError("The matrix does not hold cross-products.")
        ridge *= 10
    return whitener


def _factorise(gram: Floats, diagonal: Floats) -> Whitener | None:
    upper, failed = dpotrf(gram.T)  # LAPACK's layout is the transpose of NumPy's
    if failed:
        return None
    inverse = dtrtri(upper, overwrite_c=True)[0].T
    return Whitener(inverse, np.einsum("ij,ij,j->i", inverse, inverse, diagonal))
