import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import r_data, shared

import ogive as og

CARS = r_data("cars")
TAUS = [0.1, 0.5, 0.77]


@pytest.mark.parametrize("names", ["a", "ab", "abc", "abcd"])
@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.filterwarnings("ignore:tau = 0.1 is extreme")
def test_equals_the_quantiles_of_each_window(names, decimals):
    rng = np.random.default_rng(0)
    x, y = rng.random((len(names), 300)).round(decimals), rng.normal(size=300).round(decimals)
    data = dict(zip(names, x, strict=True)) | {"y": y}
    fit = og.local_quantile(f"y ~ {' + '.join(names)}", data, TAUS, radius=0.3)
    windows = np.sqrt(((x[:, :, None] - x[:, None]) ** 2).sum(axis=0)) < 0.3
    expected = np.array([np.quantile(y[window], TAUS) for window in windows])
    assert_allclose(fit.fitted, expected, atol=1e-13)
    assert_allclose(fit.distribution().quantile(TAUS), expected, atol=1e-12)
    assert fit.glance()["min_window"].item() == windows.sum(axis=1).min()


def test_one_new_row_is_predicted_as_among_many():
    data = pl.DataFrame(np.random.default_rng(3).random((3000, 3)), ["x", "y", "w"])
    fit = og.local_quantile("y ~ x", data, TAUS, radius=0.02, weights="w")
    assert_allclose([fit.predict(data[row])[0] for row in range(20)], fit.fitted[:20], rtol=1e-12)


def test_radius_one_is_each_weeks_own_quantile():
    flu = pl.read_csv(shared("seeds/flu-train.csv"))
    fit = og.local_quantile("PERCENT_POSITIVES ~ WEEK", flu, 0.9, radius=1)
    own = flu.select(pl.col("PERCENT_POSITIVES").quantile(0.9, "linear").over("WEEK"))
    assert_allclose(fit.fitted, own.to_series())


@pytest.mark.filterwarnings("ignore:tau = 0.25 is extreme")
def test_weights_are_shares():
    data = {"x": [0] * 4, "y": [1, 2, 4, 9]}
    fit = og.local_quantile("y ~ x", data, [0.25, 0.5], radius=1, weights=[1, 1, 2, 0])
    # Of the weight 4, one effective row has 6 / 4: from 0.625 for the quartile, and from 1.25.
    assert_allclose(fit.fitted[0], [(0.375 * 1 + 2 + 0.125 * 4) / 1.5, 3])
    assert_allclose(fit.update(weights=[1e-200] * 4).fitted, fit.update(weights=None).fitted)
    assert fit.nobs == 3


def test_row_order_and_threads_do_not_matter():
    rng = np.random.default_rng(1)
    data = pl.DataFrame(rng.random((12_000, 3)).round(3), ["x", "y", "w"])
    fit, order = (
        og.local_quantile("y ~ x", data, TAUS, radius=0.05, weights="w"),
        rng.permutation(12_000),
    )
    assert_allclose(fit.update(data=data[order]).fitted, fit.fitted[order], rtol=1e-10)
    og.set_threads(1)
    try:
        assert_array_equal(fit.predict(), fit.fitted)
    finally:
        og.set_threads(None)


def test_an_empty_window_is_nan_with_a_warning():
    fit = og.local_quantile("dist ~ speed", CARS, 0.5, radius=1)
    with pytest.warns(og.OgiveWarning, match="2 rows with no data within radius=1"):
        assert_array_equal(fit.predict({"speed": [5, None, 4, 99]}), [np.nan, np.nan, 6, np.nan])
    assert fit.predict(CARS[:0]).shape == (0,)


def test_confidence_intervals_cover_the_true_quantile():
    rng = np.random.default_rng(2)
    data = {"x": np.arange(100_000) // 100, "y": rng.exponential(size=100_000)}
    fit = og.local_quantile("y ~ x", data, 0.75, radius=1)
    table = fit.predict({"x": np.arange(1000)}, interval="confidence", level=0.9)
    assert 0.87 < ((table["lower"] < np.log(4)) & (table["upper"] > np.log(4))).mean() < 0.93


def test_a_tau_beyond_what_the_windows_show():
    with pytest.warns(og.OgiveWarning, match="windows of about 15 rows: less than 1 row"):
        fit = og.local_quantile("dist ~ speed", CARS, 0.99, radius=3)
    assert "tau = 0.99 is extreme" in fit.summary()
    assert fit.predict({"speed": [15]}, interval="confidence")["upper"].item() == np.inf


def test_groups_and_refits_keep_every_option():
    data = CARS.with_columns(g=pl.int_range(50) % 2)
    options = {"radius": 8, "weights": "speed", "subset": "dist < 100"}
    fits = og.local_quantile("dist ~ speed", data, [0.3, 0.7], by="g", **options)
    alone = og.local_quantile("dist ~ speed", data[::2], [0.3, 0.7], **options)
    assert_array_equal(fits.fitted[::2], alone.fitted)
    assert_array_equal(alone.call.run(data[1::2]).fitted, fits[1].fitted)


def test_too_many_windows_in_several_predictors_are_refused(monkeypatch):
    fit = og.local_quantile("mpg ~ wt + drat", r_data("mtcars"), radius=1)
    monkeypatch.setattr("ogive.solvers.local.moving.MOST_PAIRS", 1000)
    with pytest.raises(og.OgiveError, match="limit.*grid"):
        fit.predict()


def test_refusals():
    with pytest.raises(og.OgiveError, match="two or more"):
        og.local_quantile("dist ~ speed", CARS, 0.5, radius=2).distribution()
    with pytest.raises(og.OgiveError, match="radius=0 must be"):
        og.local_quantile("dist ~ speed", CARS, 0.5, radius=0)
    with pytest.raises(og.OgiveError, match="tau=50"):
        og.local_quantile("dist ~ speed", CARS, 50, radius=1)
    with pytest.raises(og.OgiveError, match="is a factor"):
        og.local_quantile("dist ~ factor(speed)", CARS, 0.5, radius=1)
