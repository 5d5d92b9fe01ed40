"""Variance, standard deviation and standardising."""

import math
from typing import Any

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.data.sources import Source, restarting
from ogive.data.sources.memory import PandasSource
from ogive.data.tables import Table, make_table
from ogive.description.correlation import cov
from ogive.description.inputs import Columns, as_numbers, blocks_of, is_matrix, is_table, numbers
from ogive.errors import OgiveError, warn
from ogive.numerics.moments import Moments, moments


def var(x: Any, y: Any = None) -> Any:
    """The variance, with divisor n - 1 and without missing values.

    As in R, it is `cov` for a table or for two columns.

    >>> var([1, 2, None, 6])
    7.0
    """
    if y is not None or is_table(x) or is_matrix(x):
        return cov(x, y)
    return _centre_and_spread(blocks_of(numbers(x))).variance


def _centre_and_spread(blocks: Blocks[Floats]) -> Moments:
    return moments(blocks, with_range=False)


@restarting
def sd(x: Any) -> Any:
    """The standard deviation, with divisor n - 1 and without missing values.

    A matrix gives an array, and a table a row for each column.

    >>> sd([1, 3, 5])
    2.0
    """
    columns = Columns.of(x)
    found = [math.sqrt(summary.variance) for summary in columns.each(_centre_and_spread)]
    if columns.source is not None:
        return make_table({"column": columns.names, "sd": found}, columns.source.library)
    return found[0] if columns.is_single else np.array(found)


@restarting
def scale(x: Any, center: Any = True, scale: Any = True) -> Any:
    """Each column of numbers, less its mean and divided by its standard deviation.

    `center` and `scale` may be False, or give the values to use. As in R, a column that is not
    centred on its mean is divided by its root mean square. Missing values stay missing. A table
    gives a table with its text unchanged, anything else an array.

    >>> scale([1, 3, None, 5]).tolist()
    [-1.0, 0.0, nan, 1.0]
    """
    columns = Columns.of(x)
    count = len(columns.names)
    centres, scales = _per_column(center, "center", count), _per_column(scale, "scale", count)
    values = columns.held or [_gathered(columns.source, name) for name in columns.names]
    summaries = columns.each(_centre_and_spread)
    with np.errstate(all="ignore"):
        scaled = list(map(_scaled, values, summaries, columns.names, centres, scales, strict=True))
    if columns.source is not None:
        return _replaced(columns.source, dict(zip(columns.names, scaled, strict=True)))
    return scaled[0] if columns.is_single else np.column_stack(scaled)


def _replaced(source: Source, columns: dict[str, Floats]) -> Table:
    if not isinstance(source, PandasSource):
        return source.with_columns(columns)
    table = source.table(
        {name: columns[name] if name in columns else source.native(name) for name in source.names}
    )
    table.columns = source.data.columns  # whose labels need not be text
    return table


def _gathered(source: Any, name: str) -> Floats:
    return source.blocks([name]).joined(lambda block: as_numbers(block.columns[name]))


def _per_column(given: Any, argument: str, count: int) -> list[float | None]:
    """None where the value is to come from the data."""
    if isinstance(given, bool | np.bool_):
        return [None if given else float(argument == "scale")] * count
    values = numbers(np.atleast_1d(given), argument).tolist()
    if len(values) not in (1, count):
        raise OgiveError(
            f"{argument}= must be True, False or a number for each of {count} columns."
        )
    return values * (count // len(values))


def _scaled(
    values: Floats, summary: Moments, name: str, centre: float | None, spread: float | None
) -> Floats:
    centre = summary.mean if centre is None else centre
    if spread is None:
        off_centre = math.sqrt(summary.size) * (summary.mean - centre)
        spread = math.hypot(math.sqrt(summary.squares), off_centre)
        spread /= math.sqrt(max(summary.size - 1, 1))
    if spread == 0:
        warn(f"'{name}' has no spread to divide by, so its scaled values are not numbers.")
    result = values - centre
    result /= spread
    return result
