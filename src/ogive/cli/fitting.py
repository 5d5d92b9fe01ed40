"""The verbs that fit a model."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

import ogive as og
from ogive.cli import options as shared, startup
from ogive.cli.console import Verb
from ogive.cli.inputs import Input, with_backticks
from ogive.cli.printing import print_table, strict_json
from ogive.data.writing import atomic
from ogive.errors import OgiveError

_FIGURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")

_ROWS = shared.together(
    click.option("--weights", metavar="EXPR", help="A column of weights, or an expression."),
    click.option("--subset", metavar="EXPR", help="The rows to use, such as 'Age < 70'."),
    shared.names("--by", help="Fit each group of these columns on its own."),
    shared.pairs("--env", "NAME=VALUE", "A constant for the formula.", shared.number_or_text),
)
_TERMS = shared.together(
    shared.pairs("--contrasts", "NAME=KIND", "Code a factor as treatment, sum, helmert or poly."),
    click.option("--conf-int", is_flag=True, default=None, help="Add confidence intervals."),
    shared.level,
    click.option("--exponentiate", is_flag=True, default=None, help="Give exp() of estimates."),
)
_TAU = shared.numbers("--tau", help="The quantiles to fit.  [default: 0.5]")
_COVARIANCE = shared.together(
    click.option("--vcov", metavar="KIND", help="iid (the default), or HC0 to HC3 for robust."),
    shared.names("--cluster", help="One or two columns to cluster the errors by."),
)
_OUTPUTS = shared.together(
    shared.as_json,
    click.option("--plot", metavar="FILE", help="Draw the fit, as PNG, SVG, PDF or JPEG."),
    click.option("--save", metavar="FILE", help="Save the model, for `ogive predict`."),
    click.option("--report", metavar="FILE.html", help="Write a page with figures and checks."),
)


@dataclass(frozen=True)
class Outputs:
    """What to do with a fit."""

    as_json: bool = False
    plot: str | None = None
    save: str | None = None
    report: str | None = None
    conf_int: bool = False
    level: float | None = None
    exponentiate: bool = False
    method: str | None = None

    def check(self, data: Input) -> None:
        data.protect([path for path in (self.plot, self.save, self.report) if path is not None])
        if self.plot and not self.plot.lower().endswith(_FIGURES):
            raise OgiveError(f"'{self.plot}' names no format. End it with {', '.join(_FIGURES)}.")
        if self.report and Path(self.report).suffix.lower() not in ("", ".html", ".htm"):
            raise OgiveError(f"A report is a web page. End '{self.report}' with .html instead.")

    def show(self, fit: Any) -> None:
        tidy: dict[str, Any] = {"conf_int": self.conf_int, "exponentiate": self.exponentiate}
        if self.level is not None:
            tidy |= {"conf_int": True, "level": self.level}
        if self.method is not None:
            tidy |= {"conf_int": True, "method": self.method}
        if self.as_json:
            from ogive.inference.forecasts import first_fit

            rows = fit.glance().to_dicts()
            terms = fit.tidy(**tidy).to_dicts() if hasattr(first_fit(fit), "tidy") else []
            is_one = len(rows) == 1 and not hasattr(fit, "by")
            print(strict_json({"coefficients": terms, "fit": rows[0] if is_one else rows}, 2))
            return
        table = fit.tidy(**tidy) if any(tidy.values()) else None
        print(fit.summary(), flush=True)
        if table is not None:
            print("\nExponentiated coefficients:" if self.exponentiate else "")
            print_table(table)

    def write(self, fit: Any) -> None:
        if self.save:
            fit.save(self.save)
        if self.report:
            fit.report(self.report)
        if self.plot:
            from ogive.page.figures import drawn

            figure = drawn(og.plot.fit, fit)
            with atomic(self.plot) as stream:
                figure.savefig(stream, format=Path(self.plot).suffix[1:].lower())


def _run(model: str, formula: str, where: str, options: dict[str, Any]) -> None:
    if "~" in where and "~" not in formula:
        raise OgiveError(f'The formula comes first: ogive {model} "{where}" {formula}')
    startup.load(model)
    data = Input.taking(where, options)
    outputs = Outputs(**{f.name: options.pop(f.name) for f in fields(Outputs) if f.name in options})
    outputs.check(data)
    for name in options.keys() & {"by", "cluster", "tau"}:
        options[name] = options[name][0] if len(options[name]) == 1 else options[name]
    table = data.open()
    fit = getattr(og, model)(with_backticks(formula, table), table, **options)
    try:
        outputs.show(fit)
    finally:  # a closed pipe must not cost the files
        outputs.write(fit)


def _verb(model: str, about: str, examples: list[str], *own: Callable[..., Any]) -> click.Command:
    @shared.together(click.argument("formula"), click.argument("data"))
    @shared.together(*own, _ROWS, _OUTPUTS, shared.threads, shared.reading)
    def run(formula: str, data: str, **options: Any) -> None:
        _run(model, formula, data, shared.given(options))

    lines = "".join(f"\n  ogive {model} {example}" for example in examples)
    return click.command(model, Verb, help=f"{about}\n\n\b\nExamples:{lines}")(run)


def _periods(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    entries = (text.rpartition("=") for text in texts)
    lengths = {name.strip(): click.FLOAT(it, option, context) for name, _, it in entries}
    return lengths[""] if list(lengths) == [""] else lengths or None


COMMANDS = [
    _verb(
        "lm",
        "Fit a linear model.",
        ['"child ~ parent" galton', '"log(price) ~ area + district" homes.csv --vcov HC3 --json'],
        _COVARIANCE,
        _TERMS,
    ),
    _verb(
        "glm",
        "Fit a generalised linear model.",
        ['"am ~ wt" mtcars --family binomial --exponentiate --conf-int'],
        click.option(
            "--family",
            help="gaussian (the default), binomial, poisson, gamma, inverse_gaussian, "
            "quasibinomial, quasipoisson or negative_binomial.",
        ),
        click.option("--link", help="Such as log, logit or probit.  [default: the family's own]"),
        _COVARIANCE,
        _TERMS,
        click.option(
            "--method",
            type=click.Choice(["profile", "wald"]),
            help="Of confidence intervals.  [default: profile, unless the errors are robust]",
        ),
    ),
    _verb(
        "rq",
        "Fit quantiles of the response.",
        ['"foodexp ~ income" engel --tau 0.1,0.5,0.9 --plot engel.png'],
        _TAU,
        click.option("--se", metavar="KIND", help="nid (the default), iid, ker or boot."),
        click.option("--draws", type=int, metavar="N", help="Of the bootstrap, for --se boot."),
        click.option("--seed", type=int, help="Of the bootstrap, for --se boot."),
        _TERMS,
    ),
    _verb(
        "loess",
        "Fit a smooth curve by local regression.",
        ['"accel ~ times" mcycle --span 0.3 --plot mcycle.png'],
        click.option(
            "--span",
            type=shared.number_or_text,
            metavar="SHARE",
            help="The share of rows in a window, or auto.  [default: 0.75]",
        ),
        click.option("--degree", type=int, help="Of the local polynomials.  [default: 2]"),
        click.option("--family", help="gaussian (the default), or symmetric to resist outliers."),
        click.option("--surface", help="interpolate (the default), or direct."),
        click.option(
            "--period",
            multiple=True,
            metavar="[NAME=]LENGTH",
            callback=_periods,
            help="The length of the cycle of a cyclic predictor.",
        ),
        click.option(
            "--normalize/--no-normalize",
            default=None,
            help="Whether several predictors are put on one scale.  [default: they are]",
        ),
    ),
    _verb(
        "local_quantile",
        "Take quantiles of the response in a moving window.",
        ['"dist ~ speed" cars --tau 0.25,0.75 --radius 4 --plot cars.png'],
        _TAU,
        click.option("--radius", type=float, required=True, help="In the predictors' own units."),
    ),
    _verb(
        "distreg",
        "Fit a formula for each parameter of a distribution.",
        ['"dist ~ speed" cars --sigma "~ speed"'],
        click.option("--family", help="The distribution.  [default: normal]"),
        click.option("--sigma", metavar="FORMULA", help="For the scale.  [default: ~ 1]"),
        click.option("--nu", metavar="FORMULA", help="For the shape.  [default: ~ 1]"),
        _TERMS,
    ),
]
