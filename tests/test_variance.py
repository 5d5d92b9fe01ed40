import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from support import r_data, reference, shared

import ogive as og

CARS = r_data("cars")
METHODS = ["local", "loess", "linear", "constant"]
LINE = og.lm("dist ~ speed", CARS)


def fanning(rows, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.random((2, rows))
    return pl.DataFrame({"x": x, "z": z, "y": 5 + x + np.exp(2 * x - 2) * rng.normal(size=rows)})


def test_the_simple_methods_equal_r():
    expected = reference("loess")["variance"]
    linear = og.variance_model(LINE, method="linear")
    assert_allclose(linear.tidy().select("estimate", "std_error"), expected["linear"], rtol=1e-6)
    assert_allclose(linear.variance({"speed": [0]}), np.exp(linear.coef["(Intercept)"]))
    assert "Coefficients of the log variance" in linear.summary()
    assert_allclose(np.sqrt(linear.vcov().diagonal()), linear.tidy()["std_error"])
    assert not hasattr(linear.update(method="local"), "coef")
    assert_allclose(linear.update(method="loess", span=0.9).variance(), expected["loess"])
    assert_allclose(linear.update(method="constant").variance(), LINE.deviance / 50)


def gamma_optimum(w, x, y):
    """A root finder alone stalls far from the optimum, so a descent leads it there."""
    near = optimize.minimize(lambda b: w @ (x @ b + y * np.exp(-x @ b)), np.zeros(x.shape[1])).x
    found = optimize.root(lambda b: (w * (y * np.exp(-x @ b) - 1)) @ x, near, tol=1e-12)
    assert np.abs(found.fun).max() < 1e-9
    return found.x


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_local_maximises_the_local_likelihood(degree):
    data = r_data("mcycle")
    mean = og.loess("accel ~ times", data, span=0.3)
    fit = og.variance_model(mean, span=0.4, degree=degree)
    times, squares = data["times"].to_numpy(), mean.residuals() ** 2
    for centre in fit.spread.cells.vertices[2:, 0]:
        u = (times - centre) / np.sort(np.abs(times - centre))[int(0.4 * len(data)) - 1]
        near = np.abs(u) < 1
        w, x, y = (1 - np.abs(u[near]) ** 3) ** 3, np.vander(u[near], degree + 1), squares[near]
        root = gamma_optimum(w, x, y)
        assert_allclose(fit.variance({"times": [centre]}), np.exp(root[-1]), rtol=1e-7)


def test_influenza_by_week():
    flu, weeks = pl.read_csv(shared("seeds/flu-train.csv")), {"WEEK": np.arange(1, 54)}
    mean = og.loess("PERCENT_POSITIVES ~ WEEK", flu, span=0.2)
    fit = og.variance_model(mean, method="loess", span=0.2)
    normal, beta = fit.distribution(weeks), fit.update(family="beta").distribution(weeks)
    assert_allclose([normal.mean()[4], normal.var()[4]], [0.10256897, 0.00455206], atol=5e-9)
    assert (normal.interval(0.95)[0] < 0).sum() == 48
    assert (beta.interval(0.95)[0] > 0).all()


def test_a_smooth_that_dips_below_zero_is_refused_and_the_default_is_positive():
    mean = og.loess("accel ~ times", r_data("mcycle"), span=0.3)
    with pytest.raises(og.OgiveError, match=r'times from 2.4 to .*method="local"'):
        og.variance_model(mean, method="loess")
    assert (og.variance_model(mean).variance({"times": np.linspace(0, 70, 500)}) > 0).all()


@pytest.mark.parametrize(
    "y, message", [([10, 30, 20, 60], "percentages"), ([-0.2, 1.2, 1.2, -0.2], "too large")]
)
def test_moments_that_no_beta_has(y, message):
    fit = og.variance_model(og.lm("y ~ 1", {"y": y}), method="constant", family="beta")
    with pytest.raises(og.OgiveError, match=message):
        fit.distribution()


def test_counts_below_the_poisson_limit_get_the_poisson():
    data = {"g": list("aaaabbbb"), "y": [4, 5, 5, 6, 0, 1, 9, 14]}
    mean = og.glm("y ~ g", data, "poisson")
    fit = og.variance_model(mean, method="linear", family="negative_binomial")
    with pytest.warns(og.OgiveWarning, match="1 row.*Poisson"):
        assert_allclose(fit.distribution({"g": ["a", "b"]}).var(), [5, 33.5], rtol=1e-6)


@pytest.mark.parametrize(
    "mean, expected",
    [
        ("y ~ poly(x, 2)", "~ x"),
        ("y ~ x + I(x^2)", "~ x"),
        ("y ~ log(x) * z", "~ log(x) + z"),
        ("y ~ .", "~ x + z"),
    ],
)
def test_the_default_formula_has_each_predictor_once(mean, expected):
    assert og.variance_model(og.lm(mean, fanning(200))).formula == expected


def test_update_refits_both_parts():
    other, fit = fanning(300, seed=1), og.variance_model(og.lm("y ~ x", fanning(200)), span=0.9)
    expected = og.variance_model(og.lm("y ~ x", other), span=0.9)
    assert_array_equal(fit.update(data=other).augment(), expected.augment())
    assert fit.update(". ~ . + z").formula == "~ x + z"
    own = fit.update("~ z")
    assert own.mean_fit is fit.mean_fit
    assert own.update(data=other, subset="x < 0.5").formula == "~ z"
    assert own.update(subset="x < 0.5").mean_fit.nobs < 200


@pytest.mark.parametrize("method", METHODS)
def test_rows_weights_and_units(method):
    data = fanning(400).with_columns(w=(pl.int_range(400) % 4) * 1.0)
    data[5, "z"], data[6, "y"] = None, None
    formula = None if method == "constant" else "~ z"
    fit = og.variance_model(og.lm("y ~ x", data, weights="w"), formula, method=method, span=2)
    unused = {*range(0, 400, 4), 6, *([5] if formula else [])}
    assert set(np.flatnonzero(np.isnan(fit.variance()))) == unused
    assert fit.nobs == 400 - len(unused)
    assert np.nanmean(fit.residuals("pearson") ** 2) == pytest.approx(1, abs=0.02)
    scaled = fit.update(data=data.with_columns(pl.col("y") * 1e-8, pl.col("z", "w") * 1e6))
    assert_allclose(scaled.variance() * 1e16, fit.variance(), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*They get the Poisson")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["lm", "glm", "loess"])
def test_every_family_has_the_fitted_moments(model, method):
    rng = np.random.default_rng(3)
    x = rng.random(400)
    data = {"x": x, "k": rng.negative_binomial(6, 6 / (26 + 20 * x))}
    for family in ("normal", "gamma", "lognormal", "negative_binomial", "beta"):
        formula = "I(k / 200) ~ x" if family == "beta" else "k ~ x"
        mean = getattr(og, model)(formula, data, *["quasipoisson"] * (model == "glm"))
        fit = og.variance_model(mean, method=method, family=family)
        assert_allclose(fit.distribution().mean(), mean.fitted)
        assert_allclose(fit.distribution(data).var(), fit.variance())
        assert np.mean(fit.residuals("pearson") ** 2) == pytest.approx(1, abs=0.03)
    table = fit.predict(interval="prediction", level=0.8)
    assert_allclose(table.select("lower", "upper"), fit.distribution().quantile([0.1, 0.9]))


def test_the_call_refits_both_parts():
    options = {"weights": "1 + z", "subset": "z > 0.1"}
    fit = og.variance_model(og.loess("y ~ x", fanning(200), span=0.6, **options), "~ z", degree=1)
    other = fanning(300, seed=1)
    mean = og.loess("y ~ x", other, span=0.6, **options)
    expected = og.variance_model(mean, "~ z", degree=1)
    assert_array_equal(fit.call.run(other).augment(), expected.augment())
    changed = fit.call.run(other, "y ~ x + z", span=0.9, subset=None)
    assert str(changed.call) == (
        "variance_model(loess(formula = y ~ x + z, span = 0.6, weights = 1 + z), formula = ~ z, "
        "span = 0.9, degree = 1)"
    )
    assert fit.call.run(other, "~ x").formula == "~ x"


@pytest.mark.parametrize("method", METHODS)
def test_a_mean_by_group_gives_a_variance_by_group(method):
    data, w = fanning(600).with_columns(g=pl.int_range(600) % 2), 1 + np.arange(600) / 600
    fits = og.variance_model(og.lm("y ~ x", data, weights=w, by="g"), method=method, span=2)
    alone = og.variance_model(og.lm("y ~ x", data[1::2], weights=w[1::2]), method=method, span=2)
    assert_allclose(fits.distribution().var()[1::2], alone.variance())
    assert_allclose(fits.update(family="gamma")[1].variance(), alone.variance())


def test_a_group_of_one_row_has_no_variance():
    mean = og.lm("y ~ g", {"y": [1, 2, 4, 3, 7, 9, 5], "g": list("aaabbbc")})
    with pytest.raises(og.OgiveError, match=r"unbounded.*row 7"):
        og.variance_model(mean, method="linear")


@pytest.mark.parametrize("formula", ["~ x", "~ x + z"])
def test_row_order_and_threads_do_not_matter(formula):
    data = fanning(70_000)
    fit = og.variance_model(og.lm("y ~ x", data), formula, degree=1)
    assert_allclose(fit.update(data=data.reverse()).variance()[::-1], fit.variance(), rtol=1e-7)
    og.set_threads(1)
    try:
        assert_array_equal(fit.update().variance(), fit.variance())
    finally:
        og.set_threads(None)


def test_a_cyclic_mean_gives_a_cyclic_variance():
    fit = og.variance_model(og.loess("y ~ x", fanning(300), period=1))
    assert_allclose(fit.variance({"x": [0.2, 0.999]}), fit.variance({"x": [3.2, -0.001]}))


def test_beyond_the_data_the_variance_is_that_at_the_edge():
    fit = og.variance_model(LINE)
    assert_array_equal(fit.variance({"speed": [-5, 90]}), fit.variance({"speed": [4, 25]}))


def test_a_stretch_of_exact_zeros_keeps_the_variance_positive():
    x = np.arange(200.0)
    fit = og.variance_model(
        og.lm("y ~ 1", {"x": x, "y": (x >= 100) * (-1.0) ** x}), "~ x", span=0.3
    )
    low, high = fit.variance({"x": [20, 180]})
    assert 0 < low < 1e-6
    assert high == pytest.approx(1)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: og.variance_model(CARS), "takes a fit"),
        (lambda: og.variance_model(og.variance_model(LINE)), "not variance_model"),
        (lambda: og.variance_model(LINE, "dist ~ speed"), "one-sided"),
        (lambda: og.variance_model(LINE, "~ speed", method="constant"), "no predictors"),
        (lambda: og.variance_model(LINE, family="poisson"), "negative_binomial"),
        (lambda: og.variance_model(LINE, span=0.05), r"span=[\d.]+ works"),
        (lambda: og.variance_model(LINE, "~ factor(speed)"), 'method="linear"'),
        (lambda: og.variance_model(og.loess("I(2 * speed) ~ speed", CARS)), "fits perfectly"),
        (lambda: og.variance_model(LINE).tidy(), 'Only method="linear"'),
    ],
)
def test_refusals(call, message):
    with pytest.raises(og.OgiveError, match=message):
        call()


def test_the_default_takes_a_predictor_with_two_values():
    rng = np.random.default_rng(0)
    x, group = rng.random(4000), np.arange(4000) % 2
    data = {"x": x, "group": group, "y": x + (1 + 2 * group) * rng.normal(size=4000)}
    fit = og.variance_model(og.lm("y ~ x + group", data))
    assert fit.variance({"x": [0.5, 0.5], "group": [0, 1]}) == pytest.approx([1, 9], rel=0.15)
