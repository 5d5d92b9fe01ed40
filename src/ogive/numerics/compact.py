"""Square matrices that are a diagonal plus a few outer products.

With a factor of thousands of levels, the cross-products have this form, since no row has two
levels. So do their inverse and a sandwich made of both, and none need ever be written out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.data.columns import Floats, Integers


@dataclass(frozen=True, eq=False)
class Compact:
    """diag(spine) + left' right. It stands in for an array, and NumPy writes it out on demand."""

    spine: Floats
    left: Floats
    right: Floats

    __array_priority__ = 1  # so that `array @ compact` comes here

    @staticmethod
    def bordered(spine: Floats, places: Integers, border: Floats) -> Compact:
        """The symmetric matrix with the rows `border` at `places`, and otherwise diagonal."""
        picks, spine = selector(places, len(spine)), spine.copy()
        left = np.vstack([picks, border])
        left[len(places) :, places] = spine[places] = 0  # the corner must count only once
        return Compact(spine, left, np.vstack([border, picks]))

    def __len__(self) -> int:
        return len(self.spine)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self)

    @property
    def T(self) -> Compact:
        return Compact(self.spine, self.right, self.left)

    def diagonal(self) -> Floats:
        return self.spine + np.einsum("ij,ij->j", self.left, self.right)

    def trace(self) -> float:
        return float(self.diagonal().sum())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self[:]

    def __getitem__(self, key: Any) -> Any:
        """Whole rows, or a block by slices. Only the entries asked for are worked out."""
        first, second = key if isinstance(key, tuple) else (key, slice(None))
        if not isinstance(second, slice | int):
            return self[:][key]
        every = np.arange(len(self))
        rows, columns = np.atleast_1d(every[first], every[second])
        block = _times(self.left.take(rows, 1).T, self.right.take(columns, 1))
        place = np.full(len(self), -1)
        place[columns] = np.arange(len(columns))
        met = np.flatnonzero(place[rows] >= 0)
        block[met, place[rows[met]]] += self.spine[rows[met]]
        return block.reshape(every[first].shape + every[second].shape)[()]

    def __matmul__(self, other: Square) -> Any:
        if not isinstance(other, Compact):
            return (other.T * self.spine).T + self.left.T @ (self.right @ other)
        left = np.vstack([other.left * self.spine, self.left])
        return Compact(self.spine * other.spine, left, np.vstack([other.right, self.right @ other]))

    def __rmatmul__(self, other: Floats) -> Floats:
        return other * self.spine + (other @ self.left.T) @ self.right

    def __mul__(self, factor: Any) -> Any:
        if np.ndim(factor):
            return self[:] * factor
        return Compact(self.spine * factor, self.left * factor, self.right)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Any:
        return self * (1 / divisor)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Compact):
            return self[:] + other
        left, right = np.vstack([self.left, other.left]), np.vstack([self.right, other.right])
        return Compact(self.spine + other.spine, left, right)

    __radd__ = __add__


type Square = Floats | Compact


def _times(left: Floats, right: Floats) -> Floats:
    """Quick also for a large `left` that only picks rows, as that of a border does."""
    if left.size < 10**5 or np.count_nonzero(left) > len(left):
        return left @ right
    from scipy.sparse import csr_array

    return csr_array(left) @ right


def selector(places: Integers, size: int) -> Floats:
    """Those rows of the identity matrix."""
    rows = np.zeros((len(places), size))
    rows[np.arange(len(places)), places] = 1
    return rows


def principal(square: Square, places: Integers) -> Square:
    """The rows and columns at `places`."""
    if isinstance(square, Compact):
        return Compact(square.spine[places], square.left[:, places], square.right[:, places])
    return square.take(places, 0).take(places, 1)
