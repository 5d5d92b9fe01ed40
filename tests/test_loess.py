import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import r_data, reference

import ogive as og
from ogive.solvers.local import ordering, statistics

R = reference("loess")
CARS = r_data("cars")


def close(ours, theirs, tolerance=1e-7):
    assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def four_traces(fit):
    """R's trace.hat, enp, one.delta and two.delta."""
    return [*fit.traces, fit.traces.delta1**2 / fit.df_residual]


def wavy(rows, predictors=1, seed=0):
    rng = np.random.default_rng(seed)
    data = dict(zip("abcd", rng.random((predictors, rows)), strict=False))
    return data | {"y": np.sin(6 * data["a"]) + 0.3 * rng.normal(size=rows)}


@pytest.mark.parametrize("case", R["cases"], ids=lambda c: f"{c['data']} {c['formula']}")
def test_equals_r(case):
    data = R["data"].get(case["data"]) or r_data(case["data"])
    fit = og.loess(case["formula"], data, **case["options"])
    close(fit.fitted[case["rows"]], case["fitted"])
    close(np.nansum(fit.residuals() ** 2), case["squares"])
    close(fit.predict(case["new"]), case["predicted"])
    close(fit.traces.trace, case["traces"][0])
    close(np.nansum(fit.augment()[".hat"].to_numpy()), case["traces"][0])
    if case["options"].get("weights") != "w0":  # R counts rows of no weight, and its errors are NaN
        assert_allclose(four_traces(fit), case["traces"], rtol=1e-7)
        assert_allclose([fit.sigma, fit.df_residual], [case["sigma"], case["df"]], rtol=1e-7)
        close(fit.predict(case["new"], interval="confidence")["se_fit"], case["se"])


def test_summary_is_laid_out_as_in_r():
    fits = [og.loess("dist ~ speed", CARS)]
    fits += [fits[0].update(family="symmetric", surface="direct")]
    for fit, lines in zip(fits, R["summaries"], strict=True):
        ours = str(fit.summary()).splitlines()[3:]
        theirs = lines[lines.index("") + 1 : -2]  # without `parametric` and `drop.square`
        rounded = [re.sub(r"\d+\.\d{3,}", lambda m: f"{float(m[0]):.4g}", s) for s in theirs]
        assert ours == rounded


@pytest.mark.parametrize("surface", ["interpolate", "direct"])
@pytest.mark.parametrize("formula", ["y ~ a", "y ~ a + b"])
def test_statistics_are_those_of_the_smoother_among_rows_with_weight(formula, surface):
    data = wavy(70, 2)
    w = np.random.default_rng(1).random(70) * (np.arange(70) % 7 > 0)
    fit = og.loess(formula, data, weights=w, surface=surface)
    smoother = np.array([fit.update(data=data | {"y": e}, weights=w).fitted for e in np.eye(70)]).T
    used = smoother[w > 0][:, w > 0]
    square = (np.eye(60) - used) @ (np.eye(60) - used).T
    assert fit.nobs == 60
    expected = [used.trace(), (used**2).sum(), square.trace(), (square**2).sum()]
    assert_allclose(four_traces(fit), expected)
    errors = fit.sigma * np.sqrt(smoother[:, w > 0] ** 2 @ (1 / w[w > 0]))
    assert_allclose(fit.predict(interval="confidence")["se_fit"], errors)


@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ a", {"span": 0.02}),
        ("y ~ a", {"span": 0.1, "period": 1}),
        ("y ~ a + b", {"span": 0.1}),
    ],
)
def test_sparse_sums_equal_dense_ones(formula, options, monkeypatch):
    def results():
        fit = og.loess(formula, wavy(3500, 2), weights="1 + b", **options)
        return np.append(four_traces(fit), fit.predict(interval="confidence")["se_fit"])

    monkeypatch.setattr(statistics, "_DENSE_COLUMNS", 10**6)
    dense = results()
    monkeypatch.setattr(statistics, "_DENSE_COLUMNS", 0)
    assert_allclose(results(), dense, rtol=1e-9)


