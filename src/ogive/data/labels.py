"""Numbers as R writes them in names and levels."""

import math
from numbers import Real

import numpy as np


def number_label(value: float, digits: int = 15) -> str:
    """The shorter of fixed and scientific notation, with no more digits than are needed."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if value == int(value) and abs(value) < 10 ** min(digits, 5):
        return str(int(value))
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    significant = sum(map(str.isdigit, mantissa))
    fixed = f"{value:.{max(significant - int(exponent) - 1, 0)}f}"
    scientific = f"{mantissa}e{exponent}"
    return fixed if len(fixed) <= len(scientific) else scientific


def level_label(value: object) -> str:
    """The text of a factor level. Whole numbers are written in full, as R's integers are."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, Real):
        number = float(value)
        whole = number.is_integer() and abs(number) < 2**63
        return str(int(value)) if whole else number_label(number)  # type: ignore[call-overload]
    return str(value)


def parse_number(text: str) -> float | None:
    """The number that a text spells, if it does."""
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None
