"""Columns as people really have them, in each library."""

import datetime as dt
import tracemalloc
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ogive as og
from ogive.data.frames import reader

Y = [1.0, 3.5, 2.0, 6.0, 4.5, 9.0, 7.0]
X = [1, 2, None, 4, 5, 6, 8]
DAYS = [None if x is None else dt.date(1970, 1, 1 + x) for x in X]
TIMES = [None if x is None else dt.datetime(1970, 1, 1, 0, 0, x) for x in X]
DECIMALS = [None if x is None else Decimal(x) for x in X]


def frame_with(column):
    if isinstance(column, pd.Series):
        return pd.DataFrame({"y": Y, "x": column})
    if isinstance(column, pl.Series):
        return pl.DataFrame({"y": Y, "x": column})
    return (pa.table if isinstance(column, pa.Array) else dict)({"y": Y, "x": column})


@pytest.mark.parametrize(
    "column",
    [
        X,
        tuple(X),
        DECIMALS,
        DAYS,
        TIMES,
        [pd.NA if x is None else x for x in X],
        np.array(X, float),
        np.array(X, np.float32),
        np.array(X, object),
        np.ma.masked_invalid(np.array(X, float)),
        np.array(DAYS, "M8[D]"),
        np.array(TIMES, "M8[ns]"),
        *(pd.Series(X, dtype=kind) for kind in (object, "Int8", "Float32", "int32[pyarrow]")),
        pd.Series(DECIMALS),
        pd.Series(DAYS),
        pd.Series(TIMES),
        pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.Series(pd.to_timedelta(X, "s")),
        pd.Series(np.array(X, float)).astype(pd.SparseDtype()),
        *map(pl.Series, (X, DECIMALS, DAYS, TIMES, np.array(X, float))),
        pl.Series(X, dtype=pl.UInt8),
        pl.Series(np.array(X, float).tolist(), dtype=pl.Object),
        *map(pa.array, (X, DECIMALS, DAYS, TIMES)),
    ],
    ids=lambda column: f"{type(column).__module__[:6]} {getattr(column, 'dtype', '')}",
)
def test_every_way_to_hold_numbers_dates_and_a_gap(column):
    fit = og.lm("y ~ x", frame_with(column))
    slope, intercept = np.polyfit(np.delete(X, 2).astype(float), np.delete(Y, 2), 1)
    assert_allclose(np.asarray(fit.coef), [intercept, slope], 1e-12)
    assert fit.nobs == 6 and np.isnan(fit.fitted[2])


G = ["b", "Apple", None, "b", "C", "Apple", "C"]
OWN_ORDER = ["unused", "C", "b", "Apple"]


@pytest.mark.parametrize(
    ("column", "names"),
    [
        *(
            (column, ["xb", "xC"])
            for column in (
                G,
                [np.nan if g is None else g for g in G],
                np.array(G, object),
                *(pd.Series(G, dtype=kind) for kind in (object, "string", "string[pyarrow]")),
                pl.Series(G),
                pl.Series(G, dtype=pl.Categorical),
                pa.array(G),
            )
        ),
        (pd.Series(pd.Categorical(G, OWN_ORDER)), ["xb", "xApple"]),
        (pd.Series(pd.Categorical(G, OWN_ORDER, ordered=True)), ["x.L", "x.Q"]),
        (pl.Series(G, dtype=pl.Enum(OWN_ORDER)), ["xb", "xApple"]),
        (pa.array(pd.Categorical(G, OWN_ORDER)), ["xb", "xApple"]),
    ],
)
def test_every_way_to_hold_levels(column, names):
    fit = og.lm("y ~ x", frame_with(column))
    assert list(fit.coef)[1:] == names
    assert_allclose(fit.fitted, [3.5, 6.25, np.nan, 3.5, 5.75, 6.25, 5.75])
    assert_allclose(fit.predict({"x": ["C"]}), 5.75)


@pytest.mark.parametrize("hold", [list, pl.Series, pa.array, pd.Series])
def test_logical_columns_with_a_gap(hold):
    fit = og.lm("y ~ x", frame_with(hold([True, False, None, True, False, False, True])))
    assert fit.coef["xTRUE"] == pytest.approx(14 / 3 - 17 / 3)