@pytest.mark.parametrize("case", R["anova"], ids=lambda case: str(case["options"]))
def test_anova_equals_r(case):
    table = og.anova([og.loess("dist ~ speed", CARS, **options) for options in case["options"]])
    assert_allclose(table["rss"], case["rss"], rtol=1e-7)
    for name in ("statistic", "p_value"):
        assert_allclose(table[name], [np.nan, case[name]], rtol=1e-7)


def test_anova_tests_each_smooth_against_the_one_before():
    fits = [og.loess("dist ~ speed", CARS, span=span) for span in (2, 0.75, 0.4, 0.4)]
    table = og.anova(*fits)
    assert table.row(2) == og.anova(*fits[1:3]).row(1)
    assert np.isnan(table["p_value"][3])
    with pytest.raises(og.OgiveError, match="different rows"):
        og.anova(fits[0], fits[1].update(subset="speed > 4"))


@pytest.mark.parametrize("case", R["two_values"], ids=lambda c: f"{c['formula']} {c['options']}")
def test_a_predictor_with_two_values_gets_the_shortest_solution_as_in_r(case):
    with pytest.warns(og.OgiveWarning, match="'am' has only two values"):
        fit = og.loess(case["formula"], r_data("mtcars"), **case["options"])
    close(fit.fitted, case["fitted"])
    close(fit.predict(interval="confidence")["se_fit"], case["se"])
    assert_allclose(four_traces(fit), case["traces"], rtol=1e-7)


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ a + b"])
def test_row_order_units_and_threads_do_not_matter(formula):
    data = pl.DataFrame(wavy(70_000, 2)).with_columns(pl.col("a").round(3))
    fit = og.loess(formula, data)
    order = np.random.default_rng(2).permutation(len(data))
    close(og.loess(formula, data[order]).fitted, fit.fitted[order], 1e-11)
    moved = data.with_columns(a=1.7e9 + (1000 * pl.col("a")).round(), y=1e-9 * pl.col("y"))
    other = og.loess(formula, moved)
    close(other.fitted * 1e9, fit.fitted, 1e-8)
    assert_allclose(four_traces(other), four_traces(fit), rtol=1e-7)
    og.set_threads(1)
    try:
        alone = og.loess(formula, data)
        assert_array_equal(alone.fitted, fit.fitted)
        assert alone.traces == fit.traces
    finally:
        og.set_threads(None)


def test_values_closer_than_the_coarse_keys_are_sorted_too():
    values = np.append(np.random.default_rng(0).random(70_000), 1e18)
    assert_array_equal(values[ordering.sort_order(values)], np.sort(values))


def test_a_cycle_is_the_data_repeated_on_both_sides():
    data = wavy(300)
    tripled = {"a": np.add.outer([-1, 0, 1], data["a"]).ravel(), "y": np.tile(data["y"], 3)}
    cyclic = og.loess("y ~ a", data, span=0.3, period=1, surface="direct")
    repeated = og.loess("y ~ a", tripled, span=0.1, surface="direct")
    close(cyclic.fitted, repeated.predict(data), 1e-10)
    close(cyclic.update(surface="interpolate").fitted, cyclic.fitted, 0.05)


@pytest.mark.parametrize("formula, period", [("y ~ a", 1), ("y ~ b + a", {"a": 1})])
def test_a_cyclic_surface_repeats_and_joins_up(formula, period):
    fit = og.loess(formula, wavy(400, 2), span=0.3, period=period)
    grid = np.linspace(-0.2, 1.2, 2001)
    here, later = (fit.predict({"a": grid + k, "b": 0.5}, interval="confidence") for k in (0, 7))
    assert_allclose(here, later, atol=1e-9)
    assert np.abs(np.diff(here["fit"])).max() < 0.01


