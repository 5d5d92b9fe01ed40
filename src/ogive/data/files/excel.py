"""A worksheet as CSV text, so that titles, gaps and types are treated as in any other table."""

from dataclasses import replace
from typing import Any

import polars as pl

from ogive.data.files.locate import File
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError, did_you_mean, listing


def sheet_as_csv(file: File, sheet: str | int | None) -> File:
    """One sheet, by name or by number from 1, with a line for each of its rows."""
    import fastexcel

    if file.name.lower().endswith(".zip"):  # it starts as a workbook does
        raise OgiveError(f"'{file.name}' is a ZIP archive. Unpack it, and give the file inside.")
    with file.open() as stream:
        content = stream.read()
        names = fastexcel.read_excel(content).sheet_names
        if isinstance(sheet, str) and sheet not in names:
            raise OgiveError(f"'{file.name}' has no sheet '{sheet}'. {did_you_mean(sheet, names)}")
        if isinstance(sheet, int) and not 1 <= sheet <= len(names):
            raise OgiveError(f"'{file.name}' has no sheet {sheet}. Give 1 to {len(names)}.")
        name = sheet if isinstance(sheet, str) else names[(sheet or 1) - 1]

        def cells(dtype: Any) -> pl.DataFrame:
            book = fastexcel.read_excel(content)
            return pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype))

        text, numbers = parallel_map(cells, ("string", "float"))
    if sheet is None and len(names) > 1 and min(text.shape) < 2:
        raise OgiveError(
            f"The first sheet of '{file.name}' does not look like a table. "
            f"Choose one of {listing(names)} with sheet=."
        )
    exact = text.select(map(_exact, text, numbers, strict=True))
    return replace(file, content=exact.write_csv(include_header=False).encode())


def _exact(column: pl.Series, numbers: pl.Series) -> pl.Expr:
    """As text, fastexcel rounds numbers to nine decimals and gives every date a time."""
    text, exact = pl.col(column.name), pl.lit(numbers)
    is_rounded = text.cast(pl.Float64, strict=False) != exact
    is_day = text.str.ends_with(" 00:00:00") & text.str.slice(4).str.starts_with("-")
    plain = pl.when(is_day).then(text.str.head(-9)).otherwise(text)
    return pl.when(is_rounded).then(exact.cast(pl.String)).otherwise(plain).alias(column.name)
