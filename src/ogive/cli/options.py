"""Options that several verbs share. One that is not given is not passed to the library."""

import csv
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from ogive.cli.console import ReadingOption


def together[F: Callable[..., Any]](*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """One decorator for several options, which help lists in this order."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed."""
    return {name: value for name, value in options.items() if value is not None}


def _items(texts: tuple[str, ...]) -> list[str]:
    """A comma separates items, except in backticks."""
    rows = csv.reader(texts, quotechar="`", skipinitialspace=True)
    return [item.strip() for row in rows for item in row]


def names[F: Callable[..., Any]](*flags: str, **settings: Any) -> Callable[[F], F]:
    """An option for a list of names, which may be repeated or separated by commas."""
    return click.option(
        *flags,
        multiple=True,
        metavar="NAME,...",
        callback=lambda context, option, texts: _items(texts) or None,
        **settings,
    )


def numbers[F: Callable[..., Any]](*flags: str, help: str) -> Callable[[F], F]:
    """An option for a list of numbers, which may be repeated or separated by commas."""

    def parse(context: click.Context, option: click.Parameter, texts: Any) -> list[float] | None:
        return [click.FLOAT(item, option, context) for item in _items(texts)] or None

    return click.option(*flags, multiple=True, metavar="NUMBER,...", callback=parse, help=help)


def pairs[F: Callable[..., Any]](
    flag: str, metavar: str, help: str, value: Callable[[str], Any] = str, **settings: Any
) -> Callable[[F], F]:
    """An option for a dict, given as NAME=VALUE once for each entry."""

    def parse(context: click.Context, option: click.Parameter, texts: Any) -> dict[str, Any] | None:
        entries = [text.rpartition("=") for text in texts]
        if not all(name for name, _, _ in entries):
            raise click.BadParameter(f"Write it as {metavar}.")
        return {name.strip(): value(text.strip()) for name, _, text in entries} or None

    return click.option(flag, multiple=True, metavar=metavar, callback=parse, help=help, **settings)


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _separator(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    return {"\\t": "\t", "tab": "\t", "space": " "}.get(text or "", text)


def _sheet(context: click.Context, option: click.Parameter, text: str | None) -> str | int | None:
    """Short numbers are places; a sheet that is called 2024 goes by its name."""
    return int(text) if text and text.isdecimal() and len(text) < 3 and text[0] != "0" else text


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
level = click.option("--level", type=float, help="The level of intervals.  [default: 0.95]")
threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most threads to use.  [default: the CPUs available]",
)
_reader = partial(click.option, cls=ReadingOption)
reading = together(
    _reader("--sep", callback=_separator, help="Separator: a character, tab or space."),
    _reader("--decimal", type=click.Choice([".", ","]), help="Decimal mark."),
    _reader("--quote", help="Quote character; '' for none."),
    _reader("--encoding", help="Text encoding, such as cp1252."),
    _reader("--skip", type=int, metavar="N", help="Lines to leave out above the table."),
    _reader("--footer", type=int, metavar="N", help="Lines to leave out below the table."),
    _reader("--header/--no-header", default=None, help="Whether the first row holds names."),
    _reader("--units", is_flag=True, default=None, help="The row under the names has units."),
    names("--names", help="Names for all columns.", cls=ReadingOption),
    _reader("--row-names", metavar="NAME", help="Keep R's row names, as this column."),
    _reader("--day-first/--month-first", default=None, help="How to read 03/04/2020."),
    _reader(
        "--na",
        multiple=True,
        callback=lambda context, option, texts: list(texts) or None,
        help="A spelling of a missing value. Repeat it for several.",
    ),
    pairs("--types", "NAME=TYPE", "Read a column as text, number or date.", cls=ReadingOption),
    _reader("--sheet", callback=_sheet, help="Worksheet: its name, or its number from 1."),
)
