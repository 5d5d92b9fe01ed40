"""by=: every result equals that of fitting each group on its own."""

import datetime as dt
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scale_support import assert_same

import ogive as og
from ogive.errors import gathered_warnings


def grouped(groups=12, seed=0, least=40, most=120):
    """Uneven groups in random row order, with gaps, weights of zero, and many kinds of response."""
    rng = np.random.default_rng(seed)
    key = rng.permutation(np.repeat(np.arange(groups), rng.integers(least, most, groups)))
    rows = len(key)
    x, z, trials = rng.normal(size=rows), rng.uniform(1, 2, rows), rng.integers(0, 9, rows)
    eta = 0.3 * x + 0.2 * z + 0.1 * np.sin(key)
    hits = rng.binomial(trials, 1 / (1 + np.exp(-eta)))
    return pl.DataFrame(
        {
            "key": key,
            "y": eta + z * rng.normal(size=rows),
            "event": np.where(rng.random(rows) < 1 / (1 + np.exp(-eta)), "yes", "no"),
            "count": rng.poisson(4 * np.exp(eta)),
            "size": rng.gamma(20, np.exp(eta) / 20),
            "hits": hits,
            "misses": trials - hits,
            "x": np.where(rng.random(rows) < 0.03, np.nan, x),
            "z": z,
            "f": rng.choice(["a", "b", "c"], rows),
            "w": rng.integers(0, 4, rows),
        }
    )


DATA = grouped()


def one_by_one(data, fit, ask):
    """The tables of separate fits, under their keys; rows keep their places in `row`."""
    parts = data.with_row_index("row").sort("key", maintain_order=True).partition_by("key")
    return [(part, ask(fit(part.drop("key", "row")), part.drop("row"))) for part in parts]


def check_tables(fits, data, fit, ask, tolerance=1e-9):
    found = one_by_one(data, fit, lambda alone, _: ask(alone))
    tables = [table.select(pl.lit(part["key"][0]).alias("key"), pl.all()) for part, table in found]
    assert_same(ask(fits), pl.concat(tables, how="vertical_relaxed"), tolerance)


def check_rows(found, data, fit, ask, tolerance=1e-8):
    for part, expected in one_by_one(data, fit, ask):
        rows = part["row"].to_numpy()
        if isinstance(expected, pl.DataFrame):
            assert_same(found[rows].select(expected.columns), expected, tolerance)
        else:
            assert_same(found[rows], expected, tolerance)


TOGETHER = [
    (og.lm, "y ~ x + z", {}),
    (og.lm, "y ~ x * f + offset(z)", {"weights": "w", "subset": "z < 1.95"}),
    (og.lm, "y ~ 0 + x + I(z + 1000)", {}),
    (og.glm, "y ~ x + f", {"weights": "w"}),
    (og.glm, "event ~ x + z", {"family": "binomial"}),
    (og.glm, "event ~ 0 + x", {"family": "binomial", "link": "probit", "weights": "w"}),
    (og.glm, "cbind(hits, misses) ~ x + f", {"family": "binomial", "link": "cloglog"}),
    (og.glm, "cbind(hits, misses) ~ x", {"family": "quasibinomial"}),
    (og.glm, "count ~ x + offset(log(z))", {"family": "poisson", "weights": "w"}),
    (og.glm, "count ~ x + z", {"family": "quasipoisson", "link": "sqrt"}),
    (og.glm, "size ~ x + z", {"family": "gamma", "link": "log", "weights": "w"}),
    (og.glm, "size ~ z", {"family": "gamma"}),
    (og.glm, "size ~ x", {"family": "inverse_gaussian", "link": "log"}),
]


@pytest.mark.parametrize(("model", "formula", "options"), TOGETHER)
def test_groups_solved_together_equal_separate_fits(model, formula, options):
    def fit(data, **by):
        return model(formula, data, **options, **by)

    fits, new = fit(DATA, by="key"), DATA.reverse()[:300]
    assert len(fits.batch.groups) >= 10
    # An ordinary glm stops with its errors right to about 1e-9, and its profiles to 1e-8.
    check_tables(fits, DATA, fit, lambda it: it.tidy(), 1e-8 if model is og.glm else 1e-9)
    check_tables(fits, DATA, fit, lambda it: it.glance())
    intervals = {"conf_int": True, "level": 0.9, "exponentiate": True}
    check_tables(fits, DATA, fit, lambda it: it.tidy(**intervals), 1e-7)
    check_rows(fits.fitted, DATA, fit, lambda it, _: it.fitted)
    check_rows(fits.residuals(), DATA, fit, lambda it, _: it.residuals())
    check_rows(fits.augment(), DATA, fit, lambda it, _: it.augment())
    assert_same(fits.predict(new), fits.predict(DATA)[::-1][:300])
    check_rows(fits.augment(DATA), DATA, fit, lambda it, part: it.augment(part))
    check_rows(fits.residuals("pearson"), DATA, fit, lambda it, _: it.residuals("pearson"))
    with gathered_warnings():  # of new rows without their weights
        for ask in ASKED:
            check_rows(ask(fits, DATA), DATA, fit, ask, 1e-7)
    own, alone = fits[3], fit(DATA.filter(key=3).drop("key"))
    assert (own.nobs, own.missing, own.call) == (alone.nobs, alone.missing, alone.call)
    for ask in (lambda it: it.glance(), lambda it: it.vcov(), lambda it: it.augment(), og.anova):
        assert_same(ask(own)[-4:, -2:], ask(alone)[-4:, -2:], 1e-7)


