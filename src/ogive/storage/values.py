"""Numbers, arrays and dates in JSON, exactly."""

import base64
import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Longer arrays are stored as their bytes, which is half the size and many times faster.
MOST_LISTED = 256
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = {name: np.dtype(name) for name in ("bool", "float32", "float64", *_INTEGERS)}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}  # `dtype.name` is slow

# Values that JSON lacks, by tag: their type, how they are written, and how they are read.
SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "duration": (timedelta, lambda t: [t.days, t.seconds, t.microseconds], lambda t: timedelta(*t)),
    "decimal": (Decimal, str, Decimal),
}


def write_array(array: NDArray[Any]) -> dict[str, Any]:
    """The order in memory is kept, because the last digit of a product depends on it."""
    order: Any = "F" if np.isfortran(array) else "C"
    head = {"dtype": DTYPE_NAMES[array.dtype], "shape": list(array.shape), "order": order}
    if array.size > MOST_LISTED:
        content = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes(order)
        return head | {"base64": base64.b64encode(content).decode()}
    values = array.ravel(order).tolist()
    if not math.isfinite(sum(values)):
        values = [value if math.isfinite(value) else repr(value) for value in values]
    return head | {"values": values}


def read_array(node: dict[str, Any]) -> Any:
    """An array or, if it has no axes, a NumPy scalar."""
    dtype = DTYPES[node["dtype"]]
    if "base64" in node:
        content = base64.b64decode(node["base64"], validate=True)
        flat = np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype)
    else:
        flat = np.array(node["values"], dtype)
    array = flat.reshape(node["shape"], order=node["order"])
    return array if array.ndim else array[()]
