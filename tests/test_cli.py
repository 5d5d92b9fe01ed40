import csv
import inspect
import io
import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from fixtures.saved_models import MODELS, MTCARS, fitted
from polars.testing import assert_frame_equal

import ogive as og
from ogive.cli import fitting, main
from ogive.data.files import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::ogive.OgiveWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MTCARS.write_csv("cars.csv")


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr("ogive.data.files.scans.SMALL_BYTES", 0)
    monkeypatch.setattr("ogive.data.files.chunks.CHUNK_BYTES", 2000)


def run(line, stdin=None, status=0):
    result = CliRunner().invoke(main, shlex.split(line), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def table(line, stdin=None):
    return pl.read_csv(run(line, stdin).stdout_bytes)


def cells(line):
    return list(csv.reader(io.StringIO(run(line).stdout, newline="")))


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("lm 'mpg ~ wt' --vcov HC3 --weights hp", {"vcov": "HC3", "weights": "hp"}),
        ("lm 'mpg ~ wt' --cluster cyl,carb", {"cluster": ["cyl", "carb"]}),
        ("lm 'mpg ~ I(k * wt)' --env k=2 --subset hp<200", {"env": {"k": 2}, "subset": "hp<200"}),
        ("lm 'mpg ~ factor(cyl)' --contrasts 'factor(cyl)=sum'",
         {"contrasts": {"factor(cyl)": "sum"}}),
        ("lm 'mpg ~ wt' --by am", {"by": "am"}),
        ("glm 'am ~ wt' --family binomial --link probit", {"family": "binomial", "link": "probit"}),
        ("rq 'mpg ~ wt' --tau 0.25,0.5 --tau 0.75", {"tau": [0.25, 0.5, 0.75]}),
        ("rq 'mpg ~ wt' --se boot --draws 20 --seed 3", {"se": "boot", "draws": 20, "seed": 3}),
        ("loess 'mpg ~ wt' --span auto --period 9", {"span": "auto", "period": 9.0}),
        ("loess 'mpg ~ wt + drat' --no-normalize --degree 1 --period wt=9",
         {"normalize": False, "degree": 1, "period": {"wt": 9.0}}),
        ("local_quantile 'mpg ~ wt' --radius 1.5", {"radius": 1.5}),
        ("distreg 'mpg ~ wt' --family gamma --sigma '~ hp'", {"family": "gamma", "sigma": "~ hp"}),
    ],
)  # fmt: skip
def test_a_verb_prints_what_the_library_gives(line, options):
    model, formula, *_ = shlex.split(line)
    fit = getattr(og, model)(formula, "cars.csv", **options)
    assert run(f"{line} cars.csv").stdout == f"{fit.summary()}\n"
    found = json.loads(run(f"{line} cars.csv --json").stdout, parse_constant=pytest.fail)
    assert found["coefficients"] == (fit.tidy().to_dicts() if hasattr(fit, "tidy") else [])
    rows = fit.glance().fill_nan(None).to_dicts()
    assert found["fit"] == (rows if len(rows) > 1 else rows[0])


@pytest.mark.parametrize("command", fitting.COMMANDS, ids=lambda it: it.name)
def test_every_option_of_the_library_is_offered(command):
    wanted = {
        *inspect.signature(getattr(og, command.name)).parameters,
        *ReadOptions.__annotations__,
    }
    assert wanted - {option.name for option in command.params} == set()


@pytest.mark.parametrize("name", main.commands)
def test_the_examples_in_help_work(name):
    og.datasets.load("cars").write_csv("new.csv")
    MTCARS.select(price="mpg", area="wt", district="cyl").write_csv("homes.csv")
    examples = re.findall(r"^ +ogive (.*)$", run(f"{name} --help").stdout, re.MULTILINE)
    assert examples
    for example in examples:
        run(example)


def test_intervals_and_odds_ratios():
    fit, line = og.glm("am ~ wt", MTCARS, "binomial"), "glm am~wt mtcars --family binomial"
    found = json.loads(run(f"{line} --level 0.9 --method wald --exponentiate --json").stdout)
    assert found["coefficients"] == fit.tidy(True, 0.9, True, method="wald").to_dicts()
    assert re.search(r"conf_high\n.*\nwt .* -7.69. +-1.83.", run(f"{line} --conf-int").stdout)


def test_json_has_no_nan_or_infinity_and_warnings_go_to_stderr():
    data = "y,x,z\n0,1,2\n0,2,4\n1,3,6\n1,4,8\n"
    result = run("glm 'y ~ x + z' - --family binomial --json", data)
    rows = json.loads(result.stdout, parse_constant=pytest.fail)["coefficients"]
    assert [row["estimate"] for row in rows] == ["-Inf", "Inf", None]
    assert result.stderr.startswith("Warning: ") and ".py" not in result.stderr


def test_one_command_writes_a_figure_a_model_and_a_report():
    run("lm 'mpg ~ wt' cars.csv --plot a.svg --save a.json --report a.html")
    assert "<svg" in Path("a.svg").read_text() and "mpg ~ wt" in Path("a.html").read_text()
    assert dict(og.load("a.json").coef) == dict(og.lm("mpg ~ wt", MTCARS).coef)
    assert sorted(os.listdir()) == ["a.html", "a.json", "a.svg", "cars.csv"]


