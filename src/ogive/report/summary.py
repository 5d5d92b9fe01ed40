"""A Summary: lines and grids of text that print as R's do, and as HTML in a notebook."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from ogive.data.columns import Floats
from ogive.errors import listing
from ogive.report.numbers import (
    LEGEND,
    counted,
    format_numbers,
    format_p_values,
    format_rounded,
    stars,
)

QUARTILES = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Grid:
    """Columns of formatted numbers under a header, with a label for each row if any has one."""

    header: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]
    labels: tuple[str, ...] = ()

    def text(self) -> str:
        titled = [(title, *cells) for title, cells in zip(self.header, self.columns, strict=True)]
        if not self.labels:  # R gives all entries of a named vector the same width
            width = max(len(cell) for column in titled for cell in column)
            rows = zip(*titled, strict=True)
            return "\n".join("".join(f"{cell:>{width}} " for cell in row) for row in rows)
        padded = [_pad(("", *self.labels), left=True), *(_pad(c, left=not c[0]) for c in titled)]
        return "\n".join(" ".join(row) for row in zip(*padded, strict=True))

    def html(self) -> str:
        head = _tags("th", ("",) * bool(self.labels) + self.header)
        rows = [_tags("td", row) for row in zip(*self.columns, strict=True)]
        for place, label in enumerate(self.labels):
            rows[place] = f'<th style="text-align:left">{escape(label)}</th>{rows[place]}'
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        inside = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
        return f'<table style="text-align:right">{inside}</table>'


def _pad(cells: Sequence[str], left: bool) -> list[str]:
    width = max(map(len, cells))
    return [cell.ljust(width) if left else cell.rjust(width) for cell in cells]


def _tags(tag: str, cells: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)


@dataclass(frozen=True, repr=False)
class Summary:
    """What `fit.summary()` gives. Print it, or leave it as the last line of a notebook cell.

    >>> import ogive as og
    >>> "R-squared:  0.2105" in og.lm("child ~ parent", og.datasets.load("galton")).summary()
    True
    """

    parts: tuple[str | Grid, ...]

    def __repr__(self) -> str:
        return "\n".join(part if isinstance(part, str) else part.text() for part in self.parts)

    def __contains__(self, text: str) -> bool:
        return text in repr(self)

    def _repr_html_(self) -> str:
        line = '<div style="white-space:pre-wrap;min-height:1em">{}</div>'
        parts = (line.format(escape(p)) if isinstance(p, str) else p.html() for p in self.parts)
        return f'<div class="ogive-summary">{"".join(parts)}</div>'


def named_values(names: Sequence[str], texts: Sequence[str]) -> Grid:
    """One row of values under their names."""
    return Grid(tuple(names), tuple((text,) for text in texts))


def residual_quartiles(quartiles: Floats, title: str = "Residuals:") -> list[str | Grid]:
    """The five-number line, for the values at `QUARTILES`."""
    return [title, named_values(("Min", "1Q", "Median", "3Q", "Max"), format_rounded(quartiles))]


def coefficient_lines(
    names: Sequence[str],
    table: dict[str, Floats],
    letter: str = "t",
    title: str = "Coefficients:",
    legend: bool = True,
) -> list[str | Grid]:
    """R's table of coefficients, from the columns that `wald.tests` gives."""
    if not names:
        return ["No Coefficients"]
    aliased = np.isnan(table["estimate"])
    if aliased.any():
        title += f" ({aliased.sum()} not defined because of singularities)"
    header = ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]
    columns = [
        *_estimates_and_errors(table["estimate"], table["std_error"]),
        format_numbers([round(value, 3) for value in table["statistic"].tolist()]),
        format_p_values(table["p_value"], nan="NaN"),
    ]
    columns = [
        ["NA" if gone else c for c, gone in zip(col, aliased, strict=True)] for col in columns
    ]
    marks = [stars(p_value) for p_value in table["p_value"].tolist()]
    if any(marks):
        header, columns = [*header, ""], [*columns, marks]
    grid = Grid(tuple(header), tuple(map(tuple, columns)), tuple(names))
    return [title, grid, *(["---", LEGEND] if any(marks) and legend else [])]


def _estimates_and_errors(estimates: Floats, errors: Floats) -> list[list[str]]:
    """Both columns share their decimals: enough to show the smallest value to four digits."""
    values = [*estimates.tolist(), *errors.tolist()]
    smallest = min((abs(value) for value in values if value and math.isfinite(value)), default=1)
    decimals = max(3 - math.floor(math.log10(smallest)), 1)
    texts = _pad(format_numbers([round(value, decimals) for value in values]), left=False)
    return [texts[: len(estimates)], texts[len(estimates) :]]


def missing_lines(count: int) -> list[str]:
    """R's note on rows that were left out, if any were."""
    return [f"  ({counted(count, 'observation')} deleted due to missingness)"] if count else []


def aliased_lines(names: Sequence[str], coef: Floats) -> list[str]:
    """A note that names the coefficients that could not be estimated, if there are any."""
    aliased = [name for name, value in zip(names, coef.tolist(), strict=True) if math.isnan(value)]
    return [f"Aliased (combinations of earlier columns): {listing(aliased)}"] if aliased else []
