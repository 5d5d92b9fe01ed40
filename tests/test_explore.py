"""The sliders, moved in a real browser. What it shows must be the library's numbers."""

import datetime as dt
import re
import shutil

import numpy as np
import pytest

import ogive as og

CARS, GALTON, MCYCLE, ENGEL = map(og.datasets.load, ["cars", "galton", "mcycle", "engel"])


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("vl_convert")
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens an explorer from a file. The page must ask for nothing else, and report no fault."""
    page, path, faults = browser.new_page(offline=True), tmp_path / "page.html", []
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)

    def open_page(explorer, in_notebook=False):
        if in_notebook:
            path.write_text(explorer._repr_html_(), encoding="utf-8")
        else:
            explorer.save(path)
        page.goto(path.as_uri())
        return page.frame_locator("iframe") if in_notebook else page

    yield open_page
    page.close()
    assert faults == []


def move(page, **values):
    """Set sliders and reveal the optimum; gives the numbers in each line of the title."""
    for name, value in values.items():
        page.locator(f"input[name={name}]").fill(str(value))
    page.locator("input[name=reveal]").check()
    page.locator("tspan", has_text="Least").wait_for()
    lines = page.locator(".role-title-text tspan").all_text_contents()
    number = r"-?\d[\d.]*(?:e[-+]\d+)?"
    return [[*map(float, re.findall(number, line.replace("−", "-")))] for line in lines]


def shown(*values):
    return pytest.approx(values, rel=5e-6, abs=1e-12)


def rmse(fit):
    return np.sqrt(np.mean(fit.residuals() ** 2))


def test_centre(show):
    child, page = GALTON["child"].to_numpy(), show(og.explore.centre("child", GALTON))
    for centre in (70.25, 62):
        now, best = move(page, centre=centre)
        assert now == shown(centre, np.mean((child - centre) ** 2))
    assert best == shown(child.mean(), child.var())


def test_slope(show):
    x, y = (GALTON[name].to_numpy() - GALTON[name].mean() for name in ("parent", "child"))
    fit = og.lm("child ~ parent", GALTON)
    now, best = move(show(og.explore.slope("child ~ parent", GALTON)), slope=-0.5)
    assert now == shown(-0.5, np.mean((y + 0.5 * x) ** 2))
    assert best == shown(fit.coef["parent"], fit.deviance / fit.nobs)


def test_line_and_its_residuals(show):
    page, fit = show(og.explore.line("dist ~ speed", CARS)), og.lm("dist ~ speed", CARS)
    assert "Least" not in page.locator(".role-title-text").text_content()
    now, best = move(page, intercept=-10, slope=3.5)
    assert now == shown(-10, 3.5, ((CARS["dist"] + 10 - 3.5 * CARS["speed"]) ** 2).sum())
    assert best == shown(*fit.coef.values(), fit.deviance)
    segments = page.locator(".role-mark.mark-rule line").all()
    drawn = np.array([float(segment.get_attribute("y2")) for segment in segments])
    x, y = CARS.unique().sort("speed", "dist").to_numpy().T
    residuals = y + 10 - 3.5 * x
    assert drawn / np.ptp(drawn) == pytest.approx(residuals / np.ptp(residuals))


def test_line_on_dates_turns_about_a_date(show):
    days, y = np.arange(19_000, 19_060), og.RRandom(1).rnorm(60)
    data = {"day": [dt.date(1970, 1, 1) + dt.timedelta(int(day)) for day in days], "y": y}
    page = show(og.explore.line("y ~ day", data))
    now, _ = move(page, intercept=1, slope=0.02)
    assert "height at 2022-02-07" in page.locator(".vega-bindings").text_content()
    assert now == shown(1 - 0.02 * 19_030, 0.02, np.sum((y - 1 - 0.02 * (days - 19_030)) ** 2))


def test_dates_show_as_dates_on_either_axis(show):
    data = {"x": range(9), "day": [dt.date(2020 + k, 1 + k % 3, 1) for k in range(9)]}
    for explorer in (og.explore.line("day ~ x", data), og.explore.centre("day", data)):
        move(page := show(explorer))
        assert "2024" in page.locator(".role-axis-label text").all_text_contents()
    assert "the mean, 2024-01-31" in page.locator(".role-title-text").text_content()


def test_degree(show):
    fits = {k: og.lm(f"accel ~ poly(times, {k})", MCYCLE) for k in range(1, 13)}
    errors = og.cross_validate(fits, "loo")["rmse"]
    page = show(og.explore.degree("accel ~ times", MCYCLE))
    curve = page.locator(".mark-line path").first
    straight = curve.get_attribute("d")
    now, best = move(page, degree=5)
    assert now == shown(5, rmse(fits[5]), errors[4])
    assert best == shown(errors.arg_min() + 1, errors.min())
    assert curve.get_attribute("d") != straight


def test_span(show):
    fits = {k / 20: og.loess("accel ~ times", MCYCLE, span=k / 20) for k in range(3, 21)}
    aicc = {span: fit.glance()["aicc"][0] for span, fit in fits.items()}
    now, best = move(show(og.explore.span("accel ~ times", MCYCLE)), span=0.55)
    assert now == shown(0.55, fits[0.55].glance()["enp"][0], rmse(fits[0.55]), aicc[0.55])
    assert best == shown(min(aicc, key=aicc.get), min(aicc.values()))


def test_tau(show):
    fit = og.rq("foodexp ~ income", ENGEL, tau=0.85)
    u = fit.residuals()

    def loss(residuals):
        return np.mean(residuals * (0.85 - (residuals < 0)))

    now, best = move(show(og.explore.tau("foodexp ~ income", ENGEL)), tau=0.85, shift=-40)
    assert now == shown(0.85, loss(u + 40), 100 * np.mean(u < -40))
    assert best == shown(*fit.coef.values(), loss(u))


def test_awkward_names_stay_text(show):
    x, y = 'a.b[0] "it\'s" \\ {c} $d$', "</script><!--<b id=b>é&amp;</b>"
    data = {x: CARS["speed"], y: CARS["dist"]}
    quoted = x.replace("\\", "\\\\")
    for in_notebook in (False, True):
        page = show(og.explore.line(f"`{y}` ~ `{quoted}`", data), in_notebook)
        assert move(page, intercept=0, slope=0)[0] == shown(0, 0, (CARS["dist"] ** 2).sum())
        assert page.locator(".role-axis-title").all_text_contents()[:2] == [x, y]
        assert page.locator("#b").count() == 0


def test_large_data_show_a_sample_and_the_numbers_of_all_rows(show):
    data = og.make_regression(100_000, [2.0], seed=1)
    explorer, fit = og.explore.line("y ~ x1", data), og.lm("y ~ x1", data)
    page = show(explorer)
    assert move(page, slope=1)[1] == shown(*fit.coef.values(), fit.deviance)
    assert "2,000 of 100,000 rows" in page.locator(".role-title-subtitle").text_content()
    assert len(explorer.to_html()) < 1.5e6


def test_the_chart_is_valid_for_altair():
    pytest.importorskip("vl_convert")
    assert len(og.explore.centre([1, 2, 4]).chart.to_dict(validate=True)["hconcat"]) == 2


def test_a_slider_keeps_to_what_the_data_allow():
    data = {"x": [1, 1, 2, 2, 3, 3, None], "y": [1, 2, 4, 3, 9, 7, 1]}
    assert og.explore.degree("y ~ x", data).spec["params"][0]["bind"]["max"] == 2


@pytest.mark.parametrize(
    "work, message",
    [
        (lambda: og.explore.line("mpg ~ wt + hp", og.datasets.load("mtcars")), "one numeric pred"),
        (lambda: og.explore.slope("y ~ x", {"x": [1, 1], "y": [1, 2]}), "'x' is constant"),
        (lambda: og.explore.centre("sped", CARS), "Did you mean 'speed'"),
        (lambda: og.explore.centre("speed", CARS).save("cars.csv"), "must end in .html"),
    ],
)
def test_refusals(work, message):
    with pytest.raises(og.OgiveError, match=message):
        work()


def test_a_missing_altair_is_explained(monkeypatch):
    monkeypatch.setattr("ogive.explore.explorer.find_spec", lambda name: None)
    with pytest.raises(og.OgiveError, match=r"ogive\[explore\]"):
        assert og.explore.centre([1, 2]).chart
