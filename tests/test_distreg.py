import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from support import r_data, reference

import ogive as og
from ogive.solvers.distreg.families import FAMILIES, INVERSE_LINKS

R = reference("distreg")
CARS = r_data("cars")


def simulate(family, n, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n)
    parameters = {
        "normal": (3 * x, np.exp(x)),
        "student_t": (3 * x, np.exp(x), 4),
        "lognormal": (x, np.exp(x / 2 - 1)),
        "gamma": (np.exp(x), np.exp(x / 2 - 1)),
        "beta": (special.expit(x), special.expit(x / 2 - 1)),
        "negative_binomial": (np.exp(5 + x), np.exp(x - 2)),
        "box_cox_normal": (10 + 2 * x, np.exp(x / 2 - 2), -0.7),
    }[family]
    y = FAMILIES[family].distribution(*parameters).sample(1, seed=rng)[:, 0]
    return pl.DataFrame({"x": x, "y": y, "g": rng.choice(["a", "b", "c"], n)})


def table(fit):
    return fit.tidy().select("estimate", "std_error").to_numpy()


@pytest.mark.parametrize("name", R)
def test_equals_gamlss(name):
    case = R[name]
    options = {key: case[key] for key in ("family", "sigma", "nu", "weights")}
    load = og.datasets.load if case["data"] in ("dbbmi", "crabs") else r_data
    fit = og.distreg(case["formula"], load(case["data"]), **options)
    tidy, errors = fit.tidy(), np.sqrt(np.diag(case["vcov"]))
    assert tidy["term"].to_list() == case["term"]
    assert_allclose(tidy["estimate"] / errors, case["estimate"] / errors, rtol=0, atol=1e-5)
    assert_allclose(tidy["std_error"], errors, rtol=1e-5)
    scale = np.outer(errors, errors)
    assert_allclose(fit.vcov() / scale, case["vcov"] / scale, atol=2e-5)
    assert fit.glance().drop("nobs").row(0, named=True) == pytest.approx(case["glance"], rel=1e-10)
    used = ~np.isnan(fit.fitted)
    assert used.sum() == fit.nobs == len(used) - fit.missing
    for parameter, values in case["parameters"].items():
        assert_allclose(fit.parameters()[parameter].filter(used)[:10], values, rtol=2e-5)
        assert_allclose(fit.predict(parameter=parameter)[used][:10], values, rtol=2e-5)
    if case["residuals"]:
        assert_allclose(fit.residuals()[used][:10], case["residuals"], atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_derivatives_agree_with_differences_of_the_density(family):
    rng, count = np.random.default_rng(3), len(family.links)
    y = simulate(family.name, 200)["y"].to_numpy()
    predictors = rng.normal(0, 0.8, (count, len(y)))
    predictors[0] += family.transform(y)
    if family.name == "box_cox_normal":
        predictors[2, :3] = 0, 1e-9, -0.02
    with np.errstate(divide="ignore", invalid="ignore"):
        found = family.derivatives(y, *predictors)
        values = (INVERSE_LINKS[k](p) for k, p in zip(family.links, predictors, strict=True))
        assert_allclose(found.value, family.distribution(*values).logpdf(y), rtol=1e-9)
        for j, step in enumerate(1e-5 * np.eye(count)[:, :, None]):
            up, down = (family.derivatives(y, *(predictors + s)) for s in (step, -step))
            assert_allclose(found.score[j], (up.value - down.value) / 2e-5, rtol=1e-6, atol=1e-7)
            for k in range(j + 1):
                bend = (down.score[k] - up.score[k]) / 2e-5
                assert_allclose(found.information[j][k], bend, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_are_calibrated_in_each_third(family):
    fit = og.distreg("y ~ x", simulate(family, 3000), family, sigma="~ x")
    new = simulate(family, 9000, seed=2)
    band = fit.predict(new, interval="prediction", level=0.9)
    covered = ((band["lower"] <= new["y"]) & (new["y"] <= band["upper"])).to_numpy()
    third = np.digitize(new["x"], [-1 / 3, 1 / 3])
    assert all(0.87 <= covered[third == k].mean() <= 0.93 for k in range(3))
    assert_allclose(np.quantile(fit.residuals(), [0.16, 0.5, 0.84]), [-1, 0, 1], atol=0.08)
    of = fit.distribution(new)
    assert_allclose(band["fit"], of.mu if family == "box_cox_normal" else of.mean())


@pytest.mark.parametrize("family", FAMILIES)
def test_order_blocks_and_threads_do_not_matter(family, monkeypatch):
    data = simulate(family, 600)

    def fit(rows):
        return table(og.distreg("y ~ x + g", rows, family, sigma="~ g * x"))

    whole = fit(data)
    assert_allclose(fit(data.sort("g", "y")), whole, rtol=1e-6)
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 128)
    pieces = fit(data.sort("g"))
    assert_allclose(pieces, whole, rtol=1e-6)
    monkeypatch.setenv("OGIVE_THREADS", "1")
    assert_array_equal(fit(data.sort("g")), pieces)


@pytest.mark.parametrize("family", ["normal", "student_t", "lognormal", "gamma", "box_cox_normal"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(family, unit):
    data = simulate(family, 300)
    moved = data.with_columns(x=(pl.col("x") * 1000 + 1.7e9) / unit, y=pl.col("y") * unit)
    plain, other = (og.distreg("y ~ x", rows, family, sigma="~ x") for rows in (data, moved))
    assert_allclose(
        other.distribution().quantile(0.9) / unit, plain.distribution().quantile(0.9), rtol=1e-6
    )
    assert_allclose(other.tidy()["statistic"][[1, 3]], plain.tidy()["statistic"][[1, 3]], rtol=1e-6)


def test_a_response_far_from_zero():
    data = simulate("normal", 2000)
    plain, far = (og.distreg(f"I(y + {c}) ~ x", data, sigma="~ x") for c in (0, 1e10))
    assert_allclose(table(far)[1:], table(plain)[1:], atol=1e-5)


def test_groups_whose_spreads_differ_by_a_hundred_million():
    rng = np.random.default_rng(1)
    y = rng.normal(size=(2, 50)) * [[1], [1e-8]]
    fit = og.distreg("y ~ g", {"y": y.ravel(), "g": np.repeat(["a", "b"], 50)}, sigma="~ g")
    found = fit.predict({"g": ["a", "b"]}, interval="confidence")
    assert_allclose(found["se_fit"], y.std(axis=1) / np.sqrt(50), rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_whole_weights_count_cases(family):
    data = simulate(family, 200)
    weights = np.arange(200) % 3
    spoiled = data.with_columns(y=pl.when(pl.Series(weights > 0)).then("y").otherwise(-1e3))
    weighted = og.distreg("y ~ x", spoiled, family, sigma="~ x", weights=weights)
    repeated = og.distreg("y ~ x", data[np.repeat(np.arange(200), weights)], family, sigma="~ x")
    assert_allclose(table(weighted), table(repeated), rtol=1e-6)
    assert_allclose(weighted.glance().drop("nobs"), repeated.glance().drop("nobs"))
    assert weighted.nobs == np.count_nonzero(weights)


def test_aliased_columns_are_nan_in_any_formula():
    fit = og.distreg("dist ~ speed + I(2 * speed)", CARS, sigma="~ speed + I(speed + 1)")
    plain = og.distreg("dist ~ speed", CARS, sigma="~ speed")
    assert np.isnan(table(fit)[[2, 5]]).all() and np.isnan(fit.vcov()[2]).all()
    assert_allclose(table(fit)[[0, 1, 3, 4]], table(plain))
    assert_allclose(fit.glance(), plain.glance())
    assert "columns): 'I(speed + 1)'" in fit.summary()


def test_a_prediction_that_needs_an_aliased_coefficient_warns():
    fit = og.distreg("dist ~ speed", CARS.with_columns(copy="speed"), sigma="~ speed + copy")
    assert fit.distribution({"speed": [9], "copy": [9]}).sd() > 0
    with pytest.warns(og.OgiveWarning, match="aliased"):
        fit.distribution({"speed": [9], "copy": [20]})


def test_formulas_without_coefficients():
    fit = og.distreg("dist ~ speed", CARS, sigma="~ 0 + offset(log(speed))")
    weighted = og.lm("dist ~ speed", CARS, weights="1 / speed^2")
    assert_allclose(fit.coef, weighted.coef)
    assert_allclose(og.distreg("dist ~ 0", CARS).distribution().var(), (CARS["dist"] ** 2).mean())


def test_student_t_on_light_tails_is_the_normal():
    rng = np.random.default_rng(1)
    data = {"x": (x := rng.normal(size=300)), "y": x + rng.uniform(size=300)}
    normal = og.distreg("y ~ x", data)
    for nu, rest in (("~ 1", []), ("~ x", [np.nan])):
        with pytest.warns(og.OgiveWarning, match="all rows nu is infinite"):
            fit = og.distreg("y ~ x", data, "student_t", nu=nu)
        assert_array_equal(table(fit)[3:, 0], [np.inf, *rest])
        assert np.isnan(table(fit)[3:, 1]).all() and "nu is infinite" in fit.summary()
        assert_allclose(table(fit)[:3], table(normal), rtol=1e-6)
        assert fit.log_lik == pytest.approx(normal.log_lik, abs=1e-5)
        assert (fit.distribution({"x": [-1e3, 1e3]}).nu == np.inf).all()


@pytest.mark.parametrize(("light", "limits"), [("a", [np.inf, -np.inf]), ("b", [0, np.inf])])
def test_nu_can_be_infinite_in_one_group(light, limits):
    rng = np.random.default_rng(1)
    g = np.repeat(["a", "b"], 200)
    y = np.where(g == light, rng.uniform(size=400), rng.standard_t(3, 400))
    with pytest.warns(og.OgiveWarning, match="some rows nu is infinite"):
        fit = og.distreg("y ~ g", {"y": y, "g": g}, "t", sigma="~ g", nu="~ g")
    assert_array_equal(np.where(np.isinf(table(fit)[4:, 0]), table(fit)[4:, 0], 0), limits)
    alone = og.distreg("y ~ 1", {"y": y[g != light]}, "t")
    found, expected = (
        f.predict(parameter="nu", type="link", interval="confidence") for f in (fit, alone)
    )
    assert_allclose(found.filter(g != light)[:, :2], expected[:, :2], rtol=1e-6)
    assert (fit.predict(parameter="nu")[g == light] == np.inf).all()


def test_negative_binomial_on_even_counts_is_the_poisson():
    y = np.random.default_rng(1).binomial(10, 0.5, 200)
    with pytest.warns(og.OgiveWarning, match="no more than a Poisson's"):
        fit = og.distreg("y ~ 1", {"y": y}, "NBI")
    assert_allclose(table(fit), [[np.log(y.mean()), y.sum() ** -0.5], [-np.inf, np.nan]], rtol=1e-6)
    assert_allclose(fit.distribution().var(), y.mean())


def test_a_group_of_zero_counts_has_mean_zero():
    data = simulate("negative_binomial", 300).with_columns(pl.col("y") * (pl.col("g") != "c"))
    with pytest.warns(og.OgiveWarning, match="mu is 0.*'gc'"):
        fit = og.distreg("y ~ x + g", data, "negative_binomial")
    rest = og.distreg("y ~ x + g", data, "negative_binomial", subset="g != 'c'")
    assert fit.coef["gc"] == -np.inf
    assert_allclose(table(fit)[[0, 1, 2, 4]], table(rest), rtol=1e-6)
    assert (fit.distribution().quantile(0.99)[data["g"] == "c"] == 0).all()


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "negative_binomial"])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x"])
def test_a_one_row_group_is_unbounded(family, formula):
    data = simulate(family, 60)
    data[7, "g"] = "lone"
    with pytest.raises(og.OgiveError, match="likelihood is unbounded: row 8 "):
        og.distreg(formula, data, family, sigma="~ g")


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "negative_binomial"])
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_group_of_equal_responses_is_unbounded(family, level):
    data = simulate(family, 90)
    data = data.with_columns(y=pl.when(g=level).then(data["y"][0]).otherwise("y"))
    with pytest.raises(og.OgiveError, match="likelihood is unbounded"):
        og.distreg("y ~ g", data, family, sigma="~ g")


