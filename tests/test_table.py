import re
from html.parser import HTMLParser

import pytest

import ogive as og

CARS = og.datasets.load("mtcars")
HOSTILE = r"<b>a&b</b> 5% $x_1$ \input{f} | *c* #~^"


def fits():
    return {"Small": og.lm("mpg ~ wt", CARS), "Large": og.lm("mpg ~ wt + hp", CARS, cluster="carb")}


def test_fits_side_by_side():
    rows = [re.split(r"\s{2,}", line.strip()) for line in og.table(fits()).splitlines()]
    assert rows[0] == ["Small", "Large"]
    assert ["wt", "-5.344***", "-3.878**"] in rows
    assert ["N", "32", "32"] in rows
    assert ["R²", "0.753", "0.827"] in rows
    assert ["Standard errors", "clustered by carb"] in rows


def test_ratios_come_with_intervals():
    text = og.table(og.glm("am ~ wt", CARS, "binomial"), exponentiate=True)
    assert re.search(r"wt +0\.018\*\* *\n +\[0\.00045, 0\.160\]", text)


def test_several_taus_and_parameters():
    assert "(1) tau = 0.75" in og.table(og.rq("mpg ~ wt + hp", CARS, [0.4, 0.75], se="ker"))
    assert "sigma: wt" in og.table(og.distreg("mpg ~ wt", CARS, sigma="~ wt"))


@pytest.mark.parametrize("convert", [lambda d: d, lambda d: d.to_pandas()])
def test_any_tidy_table(convert):
    lines = og.table(og.anova(og.lm("mpg ~ wt", convert(CARS))), "markdown").splitlines()
    assert lines[2] == "| wt | 1 | 847.725 | 847.725 | 91.375 | 1.29e-10 |"
    assert lines[3] == "| Residuals | 30 | 278.322 | 9.277 |  |  |"


def hostile_table(format):
    return og.table({HOSTILE: og.lm("mpg ~ .", CARS.select("mpg", **{HOSTILE: "wt"}))}, format)


def test_names_stay_text_in_html():
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(hostile_table("html"))
    assert tags == {"table", "thead", "tbody", "tfoot", "tr", "th", "td"}
    assert HOSTILE in texts


def test_names_stay_text_in_latex_and_markdown():
    header = hostile_table("latex").splitlines()[2]
    assert r"5\% \$x\_1\$ \textbackslash{}input\{f\}" in header
    assert len(re.findall(r"(?<!\\)&", header)) == 1
    header = hostile_table("markdown").splitlines()[0]
    assert "<" not in header
    assert len(re.findall(r"(?<!\\)[|*_$]", header)) == 3


def test_refusals():
    with pytest.raises(og.OgiveError, match="format='word'"):
        og.table(fits(), "word")
    with pytest.raises(og.OgiveError, match="takes fits"):
        og.table([1, 2])
    with pytest.raises(og.OgiveError, match="one fit by groups"):
        og.table([og.lm("mpg ~ wt", CARS, by="am")])


def test_fits_by_group_stand_side_by_side():
    text = og.table(og.lm("mpg ~ wt", og.datasets.load("mtcars"), by="am"), "markdown")
    assert text.startswith("|  | am = 0 | am = 1 |") and "| N | 19 | 13 |" in text