def test_gaps_in_weights_and_clusters_count_once_and_unused_columns_never():
    data = {"y": Y, "x": X, "w": [1, None, None, 2, 1, 3, 1], "g": [*"aab", None, *"bcc"]}
    fit = og.lm("y ~ x", pd.DataFrame(data | {"junk": [[{}]] * 7}), weights="w", cluster="g")
    assert (fit.nobs, fit.missing) == (4, 3)


@pytest.mark.parametrize("kind", [np.int8, np.int32, np.float32])
def test_narrow_columns_do_not_overflow(kind):
    k = (np.array([1, 2, 3, 5, 7, 9, 10]) * (12 if kind is np.int8 else 10**6 + 1)).astype(kind)
    for data in ({"y": Y, "k": k}, pl.DataFrame({"y": Y, "k": k})):
        for formula in ("y ~ I(k^2)", "y ~ I(k * k)"):
            assert_array_equal(og.lm(formula, data).model_matrix()[:, 1], k.astype(float) ** 2)


@pytest.mark.parametrize(
    ("formula", "column", "message"),
    [
        ("y ~ log(x)", [1, 2, 0, 4, 5, 0, 7], r"log\(x\) is infinite in row 3"),
        ("y ~ log(x)", [1, 2, 3, -4, 5, 6, 7], r"log\(x\) is not a number in row 4"),
        ("y ~ x", [*"123456", "?"], r"all numbers except '\?'.*as.numeric\(x\).*factor\(x\)"),
        ("y ~ x", [*"1212121"], r"all numbers.*as.numeric\(x\).*factor\(x\)"),
        ("y ~ x", [1, 2, 3, "four", 5, 6, 7], "except 'four'"),
        ("y ~ x", ["a"] * 7, "'x' has only the level 'a'"),
        ("y ~ x", [None] * 7, "No rows are left"),
        ("y ~ x", [[1, 2]] * 7, "'x' holds lists"),
        ("y ~ x", [1, 2], "'x' has 2 values"),
        ("x ~ y", [*"abababa"], "numeric response"),
    ],
)
def test_refusals(formula, column, message):
    with pytest.raises(og.OgiveError, match=message):
        og.lm(formula, {"y": Y, "x": column})


def test_numbers_as_text_are_used_as_the_message_says():
    data = {"y": Y, "x": [*"121212", "?"]}
    assert og.lm("y ~ as.numeric(x)", data).nobs == 6
    assert og.lm("y ~ factor(x)", data).rank == 3


def test_a_new_level_is_refused_with_the_nearest_one():
    with pytest.raises(og.OgiveError, match="'x' has the level 'apple'.*Did you mean 'Apple'"):
        og.lm("y ~ x", {"y": Y, "x": G}).predict({"x": ["b", "apple"]})


@pytest.mark.parametrize("formula", ["y ~ id", "y ~ factor(y)"])
def test_an_identifier_as_a_factor_is_refused(formula):
    data = pl.select(y=pl.int_range(10**6)).with_columns(id="row " + pl.col("y").cast(str))
    with pytest.raises(og.OgiveError, match="limit"):
        og.lm(formula, data)