def test_no_residual_degrees_of_freedom():
    with pytest.warns(og.OgiveWarning, match="no residual degrees of freedom"):
        fit = og.distreg("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]})
    assert fit.tidy()["p_value"].is_nan().all()


def test_likelihood_ratio_test_of_the_spread():
    fit = og.distreg("dist ~ speed", CARS, sigma="~ speed")
    found = og.anova(fit.update(sigma="~ 1"), fit).row(1, named=True)
    constant = og.lm("dist ~ speed", CARS).glance()["log_lik"].item()
    expected = 2 * (R["normal"]["glance"]["log_lik"] - constant)
    assert (found["df"], found["statistic"]) == pytest.approx((1, expected))


def test_likelihood_ratio_tests_of_shape_and_family():
    boys = og.datasets.load("dbbmi")
    chart = og.distreg(
        R["lms"]["formula"], boys, "BCCG", sigma=R["lms"]["sigma"], nu=R["lms"]["nu"]
    )
    fixed = chart.update(nu="~ 1")
    found = og.anova(fixed, chart).row(1, named=True)
    statistic = 2 * (R["lms"]["glance"]["log_lik"] - fixed.log_lik)
    assert (found["df"], found["statistic"]) == pytest.approx((2, statistic))
    assert found["p_value"] == pytest.approx(np.exp(-statistic / 2))
    # The log-normal is the Box-Cox normal with nu = 0.
    free = og.distreg("bmi ~ 1", boys, "BCCG")
    assert og.anova(free.update(family="lognormal"), free)["df"][1] == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_a_streamed_file_equals_memory(family, monkeypatch, tmp_path):
    data = simulate(family, 5000).sort("g")
    data.write_csv(tmp_path / "rows.csv")
    monkeypatch.setattr("ogive.data.files.scans.SMALL_BYTES", 0)
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 2048)
    streamed, held = (
        og.distreg("y ~ ns(x, 3) + g", rows, family, sigma="~ x + g")
        for rows in (tmp_path / "rows.csv", data)
    )
    assert not streamed.training.source.in_memory
    assert_allclose(table(streamed), table(held), rtol=1e-9)
    assert_allclose(streamed.residuals(), held.residuals(), atol=1e-9)


