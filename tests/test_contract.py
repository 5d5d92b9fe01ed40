"""What every model promises, from every kind of data."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ogive as og
from ogive.data.files import scans

ROWS, GAPS = 403, [3, 77, 402]
TAUS = [0.1, 0.5, 0.9]
MODELS = {
    "lm": lambda d, **o: og.lm("y ~ poly(x, 2) + g", d, **o),
    "lm, clustered": lambda d, **o: og.lm("y ~ x", d, cluster="g", **o),
    "logistic": lambda d, **o: og.glm("I(y > 6) ~ x + g", d, "binomial", **o),
    "gamma": lambda d, **o: og.glm("y ~ ns(x, 2)", d, "gamma", link="log", vcov="HC3", **o),
    "negative binomial": lambda d, **o: og.glm("round(y^2) ~ x", d, "negative_binomial", **o),
    "rq": lambda d, **o: og.rq("y ~ x + I(x^2)", d, TAUS, **o),
    "loess": lambda d, **o: og.loess("y ~ x", d, **o),
    "local_quantile": lambda d, **o: og.local_quantile("y ~ x", d, TAUS, radius=0.7, **o),
    "variance_model": lambda d, **o: og.variance_model(og.lm("y ~ x + g", d, **o), "~ x"),
    "distreg": lambda d, **o: og.distreg("y ~ x + g", d, "gamma", sigma="~ ns(x, 2)", **o),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def table(rows=ROWS):
    rng = np.random.default_rng(11)
    x, g = np.sort(rng.uniform(0, 3, rows)), rng.choice(list("aBcDef"), rows).astype("U4")
    g[-8:] = "late"
    y = rng.gamma(12 - 3 * x, (4 + x + (g == "B")) / (12 - 3 * x))
    return pl.DataFrame({"y": y, "x": x, "g": g, "w": rng.integers(1, 4, rows), "unused": None})


CLEAN = table().with_columns(pl.col("unused").cast(pl.Float64))
DATA = CLEAN.with_columns(CLEAN["x"].scatter(GAPS, None))
NEW = pl.DataFrame({"x": [0.5, None, 1.5, 2.5], "g": ["B", "a", "late", "f"]})


def with_odd_index(folder):
    frame = DATA.to_pandas()
    return frame.set_axis(np.random.default_rng(0).integers(50, size=ROWS))


def written(name):
    def write(folder):
        getattr(DATA, "write_" + name.rpartition(".")[2])(folder / name)
        return folder / name

    return write


def parts(folder):
    for place, (start, size) in enumerate([(0, 150), (150, 0), (150, 240), (390, 13)]):
        DATA.slice(start, size).write_parquet(folder / f"{place}.parquet")
    return str(folder / "*.parquet")


def partitioned(folder):
    frames = pytest.importorskip("dask.dataframe")
    return frames.from_pandas(DATA.to_pandas(), npartitions=3)


SOURCES = {
    "pandas": with_odd_index,
    "pandas, nullable": lambda folder: DATA.to_pandas().convert_dtypes(),
    "arrow": lambda folder: DATA.to_arrow(),
    "dict": lambda folder: DATA.to_dict(as_series=False),
    "list of dicts": lambda folder: DATA.to_dicts(),
    "csv": written("data.csv"),
    "lazy": lambda folder: DATA.lazy(),
    "streamed csv": written("data.csv"),
    "streamed parquet parts": parts,
    "dask": partitioned,
}


def numbers(frame):
    frame = pl.from_pandas(frame) if isinstance(frame, pd.DataFrame) else frame
    return frame.select(pl.selectors.numeric()).to_numpy().astype(float).ravel()


def answers(fit, new=NEW):
    """All that a fit says without its training rows."""
    spread = fit.distribution(new)
    found = [fit.predict(new), spread.mean(), spread.quantile([0.2, 0.7]), spread.cdf(1.0)]
    found += [numbers(fit.glance()), numbers(fit.predict(new, interval="prediction", level=0.8))]
    found += [numbers(fit.tidy()), fit.vcov()] if hasattr(fit, "coef") else []
    return np.concatenate([np.ravel(each) for each in found])


@cache
def usual(model):
    return model(DATA)


@pytest.mark.parametrize("source", SOURCES)
@every_model
def test_every_source_gives_the_same_fit(model, source, tmp_path, monkeypatch):
    expected = usual(model)
    if source.startswith("streamed"):
        monkeypatch.setattr(scans, "SMALL_BYTES", 0)
        monkeypatch.setattr(scans, "SMALL_VALUES", 0)
    data = SOURCES[source](tmp_path)
    fit = model(data)
    assert_allclose(answers(fit), answers(expected), 1e-9, 1e-12)
    assert_allclose(np.asarray(fit.fitted), expected.fitted, 1e-9)
    assert str(fit.summary()) == str(expected.summary())
    if source != "dask":
        is_pandas = source.startswith("pandas")
        for frame in (fit.glance(), fit.augment()):
            assert isinstance(frame, pd.DataFrame if is_pandas else pl.DataFrame)
        assert not is_pandas or fit.augment().index.equals(data.index)


@every_model
def test_rows_left_out_keep_their_places(model):
    fit = usual(model)
    assert fit.nobs == ROWS - len(GAPS) == fit.glance()["nobs"][0]
    assert "3 observations deleted due to missingness" in str(fit.summary())
    assert fit.augment()[:, : DATA.width].equals(DATA)
    added = fit.augment()[:, DATA.width :].to_numpy()
    for values in (fit.fitted, fit.residuals(), fit.distribution().mean(), added):
        assert len(values) == ROWS
        assert np.flatnonzero(np.isnan(values).reshape(ROWS, -1).any(axis=1)).tolist() == GAPS
    assert np.isnan(fit.predict(NEW)[1]).all()


@every_model
def test_a_new_row_predicts_as_it_does_among_many(model):
    fit = usual(model)
    assert_allclose(fit.predict(DATA), fit.fitted, 1e-9)
    for row in (0, 200):
        alone = DATA[row].select("x", "g")
        assert_allclose(fit.predict(alone)[0], fit.fitted[row], 1e-9)
        assert_allclose(fit.distribution(alone).sd(), fit.distribution().sd()[row], 1e-9)
    assert len(fit.predict(DATA[:0])) == len(fit.distribution(DATA[:0])) == 0


@every_model
def test_the_distribution_is_coherent(model):
    spread, shares = usual(model).distribution(NEW.drop_nulls()), [0.05, 0.3, 0.6, 0.95]
    quantiles = spread.quantile(shares)
    assert quantiles.shape == (3, 4) and (np.diff(quantiles) >= 0).all()
    assert_allclose(spread.interval(0.9), quantiles.T[[0, 3]])
    for share, values in zip(shares, quantiles.T, strict=True):
        if spread.discrete:
            assert (spread.cdf(values) >= share).all() and (spread.cdf(values - 1) < share).all()
        else:
            assert_allclose(spread.cdf(values), share, 1e-8)
        assert_allclose(np.log(spread.pdf(values)), spread.logpdf(values))
    assert_allclose(spread.sd() ** 2, spread.var())
    draws = spread.sample(20_000, seed=1)
    assert_array_equal(draws, spread.sample(20_000, seed=1))
    assert (np.abs(draws.mean(axis=1) - spread.mean()) < 0.04 * spread.sd()).all()


@every_model
def test_prediction_intervals_are_those_of_the_distribution(model):
    fit = usual(model)
    found = fit.predict(NEW, interval="prediction", level=0.8)
    assert found.columns == ["fit", "se_fit", "lower", "upper"]
    assert_allclose(found[:, 2:].to_numpy().T, fit.distribution(NEW).interval(0.8), 1e-9)


@every_model
def test_row_order_does_not_matter(model):
    order = np.random.default_rng(2).permutation(ROWS)
    fit = model(DATA[order])
    assert_allclose(answers(fit), answers(usual(model)), 1e-7, 1e-10)
    assert_allclose(fit.fitted, usual(model).fitted[order], 1e-8)


@every_model
def test_block_size_and_threads_do_not_matter(model, monkeypatch):
    expected, found = answers(usual(model)), []
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 70)
    for threads in (1, 3):
        og.set_threads(threads)
        found.append(answers(model(DATA)))
    assert_array_equal(*found)
    assert_allclose(found[0], expected, 1e-9, 1e-12)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (3600, 1.8e9)])
@every_model
def test_the_units_of_a_predictor_do_not_matter(model, scale, shift):
    fit = usual(model)
    changes = {"radius": 0.7 * scale} if fit.call.model == "local_quantile" else {}
    other = fit.update(data=DATA.with_columns(pl.col("x") * scale + shift), **changes)
    tolerance = 1e-7 if not shift or "x^2" not in fit.formula else 1e-3  # x^2 itself is rounded
    assert_allclose(other.fitted, fit.fitted, tolerance)
    assert_allclose(other.distribution().sd(), fit.distribution().sd(), tolerance)


@pytest.mark.filterwarnings("ignore:The solution is not unique")
@every_model
def test_new_rows_may_give_dates_as_datetimes_or_text(model):
    days = DATA.with_columns(pl.col("x").mul(10).cast(pl.Int32).cast(pl.Date))
    changes = {"radius": 7} if usual(model).call.model == "local_quantile" else {}
    fit = usual(model).update(data=days, **changes)
    for new in (days.to_pandas(), days.cast({"x": pl.Datetime}), days.cast({"x": pl.String})):
        assert_allclose(fit.predict(new), fit.fitted, 1e-9)


@every_model
def test_subset_and_weights_as_names_expressions_and_arrays(model):
    chosen = DATA.with_columns(keep=pl.col("y") < 11)
    expected = model(chosen, subset="y < 11", weights="w")
    assert expected.nobs == chosen.drop_nulls("x")["keep"].sum()
    for options in (
        {"subset": "keep", "weights": "w + 0"},
        {"subset": chosen["keep"].to_numpy(), "weights": chosen["w"].to_list()},
    ):
        fit = model(chosen, **options)
        assert_array_equal(fit.fitted, expected.fitted)
        assert_array_equal(fit.update().fitted, expected.fitted)


@every_model
def test_a_row_of_zero_weight_does_not_count(model):
    kept = (np.arange(ROWS) % 7 != 3) & DATA["x"].is_not_null().to_numpy()
    fit, without = model(DATA, weights=kept * 1.0), model(DATA, subset=kept)
    assert fit.nobs == without.nobs == kept.sum()
    if fit.call.model != "loess":  # as in R, such rows still count towards its span
        assert_allclose(fit.predict(NEW), without.predict(NEW), 1e-8)
    if hasattr(fit, "coef"):
        assert_allclose(fit.vcov(), without.vcov(), 1e-6, 1e-12)


@every_model
def test_a_fit_and_the_callers_data_leave_each_other_alone(model):
    columns = {name: DATA[name].to_numpy().copy() for name in ("y", "x", "g")}
    frame = pd.DataFrame(columns, copy=True)
    fits = model(columns), model(frame)
    assert_array_equal(columns["x"], DATA["x"])
    columns["x"][:], frame.loc[:, "y"] = 0, 1.0
    for fit in fits:
        assert_allclose(fit.residuals(), usual(model).residuals(), 1e-9, 1e-12)
        fit.predict()[:] = 0
        assert_allclose(fit.fitted, usual(model).fitted, 1e-9)
    with pytest.raises((AttributeError, TypeError)):
        fits[0].nobs = 0


@every_model
def test_a_changed_file_is_noticed(model, tmp_path):
    fit = model(written("data.csv")(tmp_path))
    DATA[:200].write_csv(tmp_path / "data.csv")
    for ask in (lambda: fit.fitted, fit.residuals, fit.augment, fit.distribution):
        with pytest.raises(og.OgiveError, match="changed"):
            ask()
    assert_allclose(fit.predict(NEW), usual(model).predict(NEW), 1e-9)


@every_model
def test_saved_and_pickled_fits_answer_as_before(model, tmp_path):
    fit = model(DATA)
    fit.save(tmp_path / "fit.json")
    for copy in (og.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(answers(copy), answers(fit))
        assert str(copy.summary()) == str(fit.summary())
        assert_allclose(copy.update(data=DATA).fitted, fit.fitted, 1e-9)


@every_model
def test_each_group_is_fitted_as_it_would_be_alone(model):
    halves = pl.concat([DATA.with_columns(half=1), DATA[::2].with_columns(half=2)])
    fits = model(halves, by="half")
    assert fits.glance().columns[0] == "half"
    assert_allclose(answers(fits[1]), answers(usual(model)), 1e-8, 1e-11)
    assert_allclose(fits.predict(halves)[ROWS:], model(DATA[::2]).fitted, 1e-8)


@every_model
def test_summaries_print_as_text_and_html(model):
    fit = usual(model)
    assert "Call:" in str(fit.summary()) and fit.call.model in repr(fit)
    assert fit.summary()._repr_html_().startswith("<")


def with_value(name, value, row=10):
    return DATA.with_columns(DATA[name].cast(pl.Float64).scatter(row, value))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA[:0], {}, "no rows"),
        (DATA, {"subset": "x > 9"}, "No rows are left"),
        (DATA.rename({"x": "X"}), {}, "Did you mean 'X'"),
        (with_value("x", np.inf), {}, "infinite in row 11"),
        (with_value("w", -1), {"weights": "w"}, "row 11.* negative"),
        (DATA, {"weights": [1, 2]}, "has 2 values"),
        (DATA.with_columns(pl.col("x").cast(str).fill_null("n.d.")), {}, "n.d."),
        ([1, 2, 3], {}, "no named columns"),
    ],
)
@every_model
def test_bad_data_are_refused_with_the_cause(model, data, options, message):
    with pytest.raises(og.OgiveError, match=message):
        model(data, **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.predict(NEW.drop("x")), "'x' is not in the data"),
        (lambda fit: fit.predict(NEW.with_columns(x=pl.lit("high"))), "high"),
        (lambda fit: fit.predict(NEW, interval="wide"), "'wide'"),
        (lambda fit: fit.predict(NEW, interval="prediction", level=95), "between 0 and 1"),
        (lambda fit: fit.distribution(NEW).quantile(1.5), "between 0 and 1"),
        (lambda fit: fit.residuals(type="odd"), "'odd'"),
        (lambda fit: fit.update(wieghts="w"), "wieghts"),
    ],
)
@every_model
def test_bad_requests_are_refused_with_the_cause(model, ask, message):
    with pytest.raises(og.OgiveError, match=message):
        ask(usual(model))
