"""The verbs for looking at data before any model."""

import os
from typing import Any

import click

import ogive as og
from ogive.cli import options as shared, startup
from ogive.cli.console import Verb
from ogive.cli.inputs import Input, with_backticks
from ogive.cli.printing import print_table, strict_json
from ogive.data.writing import write_text
from ogive.errors import OgiveError

_KINDS = ("centre", "slope", "line", "degree", "span", "tau")
_PAGE = "explore.html"


@click.command(cls=Verb)
@click.argument("data")
@shared.names("--by", help="Describe each group of these columns on its own.")
@shared.names("--columns", help="The columns to describe.  [default: all]")
@click.option("--max-levels", type=int, metavar="N", help="Of text to count.  [default: 10]")
@shared.together(shared.as_json, shared.threads, shared.reading)
def describe(data: str, as_json: bool, **options: Any) -> None:
    """Summarise each column.

    \b
    Examples:
      ogive describe galton
      ogive describe iris --by Species --columns Petal.Length --json
    """
    startup.load("describe")
    options = shared.given(options)
    table = og.describe(Input.taking(data, options).open(), **options)
    if as_json:
        print(strict_json(table.to_dicts(), indent=2))
    else:
        print_table(table)


@click.command(cls=Verb)
@click.argument("formula")
@click.argument("data")
@click.option(
    "--kind",
    type=click.Choice(_KINDS),
    help="What the sliders move.  [default: line, or centre for a single column]",
)
@click.option("-o", "--output", metavar="FILE.html", help=f"The page.  [default: {_PAGE}]")
@shared.reading
def explore(formula: str, data: str, kind: str | None, output: str | None, **options: Any) -> None:
    """Write a page with sliders, to find the best fit by hand.

    FORMULA has one predictor or, for the centre, is the name of a column.

    \b
    Examples:
      ogive explore "child ~ parent" galton
      ogive explore child galton -o centre.html
      ogive explore "accel ~ times" mcycle --kind degree -o degree.html
    """
    startup.load("explore")
    if output is None and os.path.exists(_PAGE):
        raise OgiveError(f"'{_PAGE}' exists. Name a page to write or replace, with -o FILE.html.")
    source, output = Input.taking(data, shared.given(options)), output or _PAGE
    source.protect([output])
    make = getattr(og.explore, kind or ("line" if "~" in formula else "centre"))
    table = source.open()
    formula = with_backticks(formula, table) if "~" in formula else formula
    write_text(output, make(formula, table).to_html())
    click.echo(f"Open {output} in a browser.", err=True)
