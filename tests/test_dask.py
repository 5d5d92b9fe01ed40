"""Dask frames under a local scheduler: lazy results, awkward partitions and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scale_support import JOBS, assert_same, awkward_frame

import ogive as og

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

FRAME = awkward_frame(1500).to_pandas().set_index(np.arange(1500) * 2)
MODELS = {
    "lm": lambda d: og.lm("y ~ x + z + g", d),
    "glm": lambda d: og.glm("count ~ x + z + g", d, "poisson"),
    "rq": lambda d: og.rq("y ~ x + z", d, [0.1, 0.5, 0.9]),
    "distreg": lambda d: og.distreg("y ~ x + g", d, sigma="~ z"),
}


@pytest.fixture(autouse=True)
def local_scheduler():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def data():
    whole = dd.from_pandas(FRAME, npartitions=4)
    return dd.concat([whole.partitions[0].query("x > 9"), whole], interleave_partitions=False)


def in_parts(*parts):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda number: parts[number], range(len(parts)), meta=parts[-1][:0])


def refuse_to_compute(graph, keys, **options):
    raise AssertionError("a per-row result was computed")


def per_row_results(fit, new):
    spread = fit.distribution(new)
    return [
        fit.predict(new),
        fit.predict(new, interval="prediction"),
        fit.augment(new),
        spread.mean(),
        spread.sd(),
        spread.quantile([0.2, 0.7]),
        spread.interval(0.8)[1],
        spread.cdf(fit.observed(new)),
        spread.pdf(1),
        spread[100:900].crps(np.arange(800) % 3),
    ]


@pytest.mark.parametrize("model", MODELS)
def test_per_row_results_are_lazy_and_equal(model, data):
    fit, plain = MODELS[model](data), MODELS[model](FRAME)
    fit.summary()
    with dask.config.set(scheduler=refuse_to_compute):
        found = [*per_row_results(fit, None), fit.fitted, fit.residuals()]
    expected = [*per_row_results(plain, None), plain.fitted, plain.residuals()]
    for lazy, values in zip(found, expected, strict=True):
        assert dask.is_dask_collection(lazy)
        assert_same(lazy, values)
    assert found[2].compute().index.equals(FRAME.index)


def test_a_fit_from_memory_answers_lazily_for_new_rows(data):
    fit = MODELS["lm"](FRAME)
    for lazy, values in zip(per_row_results(fit, data), per_row_results(fit, FRAME), strict=True):
        assert dask.is_dask_collection(lazy)
        assert_same(lazy, values)


def test_lazy_draws_follow_their_seed_and_differ_between_partitions():
    same_rows = dd.from_pandas(pd.DataFrame({"x": np.zeros(4000)}), npartitions=2)
    spread = og.lm("y ~ x", FRAME).distribution(same_rows)
    draws = spread.sample(2, seed=1).compute()
    assert draws.shape == (4000, 2) and len(np.unique(draws)) == 8000
    assert (draws == spread.sample(2, seed=1).compute()).all()
    assert draws.std() == pytest.approx(spread.compute().sd()[0], rel=0.05)
    with pytest.raises(og.OgiveError, match="between 0 and 1"):
        spread.quantile(90)
    with pytest.raises(og.OgiveError, match="3 values for 4,000 rows"):
        spread.cdf([1, 2, 3])


def test_the_threaded_scheduler_and_many_partitions():
    with dask.config.set(scheduler="threads"):
        assert_same(JOBS["robust"](dd.from_pandas(FRAME, npartitions=40)), JOBS["robust"](FRAME))


@pytest.mark.parametrize("form", ["series", "lazy array", "array"])
def test_weights_and_subsets_given_beside_the_frame(form):
    data = dd.from_pandas(FRAME, npartitions=3)
    convert = {
        "series": lambda s: s,
        "lazy array": lambda s: s.to_dask_array(lengths=True).rechunk(700),
        "array": lambda s: s.compute().to_numpy(),
    }[form]
    fit = og.lm("y ~ .", data[["y", "x"]], weights=convert(data.w), subset=convert(data.x > 0))
    plain = og.lm("y ~ x", FRAME, weights="w", subset="x > 0")
    assert_same(fit.tidy(), plain.tidy())
    assert_same(fit.update(". ~ 1").tidy(), plain.update(". ~ 1").tidy())
    grouped = og.lm("y ~ x", data, weights=convert(data.w), by="g")
    assert_same(grouped.tidy(), og.lm("y ~ x", FRAME, weights="w", by="g").tidy())
    assert list(fit.augment().columns[:3]) == ["y", "x", ".fitted"]


@pytest.mark.parametrize("dtype", ["str", object])
def test_partitions_in_which_a_text_column_is_all_missing(dtype):
    frame = FRAME.assign(g=FRAME.g.astype(dtype).where(FRAME.x > 0, None))
    data = in_parts(frame[:300], frame[300:900], frame[900:])
    assert_same(og.lm("y ~ g", data).tidy(), og.lm("y ~ g", frame).tidy())


def test_categories_keep_their_order_or_are_gathered_from_all_partitions():
    ordered = FRAME.assign(g=pd.Categorical(FRAME.g, ["c", "a", "D", "b"]))
    known = og.lm("y ~ g", dd.from_pandas(ordered, npartitions=3))
    assert list(known.coef) == ["(Intercept)", "ga", "gD", "gb"]
    unknown = dd.from_pandas(FRAME, npartitions=3).astype({"g": "category"})
    assert_same(og.lm("y ~ g", unknown).tidy(), og.lm("y ~ g", FRAME).tidy())


def test_a_column_of_two_types_is_refused():
    text = pd.DataFrame({"y": [1.0, 2, 4], "g": pd.Series(["a", "b", "a"], dtype=object)})
    with pytest.raises(og.OgiveError, match="numbers in some partitions and text in others"):
        og.lm("y ~ g", in_parts(text.assign(g=pd.Series([1, 2, 3], dtype=object)), text))


def test_no_rows_and_a_misspelt_column(data):
    with pytest.raises(og.OgiveError, match="No rows"):
        og.lm("y ~ x", data[data.x > 99])
    with pytest.raises(og.OgiveError, match="Did you mean 'year'"):
        og.lm("y ~ yeer", data)


def test_a_fit_ignores_later_changes_to_the_frame_and_notices_those_to_its_files(tmp_path):
    FRAME.to_csv(path := tmp_path / "a.csv", index=False)
    data = dd.read_csv(path)
    fit = og.lm("y ~ x", data)
    data["x"] = 0
    assert_same(fit.fitted, og.lm("y ~ x", FRAME).fitted)
    assert_same(pickle.loads(pickle.dumps(fit)).residuals(), fit.residuals())
    FRAME[:100].to_csv(path, index=False)
    with pytest.raises(og.OgiveError, match="have changed"):
        fit.residuals().compute()


def test_what_cannot_stream_loads_a_small_frame_and_refuses_a_large_one(data, monkeypatch):
    assert_same(og.lm("y ~ x", data, by="g").augment(), og.lm("y ~ x", FRAME, by="g").augment())
    assert_same(og.loess("y ~ x", data).predict(data), og.loess("y ~ x", FRAME).fitted)
    monkeypatch.setattr("ogive.data.sources.base.MOST_LOADED_VALUES", 1000)
    for fit in (lambda: og.lm("y ~ x", data, by="g"), lambda: og.loess("y ~ x", data)):
        with pytest.raises(og.OgiveError, match=r"cannot stream.*compute\(\)"):
            fit()


def test_a_name_that_two_columns_have_is_refused():
    data = dd.from_pandas(FRAME[["y", "x", "z"]].set_axis(["y", 1, "1"], axis=1), npartitions=2)
    with pytest.raises(og.OgiveError, match="Several columns are named '1'"):
        og.lm("y ~ `1`", data)