def test_a_file_comes_before_a_bundled_data_set_of_its_name():
    Path("galton").write_text("a\n1\n")
    assert json.loads(run("describe galton --json").stdout)[0]["column"] == "a"


def test_describe():
    found = json.loads(run("describe cars.csv --by am --columns mpg,wt --json").stdout)
    assert found == og.describe(MTCARS, "am", columns=["mpg", "wt"]).to_dicts()
    assert re.search(r"\nspeed +50 +0 +4 +12 +15 +15.4 ", run("describe cars").stdout)


def test_explore_does_not_replace_a_page_unasked():
    run("explore 'mpg ~ wt' cars.csv")
    assert "intercept" in Path("explore.html").read_text(encoding="utf-8")
    assert "-o FILE.html" in run("explore mpg cars.csv", status=1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lm 'mpg ~ wtt' cars.csv", "Did you mean 'wt'"),
        ("lm 'mpg ~ wt +' cars.csv", "formula"),
        ("lm cars.csv 'mpg ~ wt'", "formula comes first"),
        ("lm mpg~wt galtn", "Did you mean 'galton'"),
        ("lm mpg~wt carz.csv", "Did you mean 'cars.csv'"),
        ("lm mpg~wt mtcars --sep ';'", "--sep is for files"),
        ("lm mpg~wt mtcars --vcov HC9", "--vcov 'HC9' is not known"),
        ("lm mpg~wt mtcars --level 95", "--level 95"),
        ("lm mpg~wt mtcars --plot a.gif", ".png"),
        ("lm mpg~wt mtcars --save no/a.json", "does not exist"),
        ("lm mpg~wt mtcars --save a --report ./a", "two outputs"),
        ("lm mpg~wt cars.csv --save cars.csv", "is an input"),
        ("lm mpg~wt . --report cars.csv", "is an input"),
        ("lm mpg~wt '*.csv' --save link", "is an input"),
        ("lm y~day days.txt", "--day-first and 2020-03-04 with --month-first"),
        ("lm mpg~wt -", "is empty"),
        ("glm mpg~wt mtcars --family poison", "poisson"),
        ("loess mpg~wt mtcars --span wide", "--span"),
        ("describe cars.csv --columns weight", "not in the data"),
        ("explore mpg~wt cars.csv -o cars.csv", "is an input"),
        ("predict cars.csv cars.csv", "not a saved model"),
        ("predict m.json galton", "'wt' is not in the data"),
        ("predict m.json cars.csv -o cars.csv", "is an input"),
        ("predict m.json cars.csv -o m.json", "is an input"),
        ("predict m.json cars.csv -o a.xlsx", ".parquet"),
        ("predict m.json cars.csv --level 0.9", "Give --interval"),
        ("predict m.json cars.csv --quantiles 50 -o a.csv", "between 0 and 1"),
        ("predict m.json cars.csv --parameter sigma", "--parameter does not apply"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_no_file(line, message):
    og.lm("mpg ~ wt", MTCARS).save("m.json")
    os.symlink("cars.csv", "link")
    Path("days.txt").write_text("day,y\n03/04/2020,1\n05/04/2020,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line, status=1)
    assert result.stdout == "" and result.stderr.count("Error: ") == 1
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lm mpg ~ wt mtcars", "in quotes"),
        ("lm mpg~wt mtcars --jsno", "--json"),
        ("rq mpg~wt mtcars --tau half", "not a valid float"),
        ("lm mpg~wt mtcars --env k", "NAME=VALUE"),
    ],
)
def test_mistakes_of_usage(line, message):
    assert message in run(line, status=2).stderr


@pytest.mark.parametrize("name", MODELS)
def test_predict_from_every_model(name):
    fit = fitted(name)
    fit.save("m.json")
    found = table("predict m.json cars.csv --quantiles 0.3,0.6")
    assert_frame_equal(found[MTCARS.columns], MTCARS)
    expected = [fit.predict(MTCARS), fit.distribution(MTCARS).quantile([0.3, 0.6])]
    np.testing.assert_allclose(found.drop(MTCARS.columns), np.column_stack(expected), rtol=1e-12)
    found = table("predict m.json cars.csv --interval prediction --level 0.5")
    expected = fit.predict(MTCARS, interval="prediction", level=0.5)
    np.testing.assert_allclose(found["lower", "upper"], expected["lower", "upper"], rtol=1e-12)


def test_predict_keeps_infinities_in_json():
    fitted("glm-separated").save("m.json")
    rows = json.loads(run("predict m.json cars.csv --type link --json").stdout)
    assert len(rows) == 32 and "Inf" in [row["fit"] for row in rows]


def test_predict_finds_the_weights_of_a_glm_in_the_new_rows():
    fit = og.glm("mpg ~ wt", MTCARS, "gamma", weights="carb")
    fit.save("m.json")
    found = table("predict m.json cars.csv --quantiles 0.9")["q0.9"]
    np.testing.assert_allclose(found, fit.distribution(MTCARS, weights="carb").quantile(0.9))


def test_json_of_smooths_by_group():
    found = json.loads(run("loess 'mpg ~ wt' cars.csv --by am --span 1 --json").stdout)
    assert found["coefficients"] == [] and [row["am"] for row in found["fit"]] == [0, 1]


def test_predict_gives_columns_for_each_tau():
    fitted("rq").save("m.json")
    found = table("predict m.json cars.csv --interval confidence")
    expected = fitted("rq").predict(MTCARS, interval="confidence").filter(tau=0.75)
    assert found["upper_0.75"].to_list() == expected["upper"].to_list()


@pytest.mark.parametrize("ending", ["csv", "tsv", "json", "parquet"])
@pytest.mark.parametrize("given", ["csv", "parquet"])
def test_predict_streams_to_each_format(ending, given, streamed):
    fit, new = fitted("lm-groups"), MTCARS.sample(500, with_replacement=True, seed=0)
    new = new.with_columns(pl.when(pl.col("hp") < 300).then("wt"))
    fit.save("m.json")
    getattr(new, f"write_{given}")(f"new.{given}")
    run(f"predict m.json new.{given} -o out.{ending}")
    expected = new.with_columns(fit=pl.Series(fit.predict(new), nan_to_null=True))
    assert_frame_equal(og.read(f"out.{ending}"), expected)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_late_values_that_change_a_type(output, streamed):
    rows = "".join(f"{k % 7},{k % 3},{k % 5}\n" for k in range(2000))
    Path("late.csv").write_text(f"y,x,g\n{rows}1,2.5,other\n")
    assert '"nobs": 2001' in run("lm 'y ~ x + factor(g)' late.csv --json --save m.json").stdout
    run(f"predict m.json late.csv -o {output}")
    assert og.read(output)["fit"].to_list() == pytest.approx(
        og.lm("y ~ x + factor(g)", "late.csv").fitted
    )
    assert "other" in run("describe late.csv").stdout


def test_predict_copies_cells_as_they_were_written():
    og.lm("y ~ x + g", {"y": [1, 2, 4, 6], "x": [1, 2, 3, 5], "g": ["01", "01", "A", "A"]}).save(
        "m"
    )
    Path("new.csv").write_text(
        '"",zip,day,x,g,fit\nann,007,03/04/2020,1.50,01,a\nbo,1e3,NA,NA,01,b\n'
    )
    header, first, second = cells("predict m new.csv")
    assert header == ["", "zip", "day", "x", "g", "fit", ".fit"]
    assert first[:-1] == ["ann", "007", "03/04/2020", "1.50", "01", "a"]
    assert (float(first[-1]), second) == (
        pytest.approx(1.5),
        ["bo", "1e3", "NA", "NA", "01", "b", ""],
    )


def test_predict_writes_decimal_points_and_takes_standard_input():
    og.lm("y ~ x", {"y": [1, 2, 3.1], "x": [1, 2, 3]}).save("m")
    assert table("predict m -", "x;z\n1,5;1.000,25\n").row(0)[:2] == (1.5, 1000.25)
    assert table("predict m -", "x,z\n").columns == ["x", "z", "fit"]


@pytest.mark.parametrize("given", ["csv", "parquet"])
def test_cells_that_a_spreadsheet_would_run_stay_text(given):
    og.lm("mpg ~ wt", MTCARS).save("m")
    risky, plain = ["=1+1", "+A1", "-2+3", "@SUM(A1)"], ["-1.5", "+44", "a=b", "-"]
    getattr(pl.DataFrame({"=name": risky + plain, "wt": -1.0}), f"write_{given}")("new")
    found = [row[:2] for row in cells("predict m new")]
    assert [text for text, _ in found] == ["'=name", *(f"'{it}" for it in risky), *plain]
    assert found[1][1] == "-1.0"
    run("predict m new -o out.parquet")
    assert pl.read_parquet("out.parquet")["=name"].to_list() == risky + plain


def test_a_failure_on_the_way_leaves_the_old_output(streamed):
    fitted("lm").save("m")
    pl.concat([MTCARS] * 9 + [MTCARS.with_columns(pl.col("cyl") + 1)]).write_csv("new.csv")
    Path("out.csv").write_text("old")
    assert "In the rows after the first" in run("predict m new.csv -o out.csv", status=1).stderr
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["cars.csv", "m", "new.csv", "out.csv"]


def test_names_with_spaces_and_signs_need_no_backticks():
    names = {"wt": "Weight (t)", "hp": "Gross hp", "qsec": "Gross hp %", "mpg": "km/l"}
    MTCARS.rename(names).write_csv("odd.csv")
    line = "lm '`km/l` ~ Weight (t) + log(Gross hp) + Gross hp % + `Gross hp`' odd.csv --json"
    found = [row["estimate"] for row in json.loads(run(line).stdout)["coefficients"]]
    assert found == list(og.lm("mpg ~ wt + log(hp) + qsec + hp", MTCARS).coef.values())


def test_a_report_is_not_written_under_the_name_of_another_format():
    assert "web page" in run("lm 'mpg ~ wt' cars.csv --report cars.pdf", status=1).stderr
