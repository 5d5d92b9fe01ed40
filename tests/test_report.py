import html
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from fixtures.saved_models import MODELS, MTCARS, fitted

import ogive as og
from ogive.page import figures
from ogive.page.findings import findings
from ogive.page.subject import Subject

pytestmark = pytest.mark.filterwarnings("ignore::ogive.OgiveWarning")
RNG = np.random.default_rng(0)
X, NOISE = RNG.uniform(1, 5, 300), RNG.normal(size=300)
COUNTS, SPREAD_COUNTS = RNG.poisson(X), RNG.poisson(X * RNG.gamma(1, 1, 300))
MARKUP = "<script>document.title='x'</script><img src=x>&amp;$\\bad{$"


@pytest.fixture
def page(tmp_path):
    def write(fit):
        fit.report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are made but not turned into pixels, which is most of their time."""
    monkeypatch.setattr(figures.Figure, "savefig", lambda self, file, **_: file.write(b"\x89PNG"))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "figures", lambda subject: [])


def found(fit):
    return dict(findings(Subject(fit)))


def elements(text):
    parser, seen = HTMLParser(), []
    parser.handle_starttag = lambda tag, attributes: seen.append((tag, dict(attributes)))
    parser.feed(text)
    return seen


def marked_up():
    data = {"y": X + NOISE, MARKUP: X, "g": [MARKUP, "</td>"] * 150}
    return og.lm("y ~ .", data)


@pytest.mark.parametrize(
    "name",
    [
        "glm",
        "lm-groups",
        "rq",
        "loess",
        "local_quantile",
        "variance_model",
        "distreg",
        "conformalize",
    ],
)
def test_each_kind_of_model_has_its_figures(name, page, unrendered):
    text = page(fitted(name))
    images = [attributes["src"] for tag, attributes in elements(text) if tag == "img"]
    assert len(images) == (1 if name == "lm-groups" else 3)
    assert "://" not in text


@pytest.mark.parametrize("name", MODELS)
def test_every_model_fresh_and_loaded(name, page, no_figures, tmp_path):
    fit = fitted(name)
    text = page(fit)
    assert str(fit.summary()) in html.unescape(text) and "<h2>Data</h2>" in text
    has_none = name.startswith(("loess", "local_quantile")) or name == "variance_model-groups"
    assert ("<h2>Coefficients" in text) != has_none
    fit.save(tmp_path / "model.json")
    assert "holds no training rows" in page(og.load(tmp_path / "model.json"))


def test_the_numbers_are_those_of_the_fit(page, no_figures):
    cells = re.sub("<[^>]+>", " ", page(og.lm("dist ~ speed", og.datasets.load("cars"))))
    assert re.search(r"speed +3.932 +0.4155 +9.464 +1.5e-12 +3.097 +4.768", cells)
    assert re.search(r"R² +0.6511", cells) and re.search(r"dist +50 +0 +2 +26 +36 +42.98", cells)


def test_names_and_levels_stay_text(page, no_figures):
    grouped = og.lm("y ~ 1", {"y": NOISE, MARKUP: [MARKUP, "b"] * 150}, by=MARKUP)
    for text in map(page, (marked_up(), grouped)):
        assert MARKUP in html.unescape(text)
        assert not {"script", "img"} & {tag for tag, _ in elements(text)}


def test_in_a_browser(page, tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    page(marked_up())
    with api.sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        tab.set_viewport_size({"width": 380, "height": 700})
        tab.goto((tmp_path / "report.html").as_uri())
        assert tab.title() == "Linear model: y ~ ."
        assert tab.evaluate("[...document.images].map(it => it.naturalWidth > 0)") == [True] * 3
        assert tab.evaluate("document.documentElement.scrollWidth") <= 380


def test_sound_fits_give_no_findings():
    assert found(og.lm("y ~ x", {"y": X + NOISE, "x": X})) == {}
    assert found(og.glm("y ~ log(x)", {"y": COUNTS, "x": X}, "poisson")) == {}
    assert found(og.glm("y ~ x", {"y": X + NOISE > 3, "x": X}, "binomial")) == {}


def test_rows_left_out_and_aliased_terms():
    data = {"y": X + NOISE, "x": np.where(np.arange(300) < 3, np.nan, X), "k": np.arange(300)}
    said = found(og.lm("y ~ x + I(2 * x)", data, subset="k < 290"))
    assert said["Rows left out"] == (
        "3 rows (1.0%) had a missing value in 'x'. 10 rows were outside the subset or of zero "
        "weight. The fit rests on the other 287."
    )
    assert said["Aliased terms"].startswith("'I(2 * x)' could not")


def test_an_influential_row_goes_by_its_number_or_label():
    data = pl.DataFrame({"y": [None, *(X + NOISE), 0.0], "x": [1, *X, 30]}, strict=False)
    assert "in row 302," in found(og.lm("y ~ x", data))["Influential rows"]
    labelled = data.to_pandas().rename("car {}".format)
    assert "in row 'car 301'," in found(og.lm("y ~ x", labelled))["Influential rows"]


def test_changing_variance_until_it_is_modelled():
    data = {"y": X + X * NOISE, "x": X}
    assert "HC3" in found(og.lm("y ~ x", data))["Changing variance"]
    assert "HC3" not in found(og.lm("y ~ x", data, vcov="HC1"))["Changing variance"]
    assert "Changing variance" in found(og.loess("y ~ x", data))
    assert found(og.lm("y ~ x", data, weights="1 / x^2")) == {}
    assert found(og.variance_model(og.lm("y ~ x", data))) == {}


def test_overdispersion_and_separation():
    data = {"y": SPREAD_COUNTS, "x": X}
    fit = og.glm("y ~ log(x)", data, "poisson")
    ratio = np.sum(fit.residuals("pearson") ** 2) / 298
    assert f"{ratio:.3g} times" in found(fit)["Overdispersion"]
    assert "Overdispersion" not in found(og.glm("y ~ log(x)", data, "negative_binomial"))
    assert "separat" in found(fitted("glm-separated"))["Warning"].lower()


@pytest.mark.parametrize(
    "fit",
    [
        lambda: og.lm("mpg ~ 1", MTCARS),
        lambda: og.lm("mpg ~ wt", MTCARS[:2]),
        lambda: og.lm("y ~ x", {"y": [1, 1, 1, 1], "x": [1, 2, 3, 4]}),
        lambda: og.rq("mpg ~ factor(cyl)", MTCARS),
        lambda: fitted("glm-separated"),
    ],
)
def test_awkward_fits(fit, page, unrendered):
    assert "(Intercept)" in page(fit())


def test_a_long_stream_gets_no_figures_and_an_input_is_kept(page, tmp_path, monkeypatch):
    monkeypatch.setattr("ogive.data.files.scans.SMALL_BYTES", 0)
    monkeypatch.setattr("ogive.page.subject.MOST_STREAMED_ROWS", 10)
    pl.DataFrame({"y": SPREAD_COUNTS, "x": X}).write_csv(path := tmp_path / "data.csv")
    fit = og.glm("y ~ x", path, "poisson")
    text = page(fit)
    assert "<img" not in text and "were streamed" in text and "Overdispersion" in text
    with pytest.raises(og.OgiveError, match="is an input"):
        fit.report(path)