ASKED = [
    lambda it, rows: it.predict(rows, type="link", interval="confidence"),
    lambda it, rows: it.predict(rows, interval="prediction", level=0.8),
    lambda it, rows: it.distribution(rows).quantile(0.3),
]


@pytest.mark.parametrize("formula", ["y ~ x + f", "count ~ x + offset(z)"])
def test_rows_of_many_groups_are_answered_without_a_fit_for_each(formula, monkeypatch):
    model = partial(og.glm, family="poisson") if "count" in formula else og.lm
    fits = model(formula, DATA, by="key")
    monkeypatch.delattr("ogive.models.groups.batch.Batch.fit")
    for ask in (*ASKED, lambda it, rows: it.augment(rows), lambda it, _: it.residuals()):
        assert len(ask(fits, None)) == len(ask(fits, DATA)) == len(DATA)


def test_coef_has_a_value_for_each_group():
    data = DATA.with_columns(where(3, f=pl.col("f").replace("b", "a")))
    fits = og.lm("y ~ x + f", data, by="key")
    assert list(fits.coef) == ["(Intercept)", "x", "fb", "fc"]
    assert fits.coef["x"].tolist() == [fit.coef["x"] for fit in fits.values()]
    assert np.flatnonzero(np.isnan(fits.coef["fb"])).tolist() == [3]
    assert og.rq("y ~ x", DATA, [0.3, 0.6], by="key").coef["x"].shape == (12, 2)
    smooths = og.loess("y ~ z", DATA, by="key")
    assert not hasattr(smooths, "coef")
    with pytest.raises(og.OgiveError, match="no coefficients"):
        smooths.tidy()


def test_many_levels_in_groups_solved_together():
    data = DATA.with_columns(h=(pl.col("z") * 1e4).cast(int) % 6, x=pl.col("x") + 50)
    fits = og.lm("y ~ x * factor(h)", data, by="key")
    assert len(fits.batch.groups) > 5
    for key in fits:
        assert_same(fits[key].fitted, og.lm(fits.formula, data.filter(key=key)).fitted)


def test_a_row_of_no_weight_may_hold_anything():
    data = DATA.with_columns(y=pl.when(pl.col("w") == 0).then(1e12).otherwise("y")).sort("w")
    expected = og.lm("y ~ x", DATA, weights="w", by="key").tidy()
    assert_same(og.lm("y ~ x", data, weights="w", by="key").tidy(), expected)


@pytest.mark.parametrize("model", [og.lm, partial(og.glm, family="poisson")])
def test_groups_solved_together_are_saved_as_they_are(model, tmp_path):
    frame = DATA.to_pandas().assign(key=lambda d: pd.cut(d["z"], 9))
    fits = model("count ~ x", frame, by="key")
    fits.save(tmp_path / "fits.json")
    loaded = og.load(tmp_path / "fits.json")
    assert np.array_equal(loaded.coef, fits.coef)
    assert_same(loaded.predict(frame), fits.fitted, 1e-14)


APART = {
    "robust": lambda d, **by: og.lm("y ~ x", d, vcov="HC3", **by),
    "cluster": lambda d, **by: og.lm("y ~ x", d, cluster="f", **by),
    "knots": lambda d, **by: og.lm("y ~ poly(z, 2) + ns(x, 3)", d, **by),
    "negative binomial": lambda d, **by: og.glm("I(count^2) ~ x", d, "negative_binomial", **by),
    "rq": lambda d, **by: og.rq("y ~ x + z", d, [0.3, 0.6], **by),
    "distreg": lambda d, **by: og.distreg("y ~ x", d, sigma="~ z", **by),
    "loess": lambda d, **by: og.loess("y ~ z", d, **by),
    "local_quantile": lambda d, **by: og.local_quantile("y ~ z", d, [0.2, 0.8], radius=0.4, **by),
    "variance_model": lambda d, **by: og.variance_model(og.lm("y ~ z", d, **by)),
}


