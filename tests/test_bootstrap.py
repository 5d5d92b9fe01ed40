"""The bootstrap and conformal intervals."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import MODELS, funnel
from support import r_data, reference

import ogive as og

CARS = r_data("cars")


def test_errors_and_intervals_agree_with_package_boot():
    """Both sides draw 100,000 resamples, which leaves about 0.004 of noise in a limit."""
    expected = reference("validation")["boot"]
    draws = og.bootstrap(og.lm("dist ~ speed", CARS), 100_000)
    assert draws.tidy()["std_error"][1] == pytest.approx(expected["se"], 0.01)
    for interval in ("percentile", "bca"):
        limits = draws.tidy(interval=interval).row(1)[-2:]
        assert_allclose(limits, expected[interval], atol=0.015)


@pytest.mark.parametrize("cluster", [None, "g"])
def test_reweighting_an_lm_equals_refitting_it(cluster):
    fit = og.lm("y ~ ns(x, 2) + I(k > 1) + offset(k)", funnel(200), weights="w", subset="x > 0.2")
    quick = og.bootstrap(fit, 40, cluster=cluster)
    plain = og.bootstrap(fit, 40, cluster=cluster, statistic=lambda other: other.coef)
    assert_allclose(quick.replicates, plain.replicates, 1e-9)
    assert_allclose(quick.tidy(interval="bca")[:, 1:], plain.tidy(interval="bca")[:, 1:], 1e-8)


def test_each_method_estimates_its_own_covariance():
    rng = np.random.default_rng(3)
    g = np.repeat(np.arange(200), 5)
    x = rng.normal(size=200)[g]
    data = {"g": g, "x": x, "y": (rng.normal(size=200)[g] + rng.normal(size=1000)) * (1 + x * x)}
    fit = og.lm("y ~ x", data)
    for options, like in (
        ({"method": "residuals"}, fit),
        ({"method": "cases"}, fit.update(vcov="HC1")),
        ({"cluster": "g"}, fit.update(cluster="g")),
    ):
        found = og.bootstrap(fit, 4000, **options).tidy()["std_error"]
        assert_allclose(found, like.tidy()["std_error"], 0.06)


def test_a_clustered_fit_draws_its_clusters():
    fit = og.lm("y ~ x", funnel(100))
    own = og.bootstrap(fit.update(cluster="g"), 10).replicates
    assert_array_equal(own, og.bootstrap(fit, 10, cluster="g").replicates)
    assert_array_equal(own, og.bootstrap(fit, 10, cluster=funnel(100)["g"]).replicates)


def test_the_kind_of_interval_may_be_written_in_capitals():
    draws = og.bootstrap(og.lm("dist ~ speed", CARS), 100)
    for name in ("Percentile", "BCa"):
        assert draws.tidy(interval=name).equals(draws.tidy(interval=name.lower()))


@pytest.mark.parametrize("model", ["lm", "glm"])
def test_threads_do_not_change_the_replicates(model):
    fit, results = MODELS[model](funnel(40_000)), []
    for threads in (1, 3):
        og.set_threads(threads)
        results.append(og.bootstrap(fit, 30, seed=5).replicates)
    assert_array_equal(*results)


@pytest.mark.parametrize("method", ["cases", "residuals"])
@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_resampled(model, method):
    table = og.bootstrap(MODELS[model](funnel(201)), 25, method=method).tidy()
    assert (table["std_error"] > 0).mean() > 0.95
    assert (table["bias"].abs() / table["std_error"]).median() < 1


def test_binomial_counts_keep_their_trials():
    fit = og.glm(
        "cbind(ncases, ncontrols) ~ as.numeric(factor(agegp))", r_data("esoph"), "binomial"
    )
    errors = og.bootstrap(fit, 200, method="residuals").tidy()["std_error"].to_numpy()
    assert_allclose(errors, fit.update(family="quasibinomial").tidy()["std_error"], 0.35)


@pytest.mark.parametrize("statistic", [None, lambda fit: fit.coef])
def test_resamples_that_miss_a_level_are_counted_and_never_recoded(statistic):
    data = {"y": [100.0, *np.sin(range(29))], "g": ["a"] + ["b"] * 15 + ["c"] * 14}
    with pytest.warns(og.OgiveWarning, match="rare level"):
        draws = og.bootstrap(og.lm("y ~ g", data), 100, statistic=statistic)
    assert 20 < np.isnan(draws.replicates[:, 0]).sum() < 55
    assert_allclose(draws.replicates[~np.isnan(draws.replicates[:, 0]), 0], 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 1}, "n=1"),
        ({"n": 10**10}, "whole number"),
        ({"seed": -1}, "seed"),
        ({"method": "wild"}, "not known"),
        ({"method": "clusters"}, "cluster="),
        ({"statistic": "mean"}, "function of a fit"),
        ({"statistic": lambda fit: "mean"}, "numbers"),
    ],
)
def test_bootstrap_refusals(options, message):
    with pytest.raises(og.OgiveError, match=message):
        og.bootstrap(og.lm("dist ~ speed", CARS), **options)


@pytest.mark.parametrize("model", MODELS)
def test_conformal_intervals_cover_the_stated_rank_of_the_calibration_rows(model):
    held = funnel(199, 1)
    fit = og.conformalize(MODELS[model](funnel(301)), held)
    table, y = fit.predict(held, interval="prediction", level=0.8), fit.observed(held)
    covered = ((table["lower"].to_numpy() <= y) & (y <= table["upper"].to_numpy())).sum()
    assert covered == 160 or (model == "glm" and covered > 160)  # counts have ties
    assert_array_equal(fit.distribution(held).interval(0.8), table[:, 2:].to_numpy().T)
    assert og.evaluate(fit, held, level=0.8)["coverage"].item() == pytest.approx(covered / 199)


def test_conformal_coverage_holds_on_average_for_a_wrong_model():
    fit, test = og.lm("exp(y / 2) ~ x", funnel(50)), funnel(500, 1000)
    calibrations = (og.conformalize(fit, funnel(19, seed)) for seed in range(1, 201))
    shares = [og.evaluate(each, test, level=0.8)["coverage"][0] for each in calibrations]
    assert np.mean(shares) == pytest.approx(0.8, abs=0.03)


def test_conformal_intervals_keep_their_changing_width():
    own, new = MODELS["distreg"](funnel()), pl.DataFrame({"x": [0.1, 1.5, 2.9]})
    fits = own, og.conformalize(own, funnel(100, 1))
    before, after = (np.diff(fit.distribution(new).interval(0.9), axis=0)[0] for fit in fits)
    assert after[2] > 3 * after[0]
    assert_allclose(after / before, after[0] / before[0])


@pytest.mark.parametrize("model", MODELS)
def test_a_calibrated_fit_keeps_the_estimates_of_its_fit(model):
    own = MODELS[model](funnel(200))
    fit = og.conformalize(own, funnel(50, 1))
    assert fit.glance().drop("n_calibration", "own_coverage").equals(own.glance())
    assert_array_equal(fit.residuals(), own.residuals())
    assert hasattr(fit, "coef") == hasattr(own, "coef")
    if hasattr(own, "coef"):
        assert fit.tidy().equals(own.tidy()) and og.table(fit) == og.table(own)


def test_too_few_calibration_rows_are_refused():
    fit = og.lm("dist ~ speed", CARS[10:])
    with pytest.raises(og.OgiveError, match="at least 19 calibration rows"):
        og.conformalize(fit, CARS[:10]).predict(CARS, interval="prediction")
