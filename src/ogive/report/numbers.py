"""Numbers as R prints them: a column shares its decimals, and the narrower notation wins."""

import math
import sys
from collections.abc import Iterable

from ogive.data.labels import number_label

SIGNIFICANCE = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
LEGEND = "Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"


def _shape(value: float, digits: int) -> tuple[int, int]:
    """The power of ten, and how many of at most `digits` significant digits are needed."""
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    return int(exponent), max(len(mantissa.replace(".", "").rstrip("0")), 1)


def format_numbers(values: Iterable[float], digits: int = 4, nan: str = "NaN") -> list[str]:
    """Each value to at least `digits` significant digits, all in the same notation."""
    numbers = [float(value) + 0.0 for value in values]
    finite = [value for value in numbers if math.isfinite(value)] or [0.0]
    shapes = [_shape(value, digits) for value in finite]
    fixed = f".{max(max(needed - power - 1 for power, needed in shapes), 0)}f"
    scientific = f".{max(needed for _, needed in shapes) - 1}e"
    style = min(fixed, scientific, key=lambda s: max(len(format(value, s)) for value in finite))
    return [
        format(value, style) if math.isfinite(value) else number_label(value).replace("NaN", nan)
        for value in numbers
    ]


def format_number(value: float, digits: int = 4) -> str:
    """One value to `digits` significant digits."""
    return format_numbers([value], digits)[0]


def format_rounded(values: Iterable[float], digits: int = 4) -> list[str]:
    """Like `format_numbers`, once what is negligible beside the largest value is rounded away."""
    numbers = [float(value) for value in values]
    largest = max((abs(value) for value in numbers if math.isfinite(value)), default=0)
    # R keeps no fewer than whole units here, and no decimals beyond those that the largest needs.
    decimals = max(round(digits + 1 - math.log10(largest)), 0) if largest else 0
    return format_numbers([round(value, decimals) for value in numbers], digits)


def format_p_values(values: Iterable[float], digits: int = 3, nan: str = "NA") -> list[str]:
    """P-values: small ones in scientific notation, and those below rounding as a bound."""
    numbers, least = [float(value) for value in values], sys.float_info.epsilon
    texts = [nan] * len(numbers)
    widest = 0
    for low, high in ((1e-4, math.inf), (least, 1e-4)):
        places = [place for place, value in enumerate(numbers) if low <= value < high]
        for place, text in zip(
            places, format_numbers((numbers[p] for p in places), digits), strict=True
        ):
            texts[place], widest = text, max(widest, len(text))
    shown = max(digits - 2, 1)
    if widest and shown + 6 > widest:
        shown = max(widest - 7, 1)
    bound = f"<{'' if shown == 1 and widest <= 6 else ' '}{least:.{shown - 1}e}"
    return [bound if value < least else text for value, text in zip(numbers, texts, strict=True)]


def stars(p_value: float) -> str:
    """R's mark of significance."""
    return next((mark for bound, mark in SIGNIFICANCE if p_value <= bound), "")


def counted(count: int, noun: str) -> str:
    """A count and its noun, as in "1 row" and "2 rows"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