def test_auto_span_has_the_least_aicc_and_follows_the_signal():
    data = wavy(500)
    fit = og.loess("y ~ a", data, span="auto")
    others = [fit.update(span=span).glance()["aicc"].item() for span in (0.1, 0.25, 1, 2)]
    assert fit.glance()["aicc"].item() < min(others)
    assert_array_equal(fit.fitted, fit.update(span=fit.span).fitted)
    assert "chosen by AICc" in fit.summary()
    rapid = fit.update(data=data | {"y": data["y"] + np.sin(90 * data["a"])})
    assert rapid.span < 0.12 < fit.span


@pytest.mark.parametrize(
    "formula, data, options",
    [
        ("dist ~ speed", CARS, {"span": 0.05}),
        ("dist ~ speed", CARS, {"span": 1e-12, "surface": "direct"}),
        ("dist ~ speed", CARS, {"span": 0.15, "family": "symmetric"}),
        ("mpg ~ cyl", r_data("mtcars"), {}),
        ("mpg ~ wt + hp", r_data("mtcars"), {"span": 0.15}),
        ("y ~ x", {"x": np.arange(200) % 10 / 10, "y": np.arange(200.0)}, {"span": 0.2}),
    ],
)
def test_a_span_too_small_is_refused_with_one_that_works(formula, data, options):
    with pytest.raises(og.OgiveError, match="too small") as error:
        og.loess(formula, data, **options)
    span = float(re.search(r"span=([\d.]+) works", str(error.value))[1])
    assert np.isfinite(og.loess(formula, data, **options | {"span": span}).fitted).all()


def test_outside_the_data_is_nan_for_those_rows_only():
    fit, new = og.loess("dist ~ speed", CARS), {"speed": [3.99, 4, None, 25, 1e300]}
    with pytest.warns(og.OgiveWarning, match='2 rows.*surface="direct"'):
        results = [fit.predict(new), fit.distribution(new).quantile(0.9)]
    for result in results:
        assert np.isnan(result).tolist() == [True, False, True, False, True]
    assert np.isfinite(fit.update(surface="direct").predict({"speed": [0, 30]})).all()


def test_a_direct_fit_that_is_not_determined_is_nan():
    data = {"x": [0, 0, 1, 1, 2, 2, 3, 3], "y": [1, 2, 3, 4, 5, 6, 7, 9]}
    fit = og.loess("y ~ x", data, span=0.5, degree=0, surface="direct")
    with pytest.warns(og.OgiveWarning, match="1 row with too few"):
        table = fit.predict({"x": [1, 1.5]}, interval="confidence")
    assert np.isnan(table.to_numpy()).tolist() == [[False] * 4, [True] * 4]


def test_a_smooth_through_every_row_has_no_errors():
    fit = og.loess("y ~ a", wavy(20), span=0.2, surface="direct")
    with pytest.warns(og.OgiveWarning, match="passes through every row"):
        assert np.isnan(fit.predict(interval="prediction")["upper"].to_numpy()).all()


@pytest.mark.parametrize("y", [np.zeros(40), np.arange(40.0) ** 2])
def test_an_exact_polynomial_survives_robustness_and_the_search(y):
    fit = og.loess("y ~ x", {"x": np.arange(40), "y": y}, family="symmetric", span="auto")
    assert_allclose(fit.fitted, y, atol=1e-9)
    assert fit.sigma < 1e-9


