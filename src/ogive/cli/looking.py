"""The verbs for looking at data before any model."""

from __future__ import annotations

from typing import Any

import click

import ogive as og
from ogive.cli import options as shared
from ogive.cli.inputs import Input
from ogive.cli.printing import print_table, strict_json


@click.command()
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
    options = shared.given(options)
    table = og.describe(Input.taking(data, options).open(), **options)
    if as_json:
        print(strict_json(table.to_dicts(), indent=2))
    else:
        print_table(table)
