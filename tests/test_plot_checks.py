"""Figures that check and compare fits."""

import numpy as np
import polars as pl
import pytest
from drawing import band, drawn, legend, points, texts
from numpy.testing import assert_allclose
from scipy import stats

import ogive as og
from ogive import plot

CARS, MTCARS, ENGEL, AIR = map(og.datasets.load, ["cars", "mtcars", "engel", "airquality"])


def polynomials(data):
    return {degree: og.lm(f"dist ~ poly(speed, {degree})", data) for degree in (1, 2, 6)}


def test_the_four_panels_of_lm():
    fit = og.lm("Ozone ~ Temp + Wind", AIR)
    rows = fit.augment().with_row_index(offset=1).drop_nulls("Ozone")
    scaled = rows[".std_resid"].to_numpy()
    residuals, qq, scale, leverage = drawn(plot.diagnostics, fit)
    assert_allclose(points(residuals), [rows[".fitted"], rows[".resid"]])
    assert_allclose(points(qq), [stats.norm.ppf((np.arange(116) + 0.5) / 116), np.sort(scaled)])
    assert_allclose(points(scale)[1], np.abs(scaled) ** 0.5)
    assert_allclose(points(leverage), [rows[".hat"], scaled])
    worst = rows.sort(".cooksd", descending=True)["index"][:3]
    assert texts(leverage.texts) == [*map(str, worst)]
    hat, residual = leverage.lines[1].get_data()
    assert_allclose(residual**2 * hat / (3 * (1 - hat)), 0.5)


def test_the_trend_follows_a_straight_pattern_to_its_ends():
    x = np.arange(1.0, 41)
    trend = drawn(plot.diagnostics, og.lm("y ~ 0 + x", {"x": x, "y": x + 10}))[0].lines[0]
    across, up = trend.get_data()
    slope = x @ (x + 10) / (x @ x)
    assert_allclose([across, up], [slope * x, x + 10 - slope * x], atol=1e-4)


def test_glm_panels_and_row_names():
    data = MTCARS.to_pandas().rename(index="car {}".format).assign(name=lambda d: d.index + "!")
    fit = og.glm("am ~ wt", data, "binomial")
    ax = drawn(plot.diagnostics, fit, notable=1)[0]
    assert_allclose(points(ax), [fit.predict(type="link"), fit.residuals("pearson")])
    assert texts(ax.texts) == ["car 30"]
    assert texts(drawn(plot.diagnostics, fit, notable=1, labels="name")[0].texts) == ["car 30!"]


def test_other_models_show_quantile_residuals():
    fit = og.distreg("foodexp ~ income", ENGEL, sigma="~ log(income)")
    _, qq, _ = drawn(plot.diagnostics, fit)
    assert_allclose(points(qq)[1], np.sort(fit.residuals()))
    median = og.rq("foodexp ~ income", ENGEL)
    assert_allclose(points(drawn(plot.diagnostics, median)[0])[1], median.residuals())


def test_a_response_of_dates_is_drawn_on_an_axis_of_dates():
    data = {"x": range(40), "at": np.datetime64("2020-01-01", "s") + 250_000 * np.arange(40) ** 2}
    fit = og.lm("at ~ x", data)
    ax = drawn(plot.diagnostics, fit)[0]
    assert_allclose(points(ax), [fit.fitted / 86_400, fit.residuals()])
    assert "2028" in texts(ax.get_xticklabels()) and ax.get_ylabel() == "Residuals, in seconds"
    ax = drawn(plot.candidates, "at ~ x", data)[0]
    assert_allclose(points(ax)[1], fit.observed() / 86_400)
    assert "2028" in texts(ax.get_yticklabels())


def test_separated_rows_and_infinite_coefficients_are_shown_as_such():
    data = {"y": [0, 0, 0, 2, 5, 3, 1, 4], "g": list("cccaabbb"), "one": [1] * 8}
    with pytest.warns(og.OgiveWarning, match="infinite"):
        fit = og.glm("y ~ g + one", data, "poisson")
    assert "infinite in 3 rows" in drawn(plot.diagnostics, fit)[0].get_xlabel()
    (ax,) = drawn(plot.coefficients, fit, exponentiate=True)
    assert texts(ax.get_yticklabels()) == ["gb", "gc", "one (aliased)"]
    assert [line.get_ydata()[0] for line in ax.lines if line.get_marker() == "<"] == [1]


@pytest.mark.parametrize("weights", [None, "1 / income"])
def test_calibration_on_held_out_rows(weights):
    fit, test = og.lm("foodexp ~ income", ENGEL[::2], weights=weights), ENGEL[1::2].sort("income")
    distribution, y = fit.distribution(test, weights=weights), test["foodexp"].to_numpy()
    pit, coverage = drawn(plot.calibration, fit, test, level=0.8, bins=3)
    expected = np.histogram(distribution.cdf(y), 10, (0, 1), density=True)[0]
    assert_allclose(pit.patches[0].get_data().values, expected)
    lower, upper = distribution.interval(0.8)
    inside = ((lower <= y) & (y <= upper)).reshape(3, 39)
    assert_allclose(coverage.lines[0].get_ydata().astype(float), inside.mean(axis=1))
    wilson = stats.binomtest(inside[0].sum(), 39).proportion_ci(method="wilson")
    assert_allclose(coverage.collections[0].get_segments()[0][:, 1], wilson)


