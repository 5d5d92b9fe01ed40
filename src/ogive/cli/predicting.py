"""`ogive predict`: the rows of an input of any length, with predictions beside them."""

from typing import Any

import click

import ogive as og
from ogive.cli import options as shared, startup
from ogive.cli.console import Verb
from ogive.cli.inputs import Input


@click.command(cls=Verb)
@click.argument("model")
@click.argument("data")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A .csv, .tsv, .json or .parquet file.  [default: CSV on standard output]",
)
@click.option(
    "--interval",
    type=click.Choice(["confidence", "prediction"]),
    help="Add se_fit, lower and upper: for the fit itself, or for a new response.",
)
@shared.level
@shared.numbers("--quantile", "--quantiles", help="Add quantiles of the response, as q0.1 etc.")
@click.option("--type", type=click.Choice(["response", "link"]), help="The scale of the fit.")
@click.option("--weights", metavar="EXPR", help="The precision of each new response.")
@click.option("--parameter", help="For distreg: predict mu, sigma or nu instead of the mean.")
@shared.together(shared.as_json, shared.threads, shared.reading)
def predict(model: str, data: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Predict from a saved model, keeping the columns of DATA.

    \b
    Examples:
      ogive lm "dist ~ speed" cars --save model.json
      ogive predict model.json cars --interval prediction --level 0.9
      ogive predict model.json new.csv --quantiles 0.1,0.5,0.9 -o predicted.parquet
    """
    startup.load("load")
    from ogive.cli.predictions import Predictor
    from ogive.cli.rows import Rows
    from ogive.cli.writers import format_of, write

    options = shared.given(options)
    source = Input.taking(data, options)
    output = None if output == "-" else output
    source.protect([] if output is None else [output], (model,))
    kind = format_of(output, as_json)
    predictor = Predictor(og.load(model), options.pop("quantile", []), options)
    rows = Rows(source.open(), predictor.text_columns, kind)
    write(lambda: predictor.frames(rows), output, kind)
