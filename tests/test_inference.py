import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import r_data, reference

import ogive as og
from ogive.errors import gathered_warnings

CARS = og.datasets.load("mtcars")


def fit_case(case, formula=None, complete=True, **options):
    data = r_data(case["data"]).drop_nulls() if complete else r_data(case["data"])
    options |= {"weights": case.get("weights")}
    with gathered_warnings():  # of overdispersion, and of too few clusters
        if case["family"] is None:
            return og.lm(formula or case["formula"], data, **options)
        return og.glm(formula or case["formula"], data, case["family"], **options)


def close(ours, theirs):
    theirs = np.array(theirs, float)
    ours = ours.to_numpy().astype(float) if isinstance(ours, pl.DataFrame) else ours
    assert_allclose(ours, theirs, rtol=1e-6, atol=1e-14)


@pytest.fixture(params=reference("inference")["cases"], ids=lambda case: case["formula"])
def case(request):
    return request.param


def test_robust_covariances(case):
    choices = {kind: {"vcov": kind} for kind in ("HC0", "HC1", "HC2", "HC3")}
    choices |= {"one": {"cluster": case["cluster"][0]}, "two": {"cluster": case["cluster"]}}
    for name, options in choices.items():
        expected = np.array(case["robust"][name])
        scale = np.sqrt(np.abs(np.outer(expected.diagonal(), expected.diagonal())))
        assert_allclose(fit_case(case, **options).vcov() / scale, expected / scale, atol=1e-7)


def test_sequential_anova(case):
    table, expected = og.anova(fit_case(case)), np.array(case["type1"]["values"], float)
    assert table["term"].to_list() == case["type1"]["terms"]
    table = table.drop("term")
    close(table if table.width == expected.shape[1] else table.drop("statistic"), expected)


@pytest.mark.parametrize("type", [2, 3])
def test_anova_as_in_car(case, type):
    table, expected = og.anova(fit_case(case), type=type), case[f"type{type}"]
    assert table["term"].to_list() == expected["terms"]
    lead = ["sumsq", "df", "statistic"] if case["family"] is None else ["statistic", "df"]
    close(table.select(*lead, "p_value"), expected["values"])


@pytest.mark.parametrize("type", [2, 3])
def test_anova_uses_the_chosen_covariance(case, type):
    table, expected = og.anova(fit_case(case, vcov="HC3"), type=type), case[f"wald{type}"]
    assert table["term"].to_list() == expected["terms"]
    values = np.array(expected["values"])
    if case["family"] in (None, "binomial", "poisson"):
        close(table.select("df", "statistic", "p_value"), values)
    else:  # car gives chi-squared where our tests follow the summary's t
        close(table["statistic"] * table["df"], values[:, 1])


def test_last_sequential_wald_test_is_the_marginal_one(case):
    fit = fit_case(case, vcov="HC1")
    close(og.anova(fit).row(-1)[1:], og.anova(fit, type=3).row(-1)[1:])


def test_nested_fits(case):
    table = og.anova(fit_case(case, case["smaller"]), fit_case(case)).drop("term")
    expected = np.array(case["nested"]["values"], float)
    close(table if table.width == expected.shape[1] else table.drop("statistic"), expected)
    robust = og.anova(fit_case(case, case["smaller"], vcov="HC3"), fit_case(case, vcov="HC3"))
    close(robust.select("df", "statistic", "p_value").row(1), case["wald_nested"])


def test_drop1(case):
    fit = fit_case(case)
    table = og.drop1(fit)
    assert table["term"].to_list() == case["drop1"]["terms"]
    expected = np.array(case["drop1"]["values"], float)
    close(table.drop("term", *(["aic"] if case["family"] == "quasipoisson" else [])), expected)
    close(og.drop1(fit, test="LRT")["p_value"], case["drop1_lrt"])


def test_hypothesis_vif_and_influence(case):
    fit = fit_case(case)
    found = og.hypothesis(fit, case["hypothesis"])
    close(found.select("statistic", "p_value").row(0), case["restricted"])
    close(og.vif(fit)["vif"], case["vif"])
    close(fit.influence()[:6], case["influence"])
    close(fit.dfbetas()[:6], case["dfbetas"])
    for column, studentize in enumerate([True, False] if case["breusch_pagan"] else []):
        found = og.breusch_pagan(fit, studentize=studentize).select("statistic", "df", "p_value")
        close(found.row(0), np.array(case["breusch_pagan"])[:, column])


