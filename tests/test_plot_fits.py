"""Figures of fits show what the fits predict."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from drawing import band, drawn, legend, points, svg, texts
from matplotlib import dates
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import ogive as og
from ogive import plot

CARS, MTCARS, CRABS, AIR = map(og.datasets.load, ["cars", "mtcars", "crabs", "airquality"])
TAUS = [0.1, 0.5, 0.9]
MODELS = {
    "lm": lambda: og.lm("dist ~ poly(speed, 2)", CARS),
    "poisson": lambda: og.glm("dist ~ speed", CARS, "poisson"),
    "negative_binomial": lambda: og.glm("dist ~ log(speed)", CARS, "negative_binomial"),
    "gamma": lambda: og.glm("dist ~ speed", CARS, "gamma", link="log"),
    "rq": lambda: og.rq("dist ~ speed", CARS, tau=[0.21, 0.52, 0.83]),
    "loess": lambda: og.loess("dist ~ speed", CARS),
    "local_quantile": lambda: og.local_quantile("dist ~ speed", CARS, TAUS, radius=6),
    "variance_model": lambda: og.variance_model(og.lm("dist ~ speed", CARS)),
    "distreg": lambda: og.distreg("dist ~ speed", CARS, "gamma", sigma="~ speed"),
    "conformal": lambda: og.conformalize(og.lm("dist ~ speed", CARS), pl.concat([CARS] * 3)),
}


@pytest.fixture(params=MODELS, scope="module")
def fit(request):
    return MODELS[request.param]()


def bounds(table):
    return table["lower", "upper"].to_numpy()


def test_rows_curves_and_band(fit):
    (ax,) = drawn(fit.plot, interval="prediction", level=0.8)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()[:6]) == ("speed", "dist", "dist ~")
    assert_allclose(points(ax), CARS.to_numpy().T)
    new = {"speed": ax.lines[0].get_xdata()}
    assert_allclose(np.squeeze([line.get_ydata() for line in ax.lines]).T, fit.predict(new))
    expected = bounds(fit.predict(new, interval="prediction", level=0.8))
    assert_allclose(band(ax, new["speed"]), expected)
    assert legend(ax)[-1] == "80% prediction band"


def test_fan_and_quantiles(fit):
    (ax,) = drawn(fit.plot, fan=True, quantiles=[0.3, 0.7])
    x = ax.lines[0].get_xdata()
    distribution = fit.distribution({"speed": x})
    assert_allclose(
        [line.get_ydata() for line in ax.lines], distribution.quantile([0.5, 0.3, 0.7]).T
    )
    assert_allclose(band(ax, x, 3).T, distribution.interval(0.5))


def test_variance(fit):
    (ax,) = drawn(plot.variance, fit)
    x, variances = ax.lines[0].get_data()
    assert_allclose(variances, fit.distribution({"speed": x}).var())
    assert_allclose(points(ax)[1], (CARS["dist"].to_numpy() - fit.distribution().mean()) ** 2)


def test_a_loaded_fit_draws_the_rows_that_it_is_given(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    loaded = og.load(tmp_path / "fit.json")
    with pytest.raises(og.OgiveError, match="Pass some as data="):
        loaded.plot()
    ours, theirs = (drawn(each.plot, data=CARS)[0].lines[0].get_xydata() for each in (loaded, fit))
    assert_allclose(ours, theirs)


def test_a_factor_gets_curves_and_other_predictors_are_held():
    fit = og.lm("log(mpg) ~ wt * factor(cyl) + sqrt(hp)", MTCARS)
    (ax,) = drawn(fit.plot)
    assert (legend(ax)[:3], ax.get_ylabel()) == (["4", "6", "8"], "log(mpg)")
    assert ax.get_title().endswith("at hp = 123")
    for place, cyl in enumerate([4, 6, 8]):
        x, y = ax.lines[place].get_data()
        new = pl.DataFrame({"wt": x, "cyl": cyl, "hp": 123})
        assert x.max() == MTCARS.filter(cyl=cyl)["wt"].max()
        assert_allclose(y, fit.predict(new))
        assert_allclose(band(ax, x, place), bounds(fit.predict(new, interval="confidence")))
    x, y = drawn(fit.plot, "hp", at={"wt": 3, "cyl": 6})[0].lines[0].get_data()
    assert_allclose(y, fit.predict(pl.DataFrame({"wt": 3, "cyl": 6, "hp": x})))


def test_factors_alone_show_the_mean_of_each_cell():
    data = og.datasets.load("warpbreaks")
    (ax,) = drawn(og.lm("breaks ~ tension * wool", data).plot)
    means = data.group_by("wool", "tension").mean().sort("wool", "tension")["breaks"]
    assert texts(ax.get_xticklabels()) == ["L", "M", "H"]
    assert_allclose(np.ravel([line.get_ydata()[::3] for line in ax.lines]), means)


def test_residual_segments_skip_rows_that_were_left_out():
    fit = og.lm("Ozone ~ Temp", AIR, weights="Day - 1", subset="Month > 5")
    used = AIR.with_columns(fit=fit.fitted).filter(pl.col("Month") > 5, pl.col("Day") > 1)
    used = used.drop_nulls("Ozone")
    (ax,) = drawn(fit.plot, residuals=True)
    segments = np.array(ax.collections[1].get_segments())
    assert_allclose(segments[:, :, 1], used["fit", "Ozone"].to_numpy())
    assert np.corrcoef(ax.collections[0].get_sizes(), used["Day"])[0, 1] > 0.99


@pytest.mark.parametrize("data", [None, CARS])
def test_a_weighted_prediction_band_is_for_the_median_weight(data):
    fit = og.lm("dist ~ speed", CARS, weights="speed")
    (ax,) = drawn(fit.plot, interval="prediction", data=data)
    expected = fit.predict({"speed": [25]}, interval="prediction", weights=[15])
    assert_allclose(band(ax, [25]), bounds(expected))
    assert legend(ax)[-1].endswith("at weight 15")


def test_counts_are_scaled_to_one_exposure():
    data = og.datasets.load("insurance")
    (ax,) = drawn(og.glm("Claims ~ Age + offset(log(Holders))", data, "poisson").plot)
    assert ax.get_title().endswith("at Holders = 133, rows scaled to match")
    assert_allclose(points(ax)[1], 133 * data["Claims"] / data["Holders"])


def test_successes_of_trials_are_proportions():
    data = og.datasets.load("seatbelts")
    (ax,) = drawn(og.glm("cbind(rear, front) ~ year", data, "binomial").plot, interval="both")
    assert_allclose(points(ax)[1], data["rear_share"])
    assert "1221 trials" in legend(ax)[1]


def test_two_outcomes_are_named_and_their_shares_shown():
    (ax,) = drawn(og.glm("Dark ~ GoodSpine", CRABS, "binomial").plot)
    shares = CRABS.group_by("GoodSpine").agg((pl.col("Dark") == "yes").mean()).sort("GoodSpine")
    assert texts(ax.get_yticklabels())[::4] == ["no", "yes"]
    assert_allclose(ax.lines[0].get_ydata(), shares["Dark"])


def test_separation_is_a_step():
    with pytest.warns(og.OgiveWarning, match="separation"):
        fit = og.glm("I(wt > 3.3) ~ wt", MTCARS, "binomial")
    x, y = drawn(fit.plot)[0].lines[-1].get_data()
    assert set(y[x < 3.2]) == {0} and set(y[x > 3.5]) == {1}


def test_marks_are_written_and_the_curve_reaches_them():
    fit, new = og.lm("dist ~ speed", CARS), {"speed": [21, 30]}
    (ax,) = drawn(fit.plot, mark=new)
    assert texts(ax.texts) == ["65", "100.4"] and ax.lines[0].get_xdata().max() == 30
    ends = np.array(ax.collections[-1].get_segments())[:, :, 1]
    assert_allclose(ends, bounds(fit.predict(new, interval="confidence")))


def test_dates_are_on_a_date_axis():
    days = [dt.date(2024, 1, 1) + dt.timedelta(7 * n) for n in range(50)]
    (ax,) = drawn(og.lm("y ~ day", {"day": days, "y": CARS["dist"]}).plot)
    assert_allclose(points(ax)[0], dates.date2num(days))
    assert "Jul" in svg(ax)


@pytest.mark.parametrize("day", ["2024-03-01", dt.datetime(2024, 3, 1), dt.date(2024, 3, 1)])
def test_held_and_marked_dates_may_be_of_any_type(day):
    data = CARS.with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(50) ** 2 % 99))
    fit = og.lm("dist ~ speed + day", data)
    x, y = drawn(fit.plot, at={"day": day})[0].lines[0].get_data()
    assert_allclose(y, fit.predict({"speed": x, "day": dt.date(2024, 3, 1)}))
    (ax,) = drawn(fit.plot, "day", mark={"day": [day]}, data=data.cast({"day": pl.Datetime}))
    assert_allclose(points(ax)[0], dates.date2num(data["day"]))
    assert_allclose(ax.lines[-1].get_xdata(), dates.date2num(dt.date(2024, 3, 1)))


@pytest.mark.parametrize("data", [None, MTCARS])
def test_fits_by_group_get_a_panel_each(data):
    fits = og.lm("mpg ~ wt", MTCARS, by="cyl")
    axes = drawn(fits.plot, data=data)
    assert [ax.get_title() for ax in axes] == ["cyl = 4", "cyl = 6", "cyl = 8"]
    x, y = axes[1].lines[0].get_data()
    assert_allclose(y, fits[6].predict({"wt": x}))
    assert [len(points(ax)[0]) for ax in axes] == [11, 7, 14]


def test_a_panel_with_another_kind_of_band_has_its_own_legend():
    axes = drawn(plot.fit, {name: MODELS[name]() for name in ("lm", "loess", "distreg")})
    assert axes[1].get_legend() is None and legend(axes[2])[1] == "95% prediction band"


def test_many_rows_are_binned_and_a_lone_row_stays_visible():
    data = pl.concat(
        [og.make_regression(20_000, [1], seed=1), pl.DataFrame({"x1": 9.0, "y": 30.0})]
    )
    (ax,) = drawn(og.lm("y ~ x1", data).plot)
    (mesh,) = (each for each in ax.collections if isinstance(each, QuadMesh))
    assert mesh.get_array()[-1, -1, 3] >= 0.25 and mesh.get_array()[0, -1, 3] == 0
    assert_allclose(mesh.get_coordinates()[-2:, -2:].mean(axis=(0, 1)), [9, 30])
    assert "20,001 rows, binned" in ax.get_title() and len(svg(ax)) < 200_000


@pytest.mark.parametrize("kind", ["pandas", "lazy", "csv"])
def test_every_source_gives_the_same_figure(kind, tmp_path):
    CRABS.write_csv(path := tmp_path / "crabs.csv")
    data = {"pandas": CRABS.to_pandas(), "lazy": CRABS.lazy(), "csv": path}[kind]
    ours, theirs = (drawn(og.lm("Satellites ~ Width + Dark", d).plot)[0] for d in (data, CRABS))
    assert_allclose(points(ours), points(theirs))
    assert_allclose(ours.lines[1].get_xydata(), theirs.lines[1].get_xydata())


@pytest.mark.parametrize(
    "options, message",
    [
        ({"x": "sped"}, "Did you mean 'speed'"),
        ({"at": {"dist": 3}}, "no predictor"),
        ({"at": 3}, "takes a dict"),
        ({"interval": "wide"}, "interval='wide'"),
        ({"level": 95}, "between 0 and 1"),
        ({"mark": {"dist": [3]}}, "needs values of 'speed'"),
        ({"ax": "left"}, "ax= must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(og.OgiveError, match=message):
        og.lm("dist ~ speed", CARS).plot(**{"ax": Figure()} | options)


@pytest.mark.parametrize("kind", [pl.Date, pl.Datetime])
def test_a_date_response_is_drawn_as_dates(kind):
    days = [dt.date(2020, 3, day) for day in (1, 4, 5, 10)]
    fit = og.lm("bloom ~ x", pl.DataFrame({"x": [0, 1, 2, 3], "bloom": pl.Series(days).cast(kind)}))
    (ax,) = drawn(fit.plot, mark={"x": [1.5]}, residuals=True)
    assert_allclose(points(ax)[1], dates.date2num(days))
    assert_allclose(ax.lines[0].get_ydata()[0], dates.date2num(days[0]) - 0.2)
    assert texts(ax.texts) == ["2020-03-05"] and np.ptp(ax.get_ylim()) < 30
    assert isinstance(ax.yaxis.get_major_formatter(), dates.ConciseDateFormatter)
