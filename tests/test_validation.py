"""evaluate and cross_validate, against R and against plain refitting."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from problems import MODELS, funnel
from support import r_data, reference

import ogive as og
from ogive.validation import linear_folds
from ogive.validation.cross_validation import _random_folds

SCORES = ["rmse", "mae", "crps", "log_score", "pinball", "coverage", "width"]
R = reference("validation")
MTCARS = r_data("mtcars")


def scores(table, row=0):
    return np.array(table.select(SCORES).row(row), float)


def test_scores_of_new_rows_equal_r():
    table = og.evaluate(og.lm("mpg ~ wt", MTCARS[:20]), MTCARS[20:])
    assert_allclose(scores(table), R["held_out"], 1e-8)
    assert table["n"].item() == 12


def test_bins_show_what_overall_coverage_hides():
    train, test = funnel(3000), funnel(6000, 1)
    fits = {"lm": og.lm("y ~ x", train), "spread": og.distreg("y ~ x", train, sigma="~ ns(x, 3)")}
    assert_allclose(og.evaluate(fits, test)["coverage"], 0.9, atol=0.02)
    coverage = og.evaluate(fits, test, by="x", bins=3)["coverage"].to_numpy()
    assert coverage[0] > 0.98 and coverage[2] < 0.8
    assert_allclose(coverage[3:], 0.9, atol=0.03)


def test_groups_score_as_their_rows_do_alone():
    data = funnel().with_columns(pl.when(pl.col("w") < 1.9).then(pl.col("g")).alias("g"))
    fit = og.lm("y ~ x", data)
    table = og.evaluate(fit, by="g")
    assert table["g"].to_list() == [*"abcdef", None]
    for row, key in enumerate(table["g"]):
        alone = og.evaluate(fit, data.filter(pl.col("g").eq_missing(key)))
        assert_allclose(scores(table, row), scores(alone), 1e-12)


def test_fits_are_compared_on_the_rows_that_all_can_predict():
    air = r_data("airquality")
    fits = {"a": og.lm("Ozone ~ Wind", air), "b": og.lm("Ozone ~ Solar.R", air)}
    with pytest.warns(og.OgiveWarning, match="5 rows"):
        assert og.evaluate(fits)["n"].to_list() == [111, 111]
    assert og.cross_validate(fits, 5)["n"].to_list() == [111, 111]


def test_different_responses_are_pointed_out():
    fits = [og.lm("mpg ~ wt", MTCARS), og.lm("log(mpg) ~ wt", MTCARS)]
    for function in (og.evaluate, og.cross_validate):
        with pytest.warns(og.OgiveWarning, match="different responses"):
            function(fits)


def test_one_quantile_has_its_pinball_loss_and_no_interval():
    data = funnel()
    fit = og.rq("y ~ x", data, 0.8)
    table, errors = og.evaluate(fit), data["y"].to_numpy() - fit.fitted
    assert table["pinball"].item() == pytest.approx(np.maximum(0.8 * errors, -0.2 * errors).mean())
    assert np.isnan(table["coverage"].item())


def test_fits_by_group_are_scored():
    data = funnel()
    table = og.evaluate(og.lm("y ~ x", data, by="g"), data)
    assert table["rmse"].item() == pytest.approx(og.evaluate(og.lm("y ~ x * g", data))["rmse"][0])
    weighted = og.lm("y ~ x", data, by="g", weights="w")
    assert_allclose(scores(og.evaluate(weighted, data)), scores(og.evaluate(weighted)))


def test_dates_label_their_groups_and_bins():
    days = [dt.date(2020, 1, 1) + dt.timedelta(row % 4) for row in range(32)]
    fit = og.lm("mpg ~ wt", MTCARS.with_columns(day=pl.Series(days)))
    assert og.evaluate(fit, by="day")["day"][3] == "2020-01-04"
    for bins in (2, [days[0], days[1], days[3]]):
        labels = og.evaluate(fit, by="day", bins=bins)["day"].to_list()
        assert labels == ["[2020-01-01,2020-01-02]", "(2020-01-02,2020-01-04]"]


def test_held_out_rows_keep_weights_that_were_given_as_an_array():
    data = funnel(100)
    named, array = (og.lm("y ~ ns(x, 2)", data, weights=w) for w in ("w", data["w"]))
    assert_allclose(scores(og.cross_validate(array)), scores(og.cross_validate(named)))


def test_tables_follow_the_data():
    frame = funnel().to_pandas()
    fit = og.lm("y ~ x", frame)
    for table in (og.evaluate(fit), og.cross_validate(fit), og.bootstrap(fit, 20).tidy()):
        assert type(table) is type(frame)


@pytest.mark.parametrize("case", R["crossed"], ids=lambda case: case["formula"])
def test_cross_validation_equals_refitting_in_r(case):
    fit = og.lm(case["formula"], MTCARS)
    for folds, expected in ((np.arange(32) % 4, case["four"]), ("loo", case["loo"])):
        table = og.cross_validate(fit, folds)
        assert_allclose(scores(table), expected["scores"], 1e-8)
        assert table["mae_se"].item() == pytest.approx(expected["mae_se"], 1e-8)


@pytest.mark.parametrize("folds", [7, "loo"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * g", {}),
        ("y ~ poly(x, 3) + offset(k)", {"weights": "w", "subset": "x > 0.5"}),
        ("y ~ x + I(2 * x) + g - 1", {"weights": "w * (k > 0)"}),
    ],
)
def test_the_shortcuts_for_lm_equal_refitting(formula, options, folds, monkeypatch):
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 20)
    fit = og.lm(formula, funnel(150), **options)
    quick = og.cross_validate(fit, folds)
    monkeypatch.setattr(linear_folds, "can_shortcut", lambda fit: False)
    assert_allclose(quick.drop("model"), og.cross_validate(fit, folds).drop("model"), 1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_cross_validated_by_refitting(model):
    data, labels = funnel(301), np.arange(301) % 3
    parts = [
        og.evaluate(MODELS[model](data.filter(labels != k)), data.filter(labels == k))
        for k in range(3)
    ]
    table = og.cross_validate(MODELS[model](data), labels)
    for name in ("mae", "crps", "coverage"):
        pooled = sum(part[name][0] * part["n"][0] for part in parts) / 301
        assert table[name].item() == pytest.approx(pooled, 1e-7)


def test_groups_stay_within_one_fold():
    data = funnel()
    fit = og.lm("y ~ x", data)
    by_label = og.cross_validate(fit, data["g"])
    for folds in (6, "loo"):
        assert_allclose(scores(og.cross_validate(fit, folds, groups="g")), scores(by_label))
    for options in ({"folds": "g"}, {"folds": 6, "groups": data["g"].to_list()}):
        assert_allclose(scores(og.cross_validate(fit, **options)), scores(by_label))


@pytest.mark.parametrize("labels", [[None, "a", "b"], [np.nan, 1, 2]])
def test_rows_without_a_fold_label_are_left_out(labels):
    data = funnel(90)
    found = og.cross_validate(og.lm("y ~ x", data), labels * 30)
    rest = og.lm("y ~ x", data.filter(np.arange(90) % 3 > 0))
    assert_allclose(found.drop("model"), og.cross_validate(rest, [1, 2] * 30).drop("model"))


def test_seeds_and_repeats():
    fit = og.lm("y ~ x", funnel(100))
    once, again, other = (scores(og.cross_validate(fit, 5, seed=seed)) for seed in (1, 1, 2))
    assert (once == again).all() and (once != other).any()
    single, repeated = (
        np.std([og.cross_validate(fit, 5, seed=seed, repeats=r)["rmse"][0] for seed in range(12)])
        for r in (1, 16)
    )
    assert 0 < repeated < single / 2


def test_a_level_that_only_one_row_has_is_left_out_with_a_warning():
    fit = og.lm("mpg ~ wt + factor(carb)", MTCARS)
    for folds in (4, "loo"):
        with pytest.warns(og.OgiveWarning, match="could not be predicted"):
            assert og.cross_validate(fit, folds)["n"].item() <= 30


def test_the_degree_that_best_predicts_the_twelfth_person():
    ages, best = np.array([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72]), []
    for seed in range(1, 11):
        noise = np.round(og.RRandom(seed).rnorm(12, 0, 4000))
        data = pl.DataFrame({"Age": ages, "cost": np.maximum(0, 100 * ages + ages**2 + noise)})
        fits = {d: og.lm(f"cost ~ poly(Age, {d})", data, subset="Age < 70") for d in (1, 2, 4, 8)}
        best.append(og.evaluate(fits, data[11:]).sort("rmse")["model"][0])
    assert best == [1, 2, 4, 1, 1, 1, 2, 4, 1, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: og.evaluate(MTCARS), "takes a fit"),
        (lambda fit: og.evaluate(fit, MTCARS.drop("mpg")), "'mpg' is not in the data"),
        (lambda fit: og.evaluate(fit, MTCARS[:0]), "nothing to score"),
        (lambda fit: og.evaluate(fit, by="cly"), "Did you mean 'cyl'"),
        (lambda fit: og.evaluate(fit, bins=3), "by="),
        (lambda fit: og.evaluate(fit, level=90), "between 0 and 1"),
        (lambda fit: og.cross_validate(fit, 1), "from 2 to 32"),
        (lambda fit: og.cross_validate(fit, 33), "from 2 to 32"),
        (lambda fit: og.cross_validate(fit, [1, 2]), "2 values"),
        (lambda fit: og.cross_validate(fit, "cyl", groups="am"), "Remove groups="),
        (lambda fit: og.cross_validate(og.conformalize(fit, MTCARS)), "Give its .fit"),
        (lambda fit: og.bootstrap(og.conformalize(fit, MTCARS)), "Give its .fit"),
        (lambda fit: og.evaluate(fit, by="factor(cyl)", bins=2), "Remove bins="),
        (lambda fit: og.cross_validate(fit, groups="cly"), "Did you mean 'cyl'"),
        (lambda fit: og.cross_validate([fit, fit.update(data=MTCARS[:9])]), "different data"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(og.OgiveError, match=message):
        call(og.lm("mpg ~ wt", MTCARS))


@pytest.mark.parametrize(("count", "number"), [(2, 2), (7, 3), (50, 50), (100_003, 10)])
def test_random_folds_are_even_and_ignore_position(count, number):
    folds = _random_folds(np.random.default_rng(0), count, number)
    assert np.ptp(np.bincount(folds, minlength=number)) <= 1 and folds.max() == number - 1
    assert count < 1000 or abs(np.corrcoef(folds, np.arange(count))[0, 1]) < 0.01


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("k ~ x", "poisson"),
        ("I(k > 1) ~ x", "binomial"),
        ("cbind(k, 20 - k) ~ x", "binomial"),
        ("exp(y / 4) ~ x", "gamma"),
        ("y ~ x", "gaussian"),
    ],
)
def test_a_weighted_glm_scores_its_rows_alike_when_they_are_given_again(formula, family):
    data = funnel(200).with_columns((2 * pl.col("w")).ceil())
    fit = og.glm(formula, data, family, weights="w")
    assert_allclose(scores(og.evaluate(fit, data)), scores(og.evaluate(fit)), 1e-9)
    assert og.cross_validate(fit, 3)["n"].item() == 200


def test_weights_may_use_constants_of_env():
    data = funnel()
    fit = og.lm("y ~ x", data, weights="w^power", env={"power": 2})
    assert_allclose(scores(og.evaluate(fit, data)), scores(og.evaluate(fit)))


def test_new_rows_without_the_column_of_weights_are_scored_at_weight_1():
    data = funnel().rename({"w": "row weight"})
    fit = og.lm("y ~ x", data, weights="row weight")
    with pytest.warns(og.OgiveWarning, match="weight 1"):
        found = og.evaluate(fit, data.drop("row weight"))
    ones = data.with_columns(pl.lit(1).alias("row weight"))
    assert_allclose(scores(found), scores(og.evaluate(fit, ones)))