@pytest.mark.parametrize("search", reference("inference")["steps"], ids=lambda s: s["formula"])
def test_step(search):
    chosen = og.step(fit_case(search, complete=False), **search["options"])
    assert list(chosen.coef) == list(search["coef"])
    close(np.asarray(chosen.coef), list(search["coef"].values()))


def test_step_keeps_its_rows_when_a_column_with_gaps_goes():
    data = CARS.with_columns(junk=pl.Series([None] * 5 + [1.0, 2, 3] * 9))
    chosen = og.step(og.lm("mpg ~ wt + junk", data, vcov="HC1"), criterion="bic")
    assert (list(chosen.coef), chosen.nobs) == (["(Intercept)", "wt"], 27)
    assert_allclose(chosen.vcov(), og.lm("mpg ~ wt", data[5:], vcov="HC1").vcov())


def test_clusters_set_the_degrees_of_freedom():
    fit = og.lm("mpg ~ wt", CARS, cluster="carb")
    row = fit.tidy(conf_int=True).row(1, named=True)
    assert (row["conf_high"] - row["estimate"]) / row["std_error"] == pytest.approx(2.570581836)
    assert "6 clusters), HC1; t tests on 5 degrees of freedom" in fit.summary()
    for table in (og.anova(fit), og.drop1(fit)[1], og.hypothesis(fit, "wt")):
        assert table["df_residual"].item() == 5
        assert table["p_value"].item() == pytest.approx(row["p_value"])
    assert fit.glance()["p_value"].item() == pytest.approx(row["p_value"])


@pytest.mark.parametrize(
    "options", [{"vcov": "HC1"}, {"vcov": "HC3"}, {"cluster": ["carb", "gear"]}]
)
def test_rows_of_zero_weight_count_for_nothing(options):
    weights = (CARS["carb"] < 6).cast(pl.Float64)
    kept = og.lm("mpg ~ wt", CARS.filter(weights > 0), **options)
    assert_allclose(og.lm("mpg ~ wt", CARS, weights=weights, **options).vcov(), kept.vcov())


def test_two_way_clusters_with_mostly_lone_pairs():
    rng = np.random.default_rng(3)
    a, b, x, y = *rng.integers(400, size=(2, 9000)), *rng.normal(size=(2, 9000))
    data = {"a": a, "b": [f"b{k}" for k in b], "ab": a * 400 + b, "x": x, "y": y}
    parts = [og.lm("y ~ x", data, cluster=name).vcov() for name in ("a", "b", "ab")]
    assert_allclose(og.lm("y ~ x", data, cluster=["a", "b"]).vcov(), parts[0] + parts[1] - parts[2])


def test_tests_are_accurate_for_a_raw_cubic_in_the_year():
    year = np.arange(1990.0, 2021)
    data = {"year": year, "t": year - 2005, "y": np.sin(year)}
    raw = og.lm("y ~ year + I(year^2) + I(year^3)", data)
    centred = og.lm("y ~ t + I(t^2) + I(t^3)", data)
    assert_allclose(og.anova(raw)["sumsq"], og.anova(centred)["sumsq"], rtol=1e-6)
    assert_allclose(og.drop1(raw)["statistic"][1:], raw.tidy()["statistic"][1:] ** 2, rtol=1e-6)


def test_anova_with_an_aliased_term():
    fit = og.lm("mpg ~ wt + I(2 * wt) + hp", CARS)
    assert og.anova(fit)["term"].to_list() == ["wt", "hp", "Residuals"]
    assert og.anova(fit, type=2)["df"].to_list() == [0, 0, 1, 29]


@pytest.mark.parametrize(
    "text", ["wt = 2 * hp", "wt - 2 hp", "(wt)/2 == hp", "-hp * 4 + 2 * wt + 1 = 1", "wt = hp + hp"]
)
def test_spellings_of_a_restriction(text):
    fit = og.lm("mpg ~ wt * hp", CARS)
    weights = np.array([0, 1, -2, 0])
    expected = (weights @ np.asarray(fit.coef)) ** 2 / (weights @ fit.vcov() @ weights)
    assert og.hypothesis(fit, text)["statistic"].item() == pytest.approx(expected)


