"""Contrasts: how the levels of a factor become columns."""

from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.labels import level_label
from ogive.errors import OgiveError, did_you_mean
from ogive.formula.syntax import Node

CONTRASTS = ("treatment", "sum", "helmert", "poly", "SAS")
MOST_POLYNOMIAL_LEVELS = 95


class Contrast(NamedTuple):
    """Either indicators of the levels at `picks`, or the columns of a levels x columns matrix."""

    names: tuple[str, ...]
    size: int  # the number of levels
    picks: Integers | None = None
    matrix: Floats | None = None

    def as_matrix(self) -> Floats:
        if self.matrix is not None:
            return self.matrix
        return np.equal.outer(np.arange(self.size), self.picks).astype(float)  # type: ignore[arg-type]


def contrast_name(given: object, label: str) -> str:
    """The plain name of a contrast, from any of its spellings."""
    by_folded = {name.casefold(): name for name in CONTRASTS}
    name = by_folded.get(str(given).removeprefix("contr.").casefold())
    if name is None:
        raise OgiveError(f"{label}: '{given}' is not a contrast. {did_you_mean(given, CONTRASTS)}")
    return name


def requested_contrast(node: Node, levels: tuple[str, ...]) -> tuple[str | None, int]:
    """The contrast and the place of the base level that a call to C() asks for."""
    name, base = None, 0
    if not node.is_call_to("C"):
        return name, base
    for keyword, option in zip(node.keywords[1:], node.arguments[1:], strict=True):
        if keyword == "base":
            base = _base(option, levels, node.text)
            continue
        name = contrast_name(option.value, node.text)
        # R writes contr.treatment(3, base = 2), where the first argument counts the levels.
        for place, inner in enumerate(option.arguments):
            is_named = option.keywords[place] in ("base", "reference")
            if is_named or place == 1 or isinstance(inner.value, str):
                base = _base(inner, levels, node.text)
    if base and name not in (None, "treatment"):
        raise OgiveError(f"{node.text}: only treatment contrasts have a base. Remove it.")
    return "treatment" if base else name, base


def _base(node: Node, levels: tuple[str, ...], label: str) -> int:
    if node.kind == "constant" and node.value in levels:
        return levels.index(node.value)
    if node.kind == "constant" and node.value in range(1, len(levels) + 1):
        return int(node.value) - 1
    raise OgiveError(
        f"{label}: the base must be a level, or a position from 1 to {len(levels)}. "
        + did_you_mean(level_label(node.value), levels)
    )


def indicators(levels: tuple[str, ...], without: int | None = None) -> Contrast:
    """One column a level, or treatment contrasts if one is left out."""
    picks = [place for place in range(len(levels)) if place != without]
    return Contrast(tuple(levels[place] for place in picks), len(levels), np.array(picks, np.intp))


def make_contrast(name: str, levels: tuple[str, ...], base: int = 0) -> Contrast:
    """The named contrast for these levels."""
    size = len(levels)
    if name in ("treatment", "SAS"):
        return indicators(levels, base if name == "treatment" else size - 1)
    names = tuple(str(place) for place in range(1, size))
    if name == "sum":
        matrix = np.vstack([np.eye(size - 1), -np.ones(size - 1)])
    elif name == "helmert":
        matrix = -np.triu(np.ones((size, size - 1)))
        matrix[np.arange(1, size), np.arange(size - 1)] = np.arange(1, size)
    else:
        matrix = _polynomial(size)
        names = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, size)))[: size - 1]
    return Contrast(names, size, matrix=matrix)


def _polynomial(size: int) -> Floats:
    """Orthonormal polynomials on equally spaced scores, by Gram-Schmidt applied twice."""
    scores = np.arange(size) - (size - 1) / 2
    basis = np.zeros((size, size))
    basis[0] = size**-0.5
    for degree in range(1, size):
        following = scores * basis[degree - 1]
        for _ in range(2):
            following -= (basis @ following) @ basis
        basis[degree] = following / np.linalg.norm(following)
    return basis[1:].T