@pytest.mark.parametrize("name", APART)
def test_every_model_takes_by(name):
    data, fit = grouped(8 if name == "knots" else 3, least=150, most=200), APART[name]
    fits = fit(data, by="key")
    if name not in ("loess", "local_quantile", "variance_model"):
        check_tables(fits, data, fit, lambda it: it.tidy())
    check_tables(fits, data, fit, lambda it: it.glance())
    check_rows(fits.predict(data), data, fit, lambda it, part: it.predict(part))
    check_rows(fits.augment(), data, fit, lambda it, _: it.augment())
    spread = fits.distribution(data)
    check_rows(spread.quantile(0.7), data, fit, lambda it, p: it.distribution(p).quantile(0.7))
    check_rows(spread.cdf(data["y"]), data, fit, lambda it, p: it.distribution(p).cdf(p["y"]))
    assert "=== key = 2 ===" in str(fits.summary()) and "groups" in repr(fits)
    assert_same(pickle.loads(pickle.dumps(fits)).predict(data), fits.predict(data))


def where(key, **changes):
    """Expressions that change some columns in one group."""
    here = pl.col("key") == key
    return [pl.when(here).then(new).otherwise(name).alias(name) for name, new in changes.items()]


def test_unusual_groups_of_lm_are_treated_as_they_are_alone():
    data = (
        DATA.with_columns(where(1, z=2 * pl.col("x")))
        .with_columns(where(2, y=pl.lit(5.0)))
        .with_columns(where(3, f=pl.col("f").replace("a", "b")))
        .with_columns(where(4, z=pl.col("z") + 1e9))
        .with_columns(where(5, y=pl.col("x") + pl.col("z")))
    )
    with pytest.warns(og.OgiveWarning, match="2 of 12 groups gave warnings"):
        fits = og.lm("y ~ x + z + f", data, by="key")
    assert fits.warnings["key"].to_list() == [2, 5]
    with gathered_warnings():
        check_tables(fits, data, lambda part: og.lm("y ~ x + z + f", part), lambda it: it.tidy())


def test_unusual_groups_of_glm_are_treated_as_they_are_alone():
    data = DATA.with_columns(hit=(pl.col("event") == "yes").cast(float))
    data = data.with_columns(where(1, hit=(pl.col("z") > 1.5).cast(float)))
    data = data.with_columns(where(2, hit=pl.col("hit") * (pl.col("f") != "b")))
    data = data.with_columns(where(3, hit=pl.col("hit") / 2))
    data = data.with_columns(where(4, hit=pl.col("hit") + 1))
    with pytest.warns(og.OgiveWarning, match="1 of 12 groups could not be fitted"):
        fits = og.glm("hit ~ z + f", data, "binomial", by="key")
    assert fits.warnings["key"].to_list() == [1, 2, 3]
    assert fits.failures["key"].to_list() == [4] and "from 0 to 1" in fits.failures["reason"][0]
    with gathered_warnings():
        rest = data.filter(pl.col("key") != 4)
        check_tables(fits, rest, lambda d: og.glm("hit ~ z + f", d, "binomial"), lambda f: f.tidy())


def test_a_mean_outside_its_range_is_warned_of_as_it_is_alone():
    fits = og.glm("count ~ x", DATA, "poisson", link="identity", by="key")
    with pytest.warns(og.OgiveWarning, match="key = 3.*outside the means"):
        assert fits.predict({"key": [3], "x": [-100]})[0] < 0


def test_a_group_that_fails_is_reported_and_does_not_sink_the_rest():
    data = DATA.with_columns(where(3, x=pl.lit(None))).with_columns(where(7, y=pl.lit(np.inf)))
    with pytest.warns(og.OgiveWarning, match="2 of 12 groups could not be fitted"):
        fits = og.lm("y ~ x", data, by="key")
    assert fits.failures.columns == ["key", "reason"] and fits.failures["key"].to_list() == [3, 7]
    assert "No rows" in fits.failures["reason"][0] and "infinite" in fits.failures["reason"][1]
    assert len(fits) == 10 and 3 not in fits and "could not be fitted" in str(fits.summary())
    assert np.isnan(fits.fitted[data["key"].to_numpy() == 7]).all()
    with pytest.raises(og.OgiveError, match="key = 7 could not be fitted"):
        fits[7]
    with pytest.warns(og.OgiveWarning, match="key = 3"):
        assert np.isnan(fits.predict({"key": [3, 4], "x": [0, 0]})).tolist() == [True, False]


