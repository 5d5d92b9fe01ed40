"""Awkward inputs, and what a glm promises beyond R's numbers."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import chi2
from support import r_data

import ogive as og
from ogive.errors import gathered_warnings

CARS, CRABS = og.datasets.load("mtcars"), og.datasets.load("crabs")
ESOPH = r_data("esoph").with_columns(n=pl.col("ncases") + pl.col("ncontrols"))
EVENT = CARS["am"].to_numpy() == 1


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (EVENT, "'TRUE', against 'FALSE'"),
        (pd.array(EVENT, "boolean"), "'TRUE', against 'FALSE'"),
        (np.where(EVENT, "yes", "no"), "'yes', against 'no'"),
        (np.where(EVENT, "Yes", "no"), "'Yes', against 'no'"),
        (pd.Categorical(np.where(EVENT, "a", "z"), ["z", "unused", "a"]), "'a', against 'z'"),
    ],
)
def test_two_outcomes_in_any_form(response, said):
    data = pd.DataFrame({"y": response, "wt": CARS["wt"].to_numpy()})
    fit = og.glm("y ~ wt", data, "binomial")
    assert_allclose(np.asarray(fit.coef), np.asarray(og.glm("am ~ wt", CARS, "binomial").coef))
    assert f"The event is y = {said}" in fit.summary()
    assert_allclose(fit.augment(data)[".resid"], fit.residuals("response"))


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("factor(cyl) ~ wt", "binomial", "3 levels '4', '6', '8'"),
        ("I(am + 1) ~ wt", "binomial", "from 0 to 1, but it has 2, first in row 1 .* == 2"),
        ("I(2 * am - 1) ~ wt", "quasibinomial", "it has -1"),
        ("cbind(am, vs - 1) ~ wt", "binomial", "counts from 0, but it has -1"),
        ("cbind(am, vs, gear) ~ wt", "binomial", "3 columns"),
        ("cbind(am, vs) ~ wt", "poisson", "one response"),
        ("factor(am) ~ wt", "poisson", "numeric response"),
        ("I(carb - 3) ~ wt", "poisson", "cannot be negative, but it has -2, -1"),
        ("I(carb - 3) ~ wt", "negative_binomial", "cannot be negative"),
        ("am ~ wt", "gamma", "above 0, but it has 0"),
        ("am ~ wt", "inverse.gaussian", "above 0"),
        ("am ~ wt", "binomal", "Did you mean 'binomial'"),
        ("am ~ wt", "logistic", "Use family='binomial'"),
        ("am ~ wt", CARS, r"not a DataFrame.*glm\(formula, data, family\)"),
        ("carb ~ wt", "negative.binomial(2)", "theta cannot be fixed"),
        ("am ~ wt", "poisson(logit)", "no link 'logit'"),
        ("carb ~ 0 + I(wt - 3)", "poisson(identity)", "no coefficients give every row"),
    ],
)
def test_refusals(formula, family, message):
    with pytest.raises(og.OgiveError, match=message):
        og.glm(formula, CARS, family)


@pytest.mark.parametrize("spelling", ["Gamma(link = 'log')", 'Gamma("log")', "gamma(log)"])
def test_r_spellings(spelling):
    assert (
        og.glm("mpg ~ wt", CARS, spelling).coef
        == og.glm("mpg ~ wt", CARS, "gamma", link="log").coef
    )


@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", "log"), ("binomial", "identity"), ("poisson", "identity"), ("poisson", "sqrt")],
)
def test_bounded_links_reach_the_constrained_optimum(family, link):
    on_boundary = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = np.c_[np.ones(60), rng.uniform(size=(60, 2))]
        mean = (1.4 * x[:, 1] - 0.2).clip(0.01, 0.99)
        y = rng.binomial(1, mean) if family == "binomial" else rng.poisson(6 * mean**2)
        with gathered_warnings() as messages:
            fit = og.glm("y ~ a + b", {"y": y, "a": x[:, 1], "b": x[:, 2]}, family, link=link)
        chosen, (low, high) = fit.family, np.clip(fit.family.eta_range, -99, 99)
        walls = [lambda b, x=x, end=low: x @ b - end, lambda b, x=x, end=high: end - x @ b]
        with np.errstate(all="ignore"):
            best = minimize(
                lambda b, x=x, y=y, f=chosen, ends=(low + 1e-11, high - 1e-11): f.terms(
                    y * 1.0, (x @ b).clip(*ends)
                )[0].sum(),
                [chosen.link(y.mean()), 0, 0],
                method="SLSQP",
                constraints=[{"type": "ineq", "fun": wall} for wall in walls],
                tol=1e-12,
            )
        assert fit.deviance == pytest.approx(best.fun, rel=1e-5)
        gap = min(wall(best.x).min() for wall in walls)
        assert any("on the boundary" in message for message in messages) == (gap < 1e-5)
        on_boundary += gap < 1e-5
    assert on_boundary


@pytest.mark.parametrize("family", ["gamma(identity)", "gamma", "inverse_gaussian"])
def test_a_feasible_start_is_found(family):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=50)
        y = rng.gamma(1, 0.02 + 5 * x**3)
        fit = og.glm("y ~ x", {"x": x, "y": y}, family)
        scores = fit.family.terms(y, fit.predict(type="link"))[1] @ fit.model_matrix()
        assert fit.fitted.min() > 0 and scores @ fit.vcov() @ scores < 1e-10


def test_no_convergence_is_an_error(monkeypatch):
    monkeypatch.setattr("ogive.solvers.scoring.newton.MOST_ITERATIONS", 2)
    with pytest.raises(og.OgiveError, match="did not converge"):
        og.glm("am ~ wt", CARS, "binomial")


def test_the_offset_is_used_again():
    fit = og.glm("Claims ~ Age + offset(log(Holders))", r_data("insurance"), "poisson")
    small, large = fit.predict({"Age": ["<25", "<25"], "Holders": [10, 1000]})
    assert large == pytest.approx(100 * small)
    with pytest.raises(og.OgiveError, match="Holders"):
        fit.predict({"Age": ["<25"]})


def test_quasi_families():
    counts = og.glm("Satellites ~ Width", CRABS, "quasipoisson")
    shares = og.glm("cbind(ncases, ncontrols) ~ alcgp", ESOPH, "quasibinomial", subset="n > 5")
    trials = ESOPH["n"].to_numpy()
    for fit, variance in (
        (counts, counts.fitted),
        (shares, shares.fitted * (1 - shares.fitted) / trials),
    ):
        assert "t value" in fit.summary() and np.isnan(fit.glance()["aic"][0])
        spread = fit.distribution()
        assert_allclose(spread.mean(), fit.fitted)
        assert_allclose(spread.var(), fit.dispersion * variance)
        assert "matched to the mean and the estimated variance" in spread.description


def test_overdispersion_is_reported_with_its_remedy():
    summary = og.glm("Satellites ~ Width", CRABS, "poisson").summary()
    assert "Pearson dispersion: 3.182" in summary and "negative_binomial" in summary
    assert "overdispersed" not in og.glm("carb ~ wt", CARS, "poisson").summary()
    assert "Pearson" not in og.glm("am ~ wt", CARS, "binomial").summary()


def test_counts_that_vary_too_little_for_a_negative_binomial():
    with pytest.warns(og.OgiveWarning, match="theta is infinite"):
        fit = og.glm("carb ~ wt", CARS, "negative_binomial")
    poisson = og.glm("carb ~ wt", CARS, "poisson")
    assert_allclose(fit.vcov(), poisson.vcov(), 1e-7)
    assert_array_equal(fit.distribution().quantile(0.9), poisson.distribution().quantile(0.9))
    assert "theta is infinite" in fit.summary()


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("mpg ~ wt", "poisson", "not whole"),
        ("I(mpg / 50) ~ wt", "binomial", "whole numbers of successes"),
        ("exp(wt) ~ wt", "gamma(log)", "perfect"),
        ("I(0 * wt + 2) ~ wt", "quasipoisson", "perfect"),
        ("mpg ~ factor(qsec + wt)", "gamma", "no residual degrees"),
    ],
)
def test_cautions(formula, family, message):
    with pytest.warns(og.OgiveWarning, match=message):
        fit = og.glm(formula, CARS, family)
    assert message in fit.summary()
    assert len(fit.tidy(conf_int=True)) == len(fit.coef) and len(fit.augment()) == 32


def test_saturated_and_empty_models():
    saturated = og.glm("y ~ g", {"y": [3, 9, 4], "g": list("abc")}, "poisson")
    assert_allclose(saturated.fitted, [3, 9, 4])
    assert saturated.deviance < 1e-12 and saturated.tidy(True)["conf_low"].is_finite().all()
    empty = og.glm("y ~ 0 + offset(log(e))", {"y": [3, 9, 4], "e": [3, 9, 4]}, "poisson")
    assert not empty.coef and empty.deviance < 1e-12 and "No Coefficients" in empty.summary()


def test_rows_without_weight_or_trials_do_not_count():
    extra = ESOPH[:3].with_columns(ncases=pl.lit(0, pl.Int64), ncontrols=pl.lit(0, pl.Int64))
    formula = "cbind(ncases, ncontrols) ~ alcgp"
    padded, plain = (og.glm(formula, d, "binomial") for d in (pl.concat([ESOPH, extra]), ESOPH))
    assert_allclose(padded.glance().to_numpy(), plain.glance().to_numpy())
    weighted = og.glm("mpg ~ wt", CARS, "gamma", weights="as.numeric(cyl > 4)")
    assert_allclose(
        weighted.glance().to_numpy(),
        og.glm("mpg ~ wt", CARS, "gamma", subset="cyl > 4").glance().to_numpy(),
    )
    assert np.isfinite(weighted.fitted).all()


def test_trials_carry_over_to_new_rows():
    fit = og.glm("ncases / n ~ alcgp", ESOPH, "binomial", weights="n")
    new = {"alcgp": ["120+"] * 2, "n": [1, 100]}
    mean = fit.predict(new)
    assert_allclose(fit.distribution(new).var(), mean * (1 - mean) / [1, 100])
    assert_allclose(fit.distribution(new, weights=[4, 4]).var(), mean * (1 - mean) / 4)


def test_wald_intervals_on_request_and_under_a_robust_covariance():
    fit = og.glm("am ~ wt", CARS, "binomial")
    for table in (fit.tidy(True, method="wald"), fit.update(vcov="HC1").tidy(True)):
        assert_allclose(table["conf_high"], table["estimate"] + 1.959964 * table["std_error"], 1e-6)
    assert_allclose(fit.tidy(True, 0.9, True)["conf_low"], fit.tidy(True, 0.9)["conf_low"].exp())
    with pytest.raises(og.OgiveError, match="ignores the robust"):
        fit.update(vcov="HC1").tidy(True, method="profile")


def test_a_small_fit_stays_off_the_slow_imports():
    code = (
        "import sys, ogive as og;"
        "og.glm('am ~ wt', og.datasets.load('mtcars'), 'binomial').tidy(True);"
        "assert not {'numba', 'scipy.stats', 'pandas', 'scipy.optimize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_poisson_against_negative_binomial():
    poisson = og.glm("y ~ 1", {"y": [0, 1, 1, 2, 9, 3, 0, 5]}, "poisson")
    wider = poisson.update(family="negative_binomial")
    statistic = 2 * (wider.log_lik - poisson.log_lik)
    for fits in ((poisson, wider), (wider, poisson)):
        found = og.anova(*fits).select("df", "statistic", "p_value").row(1)
        assert_allclose(found, [1, statistic, chi2.sf(statistic, 1) / 2])
    larger = og.glm("Satellites ~ Width + Dark", CRABS, "poisson")
    with pytest.raises(og.OgiveError, match="not nested"):
        og.anova(larger, larger.update(". ~ Width", family="negative_binomial"))
