"""The `ogive` command. Nothing heavy is imported until a verb runs, so that help is instant."""

import click

import ogive as og
from ogive.cli import fitting, looking, predicting
from ogive.cli.console import Group


@click.group(
    "ogive",
    cls=Group,
    commands=[*fitting.COMMANDS, predicting.predict, looking.describe, looking.explore],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(og.__version__, prog_name="ogive")
def main() -> None:
    """Regression with R's formulas and R's numbers.

    \b
    Examples:
      ogive lm "child ~ parent" galton
      ogive describe sales.xlsx
      ogive glm "sold ~ price + region" sales.xlsx --family poisson --report sales.html
      ogive lm "dist ~ speed" cars --save model.json
      ogive predict model.json new.csv --interval prediction -o predicted.csv

    DATA is a file, a folder or a glob, - for standard input, or the name of a bundled data set.
    `ogive COMMAND --help` lists the options of a command.
    """