def test_groups_that_lack_a_level_share_the_axis_of_coverage():
    fits = og.lm("mpg ~ factor(gear)", MTCARS, by="am")
    _, ax = drawn(plot.calibration, fits)
    assert texts(ax.get_xticklabels()) == ["3", "4", "5"]
    assert [list(line.get_xdata()) for line in ax.lines[:2]] == [[0, 1], [1, 2]]


@pytest.mark.parametrize("figure", [plot.diagnostics, plot.calibration, plot.variance])
def test_a_dask_frame_gives_the_same_figure(figure):
    frame = pytest.importorskip("dask.dataframe").from_pandas(AIR.to_pandas(), npartitions=3)
    ours, theirs = (drawn(figure, og.lm("Ozone ~ Temp", data))[-1] for data in (frame, AIR))
    assert_allclose(ours.lines[0].get_xydata(), theirs.lines[0].get_xydata())


def test_coefficients_of_several_fits():
    fits = og.lm("mpg ~ wt + qsec", MTCARS, by="am")
    (ax,) = drawn(plot.coefficients, fits, level=0.9)
    table = fits[1].tidy(conf_int=True, level=0.9)[1:]
    assert legend(ax) == ["am = 0", "am = 1"]
    assert_allclose(ax.lines[1].get_xdata(), table["estimate"])
    ends = np.array(ax.collections[1].get_segments())[:, :, 0]
    assert_allclose(ends, table["conf_low", "conf_high"].to_numpy())


def test_coefficients_across_taus_are_in_order():
    fit = og.rq("foodexp ~ income", ENGEL, tau=[0.75, 0.25, 0.5])
    mean = og.lm("foodexp ~ income", ENGEL)
    _, ax = drawn(plot.across_taus, fit, against=mean)
    table = fit.tidy(conf_int=True).filter(term="income").sort("tau")
    assert_allclose(ax.lines[0].get_xydata(), table["tau", "estimate"].to_numpy())
    assert_allclose(band(ax, table["tau"]), table["conf_low", "conf_high"].to_numpy())
    assert ax.lines[1].get_ydata()[0] == mean.coef["income"]


def test_candidates_are_titled_with_their_sums_of_squares():
    axes = drawn(plot.candidates, "dist ~ speed", CARS, [-20, 0], [2, 4])
    lines = [(a, b) for a in (-20, 0) for b in (2, 4)]
    for ax, (a, b) in zip(axes, lines, strict=True):
        rss = ((CARS["dist"] - a - b * CARS["speed"]) ** 2).sum()
        assert ax.get_title() == f"intercept {a}, slope {b}\nRSS {rss:,}"
        assert_allclose(ax.lines[0].get_ydata(), [a + 4 * b, a + 25 * b])
    colours = [ax.lines[0].get_color() for ax in axes]
    assert colours.count(colours[1]) == 1


def test_compare_and_complexity_show_the_errors_of_evaluate():
    fits, test = polynomials(CARS[::2]), CARS[1::2]
    training, held_out = (og.evaluate(fits, rows)["rmse"] for rows in (None, test))
    ax = drawn(plot.compare, fits, test)[1]
    assert ax.get_title().endswith(f"RMSE: training {training[1]:.4g}, test {held_out[1]:.4g}")
    assert_allclose([points(ax, 0), points(ax, 1)], [CARS[::2].to_numpy().T, test.to_numpy().T])
    (ax,) = drawn(plot.complexity, fits, test)
    assert_allclose([line.get_ydata() for line in ax.lines[:2]], [training, held_out])
    assert_allclose(ax.lines[2].get_xydata(), [[2, held_out.min()]])


def test_complexity_from_cross_validation():
    fits = polynomials(CARS)
    table = og.cross_validate(fits)
    for given in (fits, table, table.to_pandas()):
        (ax,) = drawn(plot.complexity, given)
        assert_allclose(ax.lines[1].get_data(), [[1, 2, 6], table["rmse"]])
    (ax,) = drawn(plot.complexity, table.with_columns(model=pl.Series(["a", "b", "c"])))
    assert texts(ax.get_xticklabels()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "work, message",
    [
        (lambda: plot.diagnostics(og.lm("mpg ~ wt", MTCARS, by="am")), "choose fits\\[key\\]"),
        (lambda: plot.coefficients(og.loess("dist ~ speed", CARS)), "no coefficients"),
        (lambda: plot.coefficients(og.lm("mpg ~ wt", MTCARS), ["wtt"]), "Did you mean 'wt'"),
        (lambda: plot.across_taus(og.lm("mpg ~ wt", MTCARS)), "og.rq"),
        (lambda: plot.calibration(og.rq("foodexp ~ income", ENGEL)), "two or more"),
        (lambda: plot.calibration(CARS), "Give a fitted model"),
        (lambda: plot.candidates("dist ~ speed", CARS, range(50), range(50)), "limit is 100"),
        (lambda: plot.diagnostics(og.lm("mpg ~ wt", MTCARS), notable=2.5), "whole number"),
        (lambda: plot.complexity(CARS), "needs the columns"),
    ],
)
def test_refusals(work, message):
    with pytest.raises(og.OgiveError, match=message):
        work()
