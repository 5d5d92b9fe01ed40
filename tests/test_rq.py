"""rq against quantreg, its fit interface, and awkward inputs."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import r_data, reference

import ogive as og

CASES = reference("rq")
ENGEL = r_data("engel")


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=og.OgiveWarning):
        return og.rq(*arguments, **options)


def fit_case(name, tau=None, **options):
    case = CASES[name]
    data, tau = r_data(case["data"]), tau or case["tau"]
    return quietly(case["formula"], data, tau, weights=case["weights"], **options)


def noisy_line(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 3, rows)
    return {"x": x, "y": 1 + 2 * x + (0.5 + x) * rng.normal(size=rows)}


@pytest.mark.parametrize("name", CASES)
def test_coefficients_and_loss_equal_quantreg(name):
    fit, expected = fit_case(name), CASES[name]["fits"]
    assert list(fit.coef) == list(expected[0]["coef"])
    assert_allclose(np.asarray(fit.coef).T, [list(e["coef"].values()) for e in expected], 1e-10)
    assert all(fit.unique)
    for column in ("loss",) if CASES[name]["weights"] else ("loss", "log_lik", "aic"):
        assert_allclose(fit.glance()[column], [e[column] for e in expected], 1e-11)


@pytest.mark.parametrize("se", ["nid", "iid", "ker"])
@pytest.mark.parametrize("name", CASES)
def test_errors_equal_quantreg(name, se):
    for tau, expected in zip(CASES[name]["tau"], CASES[name]["fits"], strict=True):
        fit = fit_case(name, tau, se=se)
        assert_allclose(fit.vcov(), expected[se]["vcov"], 1e-9)
        assert_allclose(fit.tidy()["p_value"], expected[se]["p_value"], 1e-8, 1e-14)


@pytest.mark.parametrize("se", ["nid", "ker"])
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]["slopes"]])
def test_equal_slopes_equals_anova(name, se):
    found = fit_case(name, se=se).test_slopes()
    assert found.columns == ["df", "df_residual", "statistic", "p_value"]
    assert_allclose(found.row(0), list(CASES[name]["slopes"][se].values()), 1e-9, 1e-14)


@pytest.mark.parametrize("name", CASES)
def test_confidence_intervals_equal_quantreg(name):
    case = CASES[name]
    band = fit_case(name).predict(r_data(case["data"]).drop_nulls()[:3], interval="confidence")
    assert band["tau"].to_list() == np.repeat(case["tau"], 3).tolist()
    assert_allclose(
        band["fit", "lower", "upper"], np.vstack([e["band"] for e in case["fits"]]), 1e-9
    )


def test_glance_and_results_have_one_entry_for_each_tau():
    fit, alone = og.rq("foodexp ~ income", ENGEL, [0.9, 0.2]), og.rq("foodexp ~ income", ENGEL, 0.2)
    assert fit.tidy()["tau"].to_list() == [0.9, 0.9, 0.2, 0.2] and "tau" not in alone.tidy().columns
    assert_allclose(fit.tidy(conf_int=True)[2:, 2:], alone.tidy(conf_int=True)[:, 1:])
    assert_allclose(fit.vcov()[2:, 2:], alone.vcov())
    assert_allclose(fit.glance()[1], alone.glance())
    assert_allclose(fit.fitted[:, 1], alone.fitted)
    assert_allclose(fit.residuals()[:, 1], alone.residuals())
    assert fit.augment().columns[2:] == [".fitted_0.9", ".fitted_0.2", ".resid_0.9", ".resid_0.2"]
    assert fit.update(tau=[0.5]).predict({"income": [1, 2, 3]}).shape == (3, 1)
    assert "tau= 0.9" in repr(fit) and "tau: 0.2" in fit.summary()


def test_offsets_and_aliased_columns():
    plain = og.rq("foodexp ~ income", ENGEL)
    fit = og.rq("foodexp ~ income + I(2 * income) + offset(income / 4)", ENGEL)
    assert_allclose(fit.coef, [*(np.asarray(plain.coef) - [0, 0.25]), np.nan])
    assert_allclose(fit.tidy()["std_error"], [*plain.tidy()["std_error"], np.nan])
    assert_allclose(fit.predict(ENGEL), plain.fitted)
    assert "'I(2 * income)'" in fit.summary()


@pytest.mark.parametrize("se", ["nid", "iid", "ker", "boot"])
def test_zero_weights_leave_rows_out(se):
    used = np.arange(len(ENGEL)) % 3 > 0
    options = {"formula": "foodexp ~ income", "data": ENGEL, "se": se, "draws": 20}
    weighted, part = og.rq(**options, weights=used * 1.0), og.rq(**options, subset=used)
    assert_allclose(weighted.tidy()[:, 1:], part.tidy()[:, 1:], 1e-9)
    assert_allclose(weighted.glance(), part.glance())


def test_the_bootstrap_is_seeded_and_near_the_true_errors():
    data = noisy_line(2000)
    fit = og.rq("y ~ x", data, [0.25, 0.75], se="boot")
    # The sandwich at the true densities, which are those of a normal with sd 0.5 + x.
    x = fit.model_matrix()
    bread = np.linalg.inv(x.T / (0.5 + data["x"]) @ x * 0.31778)
    errors = np.sqrt(np.diag(0.25 * 0.75 * bread @ x.T @ x @ bread))
    assert_allclose(fit.tidy()["std_error"], np.tile(errors, 2), 0.25)
    assert fit.test_slopes()["p_value"].item() < 1e-10
    few = fit.update(draws=5)
    assert_allclose(few.vcov(), few.update().vcov(), 0)
    assert not np.allclose(few.vcov(), few.update(seed=1).vcov())


@pytest.mark.parametrize("se", ["nid", "iid", "ker"])
def test_the_slope_test_seldom_rejects_parallel_quantiles(se):
    rng, x = np.random.default_rng(1), np.linspace(0, 1, 501)
    fits = (
        quietly("y ~ x", {"x": x, "y": x + e}, [0.25, 0.5, 0.75], se=se)
        for e in rng.normal(size=(150, 501))
    )
    assert 0.02 < np.mean([fit.test_slopes()["p_value"].item() < 0.1 for fit in fits]) < 0.2


@pytest.mark.parametrize("se", ["nid", "iid", "ker", "boot"])
@pytest.mark.parametrize(("x_unit", "origin", "y_unit"), [(1, 1.7e9, 1e-8), (1e-9, 0, 1e9)])
def test_units_and_timestamps_do_not_matter(se, x_unit, origin, y_unit):
    x, y = np.arange(301.0), noisy_line(301)["y"]
    plain, moved = (
        og.rq("y ~ x", data, [0.31, 0.82], se=se, draws=10)
        for data in ({"x": x, "y": y}, {"x": origin + x * x_unit, "y": y * y_unit})
    )
    assert_allclose(moved.coef["x"] * x_unit / y_unit, plain.coef["x"], 1e-9)
    assert_allclose(moved.fitted / y_unit, plain.fitted, 1e-9)
    assert_allclose(moved.tidy()["statistic"][1::2], plain.tidy()["statistic"][1::2], 1e-8)


@pytest.mark.parametrize(
    ("formula", "data", "lowest"),
    [
        ("y ~ 1", {"y": [4, 1, 3, 2]}, [2]),
        ("y ~ g", {"y": [1, 2, 3, 5, 9], "g": list("aaabb")}, [2, 3]),
    ],
)
def test_many_optima_are_flagged_and_the_lowest_is_given(formula, data, lowest):
    with pytest.warns(og.OgiveWarning, match="not unique at tau = 0.5"):
        fit = og.rq(formula, data)
    assert list(fit.coef.values()) == lowest
    assert fit.unique == (False,) and "not unique" in fit.summary()


def test_ties_alone_do_not_make_an_optimum_one_of_many():
    assert og.rq("y ~ g", {"y": [1, 2, 2, 2, 2, 3, 7, 7], "g": list("aaaaaabb")}).unique == (True,)


@pytest.mark.parametrize("se", ["nid", "ker", "boot"])
def test_errors_that_ties_hide_are_nan_and_explained(se):
    fit = og.rq("y ~ 1", {"y": [0] * 5 + [1] * 190 + [2] * 5}, se=se, draws=20)
    with pytest.warns(og.OgiveWarning, match="cannot be estimated at tau = 0.5 .* tied responses"):
        assert fit.tidy()["std_error"].is_nan().all()
    assert fit.coef["(Intercept)"] == 1 and "cannot be estimated" in fit.summary()


def test_a_tied_group_leaves_the_errors_of_the_others():
    y = np.append(noisy_line(101)["y"], np.ones(51))
    fit = og.rq("y ~ g", {"y": y, "g": ["a"] * 101 + ["b"] * 51})
    with pytest.warns(og.OgiveWarning, match="errors of 'gb' cannot"):
        errors = fit.predict({"g": ["a", "b"]}, interval="confidence")["se_fit"]
    assert errors.is_nan().to_list() == [False, True]


@pytest.mark.parametrize(
    ("tau", "count"),
    [(1e-12, "0 rows of 235 below"), (0.999, "0 rows of 235 above"), (0.01, "1 row of 235 below")],
)
def test_an_extreme_tau_is_fitted_with_a_count(tau, count):
    with pytest.warns(og.OgiveWarning, match=f"extreme .* {count}"):
        residuals = og.rq("foodexp ~ income", ENGEL, tau).residuals()
    assert (np.sign(tau - 0.5) * residuals > 1e-9).sum() == int(count[0])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0] * 5, "perfect"),
        ([3.3] * 5, "perfect"),
        ([1, 3, 5, 7, 9], "perfect"),
        ([1, 7], "no residual"),
    ],
)
def test_a_fit_through_every_row_says_so(y, message):
    with pytest.warns(og.OgiveWarning, match=message):
        fit = og.rq("y ~ x", {"x": np.arange(len(y)), "y": y}, [0.3, 0.5])
    assert_allclose(fit.residuals(), 0, atol=1e-14)
    assert message in fit.summary()


def test_the_distribution_passes_through_sorted_quantiles():
    taus = np.arange(1, 20) / 20
    fit = quietly("accel ~ ns(times, 6)", r_data("mcycle"), taus[::-1])
    crossings = (np.diff(fit.fitted) > 1e-9).any(axis=1).sum()
    assert crossings and f"Crossing quantiles: {crossings} of 133 rows" in fit.summary()
    assert_allclose(fit.distribution().quantile(taus), np.sort(fit.fitted), atol=1e-10)
    assert (np.diff(fit.distribution().quantile(np.linspace(0.001, 0.999, 200))) >= 0).all()


def test_the_tails_are_those_of_the_normal_through_the_outer_quantiles():
    fit, new = og.rq("foodexp ~ income", ENGEL, [0.1, 0.5, 0.9]), {"income": [1000]}
    low, median, high = fit.predict(new)[0]
    scores = og.dist.Normal(0, 1).quantile([0.9, 0.999])[0]
    expected = median + (np.array([low, high]) - median) * scores[1] / scores[0]
    assert_allclose(fit.distribution(new).quantile([0.001, 0.999])[0], expected)


@pytest.mark.parametrize("taus", [np.arange(1, 20) / 20, [0.1, 0.25, 0.5, 0.75, 0.9]], ids=len)
def test_intervals_are_calibrated_in_each_third(taus):
    fit, new = og.rq("y ~ x", noisy_line(4001), taus), noisy_line(12_000, seed=1)
    band = fit.predict(new, interval="prediction", level=0.9)
    covered = (band["lower"].to_numpy() <= new["y"]) & (new["y"] <= band["upper"].to_numpy())
    assert all(0.87 <= covered[new["x"] // 1 == third].mean() <= 0.93 for third in range(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.distribution(), r"two or more .* tau=\["),
        (lambda fit: fit.predict(interval="prediction"), "two or more"),
        (lambda fit: fit.test_slopes(), "several values of tau"),
        (lambda fit: fit.update(tau=90), "tau=90 must be a number between 0 and 1"),
        (lambda fit: fit.update(tau=[0.5, 1]), "tau=1 must"),
        (lambda fit: fit.update(tau="0.5"), "between 0 and 1"),
        (lambda fit: fit.update(tau=[]), "one or more"),
        (lambda fit: fit.update(tau=[0.5, 0.5]), "only once"),
        (lambda fit: fit.update(se="rank"), "Use one of 'nid'"),
        (lambda fit: fit.update(draws=1), "draws=1"),
        (lambda fit: fit.update("foodexp ~ 0"), "no coefficient"),
        (lambda fit: fit.update("factor(foodexp) ~ income"), "numeric response"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(og.OgiveError, match=message):
        call(og.rq("foodexp ~ income", ENGEL))