def test_awkward_names_in_a_restriction():
    fit = og.lm("mpg ~ `a b` * poly(hp, 2)", CARS.rename({"wt": "a b"}))
    for name, statistic in fit.tidy().select("term", "statistic").rows():
        assert og.hypothesis(fit, f"{name} = 0")["statistic"].item() == pytest.approx(statistic**2)


def lm(formula, **options):
    return og.lm(formula, CARS, **options)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: og.anova(lm("mpg ~ wt"), lm("mpg ~ wt + hp", subset="cyl > 4")), "32 and 21"),
        (lambda: og.anova(lm("mpg ~ wt"), lm("log(mpg) ~ wt + hp")), "not the same rows"),
        (lambda: og.anova(lm("mpg ~ wt"), lm("mpg ~ qsec + gear")), "not nested"),
        (lambda: og.anova(lm("mpg ~ wt + I(2 * wt)"), type=3), "aliased"),
        (lambda: og.anova(lm("mpg ~ wt"), type=4), "type=4"),
        (lambda: og.anova(CARS), "takes a fit"),
        (lambda: og.drop1(lm("mpg ~ wt"), ["hp"]), "not a term"),
        (lambda: og.hypothesis(lm("mpg ~ wt + hp"), "wtt = 0"), "Did you mean 'wt'"),
        (lambda: og.hypothesis(lm("mpg ~ wt + hp"), "wt * hp = 0"), "not a linear"),
        (lambda: og.hypothesis(lm("mpg ~ wt + hp"), "wt = 0, 2 * wt = 0"), "follow"),
        (lambda: og.hypothesis(lm("mpg ~ wt"), "__import__('os')"), "not a coefficient"),
        (lambda: og.vif(lm("mpg ~ wt + I(2 * wt)")), "no finite estimate"),
        (lambda: lm("mpg ~ wt", vcov="HC9"), "HC9"),
        (lambda: lm("mpg ~ wt", cluster="crab"), "Did you mean 'carb'"),
        (lambda: lm("mpg ~ wt", cluster="am", subset="am == 1"), "at least 2"),
        (lambda: lm("mpg ~ factor(carb)", vcov="HC3"), "row 30 .* leverage 1"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(og.OgiveError, match=message):
        action()


@pytest.mark.filterwarnings("ignore:Two-way clustering gave")
@pytest.mark.parametrize("tabled", [0, 2**22])
@pytest.mark.parametrize("groups", [7, 400])
def test_clusters_in_blocks_and_with_rows_of_no_weight(tabled, groups, monkeypatch):
    rng = np.random.default_rng(groups)
    a, b, x = rng.integers(groups, size=900), rng.integers(9, size=900), rng.normal(size=900)
    weight = 1.0 * ((a != 3) & (b != 0) & (x < 1))
    data = pl.DataFrame({"a": a, "b": b, "x": x, "y": np.sin(a + b) + x * np.cos(b), "w": weight})
    plain = og.lm("y ~ x", data.filter(weight > 0))
    scores = plain.model_matrix() * plain.residuals()[:, None]

    def meat(keys):
        sums = np.array([scores[keys[weight > 0] == k].sum(0) for k in set(keys[weight > 0])])
        return sums.T @ sums * len(sums) / (len(sums) - 1)

    monkeypatch.setattr("ogive.inference.clusters._MOST_TABLED_SCORES", tabled)
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 100)
    fit = og.lm("y ~ x", data, weights="w", cluster=["a", "b"], vcov="HC0")
    bread = plain.vcov() / plain.sigma**2
    assert_allclose(fit.vcov(), bread @ (meat(a) + meat(b) - meat(9 * a + b)) @ bread)


def test_step_starts_from_a_saturated_log_linear_model():
    table = {"a": list("xxyy"), "b": list("uvuv"), "n": [10, 20, 31, 59]}
    assert og.step(og.glm("n ~ a * b", table, "poisson")).formula == "n ~ a + b"


def test_step_drops_the_last_of_redundant_terms_as_r_does():
    fit = og.lm("mpg ~ wt + hp + I(wt + hp/30)", og.datasets.load("mtcars"))
    assert og.step(fit).formula == "mpg ~ wt + hp"
