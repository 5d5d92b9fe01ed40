"""Robust covariances: HC0 to HC3 (MacKinnon and White, 1985), or clustered."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ogive.data.blocks import Blocks
from ogive.errors import OgiveError, check_choice, warn
from ogive.formula.frame import row_name
from ogive.formula.model_data import ModelData
from ogive.inference.clusters import clustered_meat
from ogive.inference.estimates import Estimates, Local, Robust
from ogive.inference.influence import leverage
from ogive.numerics.compact import Square
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.products import products

VCOV_KINDS = ("iid", "HC0", "HC1", "HC2", "HC3")


def check_vcov(vcov: str, cluster: Any) -> None:
    """Refuse a choice of covariance before any work is done."""
    check_choice("vcov", vcov, VCOV_KINDS)
    if cluster is not None and vcov in ("HC2", "HC3"):
        raise OgiveError(f"vcov='{vcov}' cannot be combined with cluster=. Use 'HC0' or 'HC1'.")


def robust_covariance(
    data: ModelData, local: Callable[[Rows], Local], estimates: Estimates, kind: str, nobs: int
) -> Robust:
    """The sandwich for `kind`, clustered if the data have cluster columns."""
    shape = data.rows.first(lambda rows: local(rows.take(slice(0, 0))).z)
    df_residual = nobs - estimates.basis.rank
    counts: dict[str, int] = {}
    if data.selection.clusters:
        meat, counts = clustered_meat(data, local, shape)
    else:
        meat = _meat(data.rows, local, shape, estimates.bread, kind)
    if not df_residual:
        meat = meat * np.nan
    elif kind == "HC1":
        meat = meat * (nobs - bool(counts)) / df_residual
    matrix = estimates.bread @ meat @ estimates.bread
    if len(counts) == 2 and (estimates.basis.variances(matrix) < 0).any():
        warn(
            "Two-way clustering gave some coefficients a negative variance, so their standard "
            "errors are NaN. There may be too few clusters: cluster by one column."
        )
    return Robust(matrix, kind, counts)


def _meat(
    blocks: Blocks[Rows], local: Callable[[Rows], Local], shape: Matrix, bread: Square, kind: str
) -> Square:
    power = {"HC2": 1, "HC3": 2}.get(kind, 0)
    hat = leverage(shape, bread) if power else None

    def step(rows: Rows) -> Any:
        here = local(rows)
        squares = here.scores**2
        if hat is not None:
            free = 1 - hat(here)
            if not free.all():
                raise OgiveError(
                    f"{kind} is undefined: {row_name(rows.place, np.argmin(free))} has leverage 1, "
                    "as the only row of a level has. Use vcov='HC1', or merge rare levels."
                )
            squares /= free**power
        return products(here.z, squares)

    return blocks.reduce(step).compact(shape)