def test_rows_left_out_keep_their_place_and_index():
    data = pd.DataFrame(wavy(60), index=np.arange(60)[::-1] // 2)
    data.iloc[[3, 10], [0]] = np.nan
    fit = og.loess("y ~ a", data)
    assert np.flatnonzero(np.isnan(fit.fitted)).tolist() == [3, 10]
    assert_array_equal(np.delete(fit.fitted, [3, 10]), og.loess("y ~ a", data.dropna()).fitted)
    assert fit.predict(interval="prediction").index.equals(data.index)
    assert "2 observations deleted" in fit.summary()


@pytest.mark.parametrize("surface", ["interpolate", "direct"])
def test_no_new_rows_give_no_predictions(surface):
    fit = og.loess("dist ~ speed", CARS, surface=surface)
    assert fit.predict(CARS[:0]).shape == (0,)
    assert fit.predict(CARS[:0], interval="prediction").shape == (0, 4)


def test_weights_scale_the_noise_of_new_rows():
    fit = og.loess("dist ~ speed", CARS, weights="speed")
    with pytest.warns(og.OgiveWarning, match="weight 1"):
        plain = fit.distribution(CARS)
    assert (fit.distribution(CARS, weights="speed").sd() < plain.sd()).all()
    assert_allclose(fit.distribution(CARS, weights="speed").sd(), fit.distribution().sd())
    assert_allclose(fit.residuals("pearson") @ fit.residuals("pearson"), fit.deviance)


def test_groups_and_refits_keep_every_option():
    data = pl.DataFrame(wavy(400, 2)).with_columns(g=pl.int_range(400) % 2)
    options = {"span": "auto", "period": 1, "weights": "1 + b", "subset": "b > 0.1"}
    fits = og.loess("y ~ a", data, by="g", family="symmetric", **options)
    alone = og.loess("y ~ a", data[::2], family="symmetric", **options)
    assert_array_equal(fits.fitted[::2], alone.fitted)
    assert_array_equal(alone.call.run(data[1::2]).fitted, fits[1].fitted)


def test_a_vast_span_is_the_global_polynomial():
    fit = og.loess("dist ~ speed", CARS, span=1e30)
    close(fit.fitted, og.lm("dist ~ speed + I(speed^2)", CARS).fitted)


def test_dates_are_days():
    days, y = np.arange(18_000, 18_100), wavy(100)["y"]
    fit = og.loess("y ~ t", {"t": days.astype("datetime64[D]"), "y": y})
    close(fit.fitted, og.loess("y ~ t", {"t": days - 18_000, "y": y}).fitted, 1e-10)


def test_a_stream_is_gathered_or_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("ogive.data.files.scans.SMALL_VALUES", 10)
    CARS.write_parquet(path := tmp_path / "cars.parquet")
    fit = og.loess("dist ~ speed", pl.scan_parquet(path), weights=np.arange(50) + 1)
    assert_array_equal(fit.fitted, og.loess("dist ~ speed", CARS, weights=range(1, 51)).fitted)
    monkeypatch.setattr("ogive.data.sources.base.MOST_LOADED_VALUES", 20)
    with pytest.raises(og.OgiveError, match=r"loess\(\) cannot stream"):
        og.loess("dist ~ speed", pl.scan_parquet(path))


@pytest.mark.parametrize(
    "formula, options, message",
    [
        ("mpg ~ factor(cyl)", {}, "is a factor"),
        ("mpg ~ 1", {}, "1 to 4 predictors"),
        ("mpg ~ wt + hp + qsec + drat + disp", {}, "has 5"),
        ("mpg ~ wt + offset(hp)", {}, "no offset"),
        ("mpg ~ am", {}, "span=1.1 works"),
        ("mpg ~ wt + I(2 * wt)", {}, "depend on one another.*degree=0 with span=0.75"),
        ("mpg ~ am", {"subset": "am == 1"}, "only one value"),
        ("mpg ~ wt", {"subset": "am == 2"}, "No rows are left"),
        ("mpg ~ wt", {"weights": "0 * am"}, "No rows are left"),
        ("mpg ~ wt", {"span": 0}, "above 0"),
        ("mpg ~ wt", {"span": "best"}, '"auto"'),
        ("mpg ~ wt", {"degree": 3}, "degree=3"),
        ("mpg ~ wt", {"period": -1}, "above 0"),
        ("mpg ~ wt + hp", {"period": 5}, "which predictor is cyclic"),
        ("mpg ~ wt + hp", {"period": {"hpp": 5}}, "Did you mean 'hp'"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(og.OgiveError, match=message):
        og.loess(formula, r_data("mtcars"), **options)
