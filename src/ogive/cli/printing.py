"""Tables as strict JSON, and as text."""

import json
import math
from typing import Any


def strict_json(value: Any, indent: int | None = None) -> str:
    """JSON has no NaN or infinity: they become null, "Inf" and "-Inf"."""
    return json.dumps(_strict(value), indent=indent, allow_nan=False, default=str)


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    return value


def print_table(table: Any) -> None:
    """Every row and column of a small table."""
    from ogive.report.numbers import format_number

    columns = []
    for series in table:
        text = format_number if series.dtype.is_float() else str
        cells = ["" if value is None else text(value) for value in series]
        width = max(map(len, [series.name, *cells]))
        align = ">" if series.dtype.is_numeric() else "<"
        columns.append([f"{cell:{align}{width}}" for cell in [series.name, *cells]])
    print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))