def test_a_group_of_zero_counts_in_sigma_alone_has_infinite_sigma():
    data = simulate("negative_binomial", 300).with_columns(pl.col("y") * (pl.col("g") != "c"))
    with pytest.warns(og.OgiveWarning, match="sigma.*gc' infinite"):
        fit = og.distreg("y ~ x", data, "NBI", sigma="~ g")
    rest = og.distreg("y ~ x", data, "NBI", sigma="~ g", subset="g != 'c'")
    assert fit.coef["(sigma)_gc"] == np.inf
    assert_allclose(table(fit)[:4], table(rest), rtol=1e-5)


def sparse_counts(seed, n=30):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    y = rng.poisson(np.exp(x / 2 - 1) * rng.gamma(0.5, 2, n))
    return {"x": x, "y": y, "g": rng.choice(["a", "b", "c"], n), "h": rng.choice(["u", "v"], n)}


@pytest.mark.parametrize("sigma", ["~ x", "~ g + h", "~ g + x"])
def test_sparse_counts_end_at_a_peak_or_say_that_they_do_not(sigma):
    limits = 0
    for data in map(sparse_counts, range(25)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            fit = og.distreg("y ~ g + x", data, "NBI", sigma=sigma)
        coef, errors = table(fit).T
        said = " ".join(str(each.message) for each in caught)
        assert np.isinf(coef).any() == ("highest with" in said)
        assert (errors[np.isfinite(coef)] < 100).all() or "do not determine" in said
        assert fit.distribution().logpdf(data["y"]).sum() == pytest.approx(fit.log_lik, abs=1e-4)
        limits += np.isinf(coef).any()
    assert limits > 3


def test_sigma_can_set_zeros_apart_along_a_slope():
    data = {"x": np.arange(12.0), "y": [2, 3, 2, 3, 3, 2, 0, 0, 0, 0, 0, 0]}
    with pytest.warns(og.OgiveWarning, match="some rows sigma is at its limit"):
        fit = og.distreg("y ~ 1", data, "NBI", sigma="~ x")
    assert_allclose(fit.coef, [np.log(2.5), -np.inf, np.inf])
    assert_array_equal(fit.predict({"x": [0, 11]}, parameter="sigma"), [0, np.inf])


def test_counts_whose_variance_equals_their_mean_are_poisson():
    with pytest.warns(og.OgiveWarning, match="no more than a Poisson's"):
        fit = og.distreg("y ~ 1", {"y": [0, 2, 0, 2]}, "NBI")
    assert_allclose(fit.coef, [0, -np.inf], atol=1e-9)


def test_a_box_cox_ridge_is_an_error():
    # The half-normal is the Box-Cox normal only in the limit of an infinite sigma.
    y = special.ndtri(0.5 + 0.5 * np.linspace(0.02, 0.98, 40) ** 1.2) ** (1 / 3)
    with pytest.raises(og.OgiveError, match="did not converge"):
        og.distreg("y ~ 1", {"y": y, "nu": np.full(40, 3)}, "BCCG", nu="~ 0 + offset(nu)")


def test_no_convergence_is_an_error(monkeypatch):
    monkeypatch.setattr("ogive.solvers.distreg.solve.MOST_ITERATIONS", 2)
    with pytest.raises(og.OgiveError, match="did not converge"):
        og.distreg("dist ~ speed", CARS, sigma="~ speed")


def test_box_cox_finds_a_start_where_least_squares_is_negative():
    assert (og.lm("dist ~ speed", CARS).fitted < 0).any()
    fit = og.distreg("dist ~ speed", CARS, "BCCG")
    assert (fit.fitted > 0).all()
    with pytest.warns(og.OgiveWarning, match="mu is not positive in 1 row"):
        assert np.isnan(fit.distribution({"speed": [-5, 10]}).quantile(0.5)).tolist() == [
            True,
            False,
        ]


@pytest.mark.parametrize("family", ["normal", "lognormal", "gamma", "beta"])
def test_errors_of_the_mean_follow_from_the_covariance(family):
    fit = og.distreg("y ~ x", simulate(family, 200), family, sigma="~ x + g")
    x, z, coef = fit.model_matrix(), fit.model_matrix("sigma"), np.asarray(fit.coef)
    links = [INVERSE_LINKS[link] for link in fit.links.values()]

    def mean(coef):
        return FAMILIES[family].distribution(links[0](x @ coef[:2]), links[1](z @ coef[2:])).mean()

    slopes = np.array([mean(coef + h) - mean(coef - h) for h in 1e-6 * np.eye(len(coef))]) / 2e-6
    band = fit.predict(interval="confidence")
    assert_allclose(band["se_fit"] ** 2, ((fit.vcov() @ slopes) * slopes).sum(axis=0), rtol=1e-6)
    assert ((band["lower"] < band["fit"]) & (band["fit"] < band["upper"])).all()
    assert_allclose(fit.predict(type="link"), x @ coef[:2])


def test_the_rest_of_the_interface():
    frame = CARS.to_pandas().set_axis(range(100, 150))
    fit = og.distreg("dist ~ speed", frame, "gamma", sigma="~ ns(speed, 2)")
    assert list(fit.augment().columns[2:]) == [".fitted", ".resid", ".std_resid"]
    assert fit.parameters().index.equals(frame.index)
    assert_allclose(fit.residuals("pearson") * fit.distribution().sd(), fit.residuals("response"))
    assert_allclose(fit.distribution(frame[3:4]).sd(), fit.distribution().sd()[3])
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(frame), fit.fitted)
    assert_allclose(fit.tidy(exponentiate=True)["estimate"], np.exp(fit.coef))
    assert fit.update(sigma="~ 1").rank == 3 and fit.update(family="BCCG").rank == 6
    assert np.isnan(fit.distribution({"speed": [None, 9]}).mean()).tolist() == [True, False]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("dist ~ speed", {"family": "gama"}, "Did you mean 'gamma'"),
        ("dist ~ speed", {"nu": "~ speed"}, "has no parameter nu"),
        ("dist ~ speed", {"sigma": "speed"}, "one-sided formula"),
        ("dist ~ speed", {"sigma": "dist ~ speed"}, "one-sided"),
        ("dist ~ speed", {"sigma": "~ log(dist)"}, "sigma uses the response"),
        ("dist ~ speed", {"sigma": "~ sped"}, "Did you mean 'speed'"),
        ("dist ~ speed", {"family": "beta"}, "divide percentages by 100.* row 1 "),
        ("I(dist - 4) ~ speed", {"family": "gamma"}, "positive response, but row 1 .* -2"),
        ("I(dist / 2) ~ speed", {"family": "NBI"}, "whole numbers.* row 10 .* 8.5"),
        ("factor(dist) ~ speed", {}, "numeric response"),
        ("I(0 * dist + 3) ~ speed", {}, "unbounded"),
        ("I(speed / 3) ~ speed", {}, "unbounded"),
        ("dist ~ speed", {"subset": "speed > 99"}, "No rows"),
    ],
)
def test_refusals_name_the_cause(formula, options, message):
    with pytest.raises(og.OgiveError, match=message):
        og.distreg(formula, CARS, **options)