def test_a_bad_row_is_named_by_its_place_in_the_whole_data():
    row = int(np.flatnonzero((DATA["key"] == 7) & DATA["x"].is_not_nan())[-1])
    data = DATA.with_columns(DATA["y"].clone().scatter(row, np.inf))
    with pytest.warns(og.OgiveWarning):
        assert f"(position {row})" in og.lm("y ~ x", data, by="key").failures["reason"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "kee"}, "Did you mean 'key'"),
        ({"by": 3}, "name of a column"),
        ({"by": []}, "name of a column"),
        ({"by": "key", "subset": "z > 9"}, "no rows in any group"),
        ({"by": "key", "weights": "ww"}, "'ww' is not in the data"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(og.OgiveError, match=message):
        og.lm("y ~ x", DATA, **arguments)


def test_unknown_groups_and_options_are_refused():
    fits = og.glm("count ~ x", DATA, "poisson", by="key")
    with pytest.raises(og.OgiveError, match="not seen the group key = 99"):
        fits.predict({"key": [99], "x": [0]})
    with pytest.raises(og.OgiveError, match="method='walt'"):
        fits.tidy(conf_int=True, method="walt")
    check_tables(
        fits,
        DATA,
        lambda part: og.glm("count ~ x", part, "poisson"),
        lambda it: it.tidy(conf_int=True, method="wald"),
    )


KEYS = {
    "text": [f"{'Ba'[k % 2]}{k:02}" for k in range(12)],
    "fractions": [k / 7 for k in range(12)],
    "long numbers": [2**60 + k for k in range(12)],
    "dates": [dt.date(2020, 1 + k, 1) for k in range(12)],
    "times": [dt.datetime(2020, 1, 1, k) for k in range(12)],
}


@pytest.mark.parametrize("library", ["polars", "pandas", "dict", "arrow"])
@pytest.mark.parametrize("kind", KEYS)
def test_keys_keep_their_type_and_find_their_fit(kind, library):
    keys, plain = KEYS[kind], og.lm("y ~ x", DATA, by="key")
    frame = DATA.with_columns(key=pl.Series(keys).gather(DATA["key"]))
    convert = {"pandas": frame.to_pandas, "arrow": frame.to_arrow, "polars": frame.clone}
    data = convert.get(library, lambda: frame.to_dict(as_series=False))()
    fits = og.lm("y ~ x", data, by="key")
    assert isinstance(fits.tidy(), pd.DataFrame if library == "pandas" else pl.DataFrame)
    assert len(fits) == 12 and dict(fits[keys[5]].coef) == dict(plain[5].coef)
    assert_same(fits.predict(frame), plain.fitted)
    if kind == "text":
        assert fits.keys() == [*keys[1::2], *keys[::2]]


@pytest.mark.parametrize("count", [300, 21_000])
def test_many_text_keys_are_in_the_order_of_levels(count):
    keys = [f"{'aB'[2 * k >= count]}{k:05}" for k in range(count)]
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"key": rng.permutation(keys * 3), "y": rng.normal(size=3 * count)})
    for data in (frame, frame.to_pandas()):
        assert og.lm("y ~ 1", data, by="key").keys() == keys


def test_several_keys_missing_keys_and_the_pandas_index():
    frame = DATA.to_pandas().set_index(np.arange(DATA.height) % 7)
    frame["f"] = pd.Categorical(frame["f"].where(frame["z"] > 1.05), ["c", "a", "unused", "b"])
    fits = og.lm("y ~ .", frame[["y", "z", "key", "f"]], by=["f", "key"])
    assert fits.keys()[:2] == [("c", 0), ("c", 1)] and len(fits) == 36
    assert list(fits.tidy().columns[:3]) == ["f", "key", "term"]
    alone = og.lm("y ~ z", frame[(frame["f"] == "a") & (frame["key"] == 4)])
    assert_same(fits["a", 4].tidy(), alone.tidy())
    assert fits.keyless == frame["f"].isna().sum() == np.isnan(fits.fitted).sum()
    assert fits.augment().index.equals(frame.index)


def test_arrays_as_weights_and_subset_follow_their_rows():
    arrays = {"weights": DATA["w"].to_numpy(), "subset": DATA["z"].to_numpy() < 1.9}
    named = og.lm("y ~ x", DATA, weights="w", subset="z < 1.9", by="key")
    fits = og.lm("y ~ x", DATA, **arrays, by="key")
    assert_same(fits.tidy(), named.tidy())
    assert_same(fits.update(". ~ . + z").tidy(), named.update(". ~ . + z").tidy())
    assert og.lm("y ~ x", DATA, subset="key < 3", by="key").keys() == [0, 1, 2]


@pytest.mark.parametrize("threads", [1, 3])
def test_lots_and_threads_do_not_matter(threads, monkeypatch):
    data = grouped(60)
    expected = og.glm("count ~ x + f", data, "poisson", by="key").tidy()
    og.set_threads(threads)
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 400)
    assert_same(og.glm("count ~ x + f", data.reverse(), "poisson", by="key").tidy(), expected)