@pytest.mark.parametrize("hold", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("model", [og.lm, lambda *given: og.glm(*given, "binomial")])
def test_a_million_rows_take_under_half_their_size_again(model, hold):
    rng = np.random.default_rng(0)
    data = hold({"y": rng.integers(2, size=10**6) * 1.0} | {c: rng.random(10**6) for c in "abcde"})
    model("y ~ .", data[:100_000]).tidy()  # so that imports are not counted
    og.set_threads(2)
    tracemalloc.start()
    try:
        model("y ~ .", data).tidy()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 6 * 8 * 10**6 / 2


@pytest.mark.parametrize("kind", ["M8[D]", "M8[ns]"])
def test_dates_written_in_a_formula(kind, tmp_path):
    data = {"y": Y, "day": (np.datetime64("2020-01-30") + np.arange(7) % 4).astype(kind)}
    fit = og.lm('y ~ I(day >= "2020-02-01")', data, subset="day != as.Date('2020-01-31')")
    assert_allclose(np.asarray(fit.coef), [2.75, 5 - 2.75])
    fit.save(tmp_path / "fit.json")
    assert_allclose(og.load(tmp_path / "fit.json").predict(data)[:3], [2.75, 2.75, 5])
    assert og.cross_validate(fit, "loo")["n"].item() == 5
    assert og.lm('y ~ I(day - as.Date("2020-01-30"))', data).model_matrix()[0, 1] == 0
    assert list(og.lm("y ~ factor(day)", data).coef)[1] == "factor(day)2020-01-31"
    with pytest.raises(og.OgiveError, match="'1/2/2020' is not a date"):
        og.lm("y ~ 1", data, subset="day < '1/2/2020'")


def test_long_identifiers_are_never_merged():
    data = pl.DataFrame({"y": Y, "id": [2**60, 2**60 + 1, 2**61] * 2 + [2**61]})
    for formula, options in (("y ~ factor(id)", {}), ("y ~ 1", {"cluster": "id"})):
        with pytest.raises(og.OgiveError, match="Convert the column to text"):
            og.lm(formula, data, **options)
    assert og.lm("y ~ factor(id)", data.cast({"id": str})).rank == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subset": pl.col("y") > 1}, "expression as text"),
        ({"subset": "y > 1 and y < 5"}, "Write & for and"),
        ({"weights": 2}, "one value a row"),
        ({"contrasts": "sum"}, "must be a dict"),
    ],
)
def test_options_of_the_wrong_kind(options, message):
    with pytest.raises(og.OgiveError, match=message):
        og.lm("y ~ 1", {"y": Y}, **options)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_long_text_columns_with_gaps(kind):
    pl.Series(["held by another column"], dtype=pl.Categorical)
    fit = og.lm("y ~ x", pl.DataFrame({"y": Y * 500, "x": pl.Series(G * 500, dtype=kind)}))
    assert_allclose(list(fit.coef.values()), [6.25, -2.75, -0.5])
    assert fit.missing == 500


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Int32, pl.UInt8])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_any_rows_of_a_chunked_column_are_read_alike(dtype, has_gaps):
    values = [None if has_gaps and row % 7 == 0 else row % 200 for row in range(9000)]
    cuts = [0, 0, 10, 10, 4000, 4001, 9000, 9000]
    pieces = [pl.Series(values[a:b], dtype=dtype) for a, b in pairwise(cuts)]
    read = reader(pl.concat(pieces, rechunk=False), "x")
    for rows in (slice(a, b) for a in cuts for b in (*cuts, 5000, None) if b is None or b >= a):
        np.testing.assert_array_equal(read(rows), np.array(values[rows], float), strict=True)


@pytest.mark.parametrize("term", ["day", "factor(day)", "I(day > '2020-01-31')"])
@pytest.mark.parametrize("by", [None, "g"])
def test_dates_predict_alike_whichever_type_held_them(term, by, tmp_path):
    days = pl.DataFrame({"day": [dt.date(2020, 1, 30) + dt.timedelta(k % 3) for k in range(140)]})
    days = days.with_columns(y=np.cos(np.arange(140)), g=np.arange(140) // 14)
    kinds = [days, days.to_pandas(), days.to_dict(as_series=False)]
    for given in kinds:
        fit = og.lm(f"y ~ {term}", given, by=by)
        fit.save(tmp_path / "fit.json")
        for new in kinds:
            assert_allclose(og.load(tmp_path / "fit.json").predict(new), fit.fitted, atol=1e-9)
            assert_allclose(fit.predict(new), fit.fitted, atol=1e-9)
            assert og.evaluate(fit, new)["rmse"][0] == pytest.approx(np.std(fit.residuals()))


def test_days_and_seconds_are_never_mixed():
    mixed = [dt.date(1970, 1, 2), dt.datetime(1970, 1, 2, 12), None]
    assert_array_equal(reader(mixed, "x")(slice(None)), [86400, 129600, np.nan])
    assert reader(np.array([1], "m8[D]"), "x")(slice(None)) == 86400
    with pytest.raises(og.OgiveError, match="same type"):
        og.lm("y ~ I(end - start)", {"y": Y, "start": DAYS, "end": TIMES})
