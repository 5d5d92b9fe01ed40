import math
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from scipy.stats import kendalltau
from support import r_data, reference, shared

import ogive as og
from ogive.data.files import chunks, scans
from ogive.description import tallies

R = reference("describe")
AIR = r_data("airquality")
STATISTICS = ["min", "q1", "median", "mean", "q3", "max", "sd"]
each_sample = pytest.mark.parametrize("case", R["samples"].values(), ids=R["samples"])


def close(found, expected, rtol=1e-12, atol=0):
    assert_allclose(found, np.array(expected, float), rtol=rtol, atol=atol)


@each_sample
def test_quantiles_hinges_and_boxes(case):
    x = case["x"]
    for kind, expected in enumerate(case["quantile"], 1):
        close(og.quantile(x, R["probs"], type=kind), expected, atol=1e-15 * og.sd(x))
    close(og.var(x), case["var"])
    close(og.fivenum(x), case["fivenum"])
    for name, expected in case["box"].items():
        close(getattr(og.boxplot_stats(x), name), expected)


def check_bins(found, expected):
    close(found.breaks, expected["breaks"], atol=1e-12 * np.ptp(found.breaks))
    assert found.counts.tolist() == expected["counts"]
    close(found.density, expected["density"], rtol=1e-5)


@each_sample
def test_histograms(case):
    options = {
        "sturges": {},
        "left": {"right": False},
        "twenty": {"breaks": 20},
        "scott": {"breaks": "Scott"},
    }
    for name, expected in case["hist"].items():
        check_bins(og.histogram(case["x"], **options[name]), expected)


def test_round_breaks_on_many_ranges():
    for case in R["ranges"]:
        breaks = og.histogram(case["x"], case["n"]).breaks
        assert len(breaks) == case["count"], case
        close(breaks[[0, -1]], case["ends"], atol=1e-12 * np.ptp(breaks))


def test_other_bins():
    check_bins(og.histogram(r_data("faithful")["waiting"], "fd"), R["fd"])
    found = og.histogram([0.1, 0.1 + 0.2, 0.35, math.inf], width=0.1)
    assert (found.breaks.tolist(), found.counts.tolist()) == ([0.1, 0.2, 0.3, 0.4], [1, 1, 1])
    assert og.histogram([0, 1, 2, 5], [0, 1, 5]).counts.tolist() == [2, 2]
    assert og.histogram([0, 1, 2, 5], [-math.inf, 1, math.inf]).counts.tolist() == [2, 2]


def check_curve(found, expected):
    close(found.bw, expected["bw"])
    close(found.x[[0, -1]], expected["x"])
    # A grid near 1e9 is itself rounded to about 1e-7.
    rounding = 1e-12 + 4 * np.spacing(abs(found.x).max()) / found.bw
    close(found.y[::17], expected["y"], atol=rounding * found.y.max())


@each_sample
def test_densities(case):
    check_curve(og.density(case["x"]), case["density"]["plain"])
    check_curve(og.density(case["x"], adjust=0.5, n=600, cut=1), case["density"]["other"])


@pytest.mark.filterwarnings("ignore:The best bw")
@pytest.mark.parametrize("case", R["bandwidths"])
@pytest.mark.parametrize("unit", [1, 2.0**-700, 2.0**700])
def test_bandwidths_in_any_units(case, unit):
    for rule, expected in case["rules"].items():
        close(og.density(np.multiply(case["x"], unit), rule).bw / unit, expected, rtol=1e-8)


def test_a_bandwidth_at_the_end_of_its_range_gets_a_warning():
    with pytest.warns(og.OgiveWarning, match="at an end"):
        og.density([1, 2, 4], "bcv")


@pytest.mark.parametrize("use", ["complete", "pairwise"])
@pytest.mark.parametrize("method", ["cov", "pearson", "spearman", "kendall"])
def test_matrices(use, method):
    def measure(*data):
        return og.cov(*data, use=use) if method == "cov" else og.cor(*data, method=method, use=use)

    expected = np.array(R["matrices"][use][method])
    found = measure(AIR.with_columns(city=pl.lit("New York")))
    assert found.columns[1:] == found["column"].to_list() == AIR.columns
    close(found.drop("column"), expected, atol=1e-14)
    close(measure(AIR.to_numpy()), expected, atol=1e-14)
    close(measure(AIR[:, :2], AIR[:, 2:]).drop("column"), expected[:2, 2:], atol=1e-14)
    close(measure(AIR.to_pandas()).loc["Ozone", "Wind"], expected[0, 2])


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_correlations_and_bins_do_not_depend_on_the_units(unit):
    data = AIR.with_columns(pl.col("Ozone") * unit)
    close(og.cor(data["Ozone"], data["Wind"]), og.cor(AIR["Ozone"], AIR["Wind"]))
    for use in ("complete", "pairwise"):
        close(og.cor(data, use=use)[:, 1:], R["matrices"][use]["pearson"], atol=1e-14)
    assert len(og.histogram(data["Ozone"], "scott").counts) == len(
        og.histogram(AIR["Ozone"]).counts
    )


@pytest.mark.parametrize("size", [2, 3, 255, 257, 5000, 70_001])
@pytest.mark.parametrize("levels", [(3, 4), (5, 10**9), (10**9, 10**9)])
def test_kendalls_correlation_is_scipys(size, levels):
    x, y = (np.random.default_rng(k).integers(k, size=size) for k in levels)
    x[:2], y[:2] = (0, 1), (1, 0)
    close(og.cor(x, y - x, "kendall"), kendalltau(x, y - x).statistic, atol=1e-15)
    y = np.random.default_rng(1).permutation(y)
    close(og.cor(x, y, "kendall"), kendalltau(x, y).statistic, atol=1e-15)


def test_pairwise_keeps_its_digits_when_a_pair_shares_only_a_far_cluster():
    x = np.random.default_rng(0).normal(size=(200, 3))
    x[100:, 0] += 1e9
    x[:100, 1] = np.nan
    found = og.cor(x, use="pairwise")
    close(found, [[og.cor(one, other) for one in x.T] for other in x.T], atol=1e-14)


@pytest.mark.parametrize("pair", R["tests"], ids=lambda pair: len(pair["x"]))
def test_correlation_tests(pair):
    for case in pair["cases"]:
        found = og.cor_test(
            pair["x"], pair["y"], case["method"], alternative=case["alternative"], level=0.9
        )
        close(found["estimate", "statistic", "p_value"].row(0), case["values"], 1e-9, 1e-15)
        if case["interval"]:
            close(found["conf_low", "conf_high"].row(0), case["interval"])


def test_scale():
    close(og.scale(AIR)[:6], R["scale"]["both"])
    close(og.scale(AIR.to_numpy(), center=False)[:6], R["scale"]["uncentred"])
    close(og.scale(AIR.to_pandas(), scale=False)[:6], R["scale"]["unscaled"])
    assert og.scale([1, 3], center=1, scale=4).tolist() == [0, 0.5]
    frame = pd.DataFrame({"x": [1, 3, 5], "g": list("abc")}, index=[7, 7, 2])
    pd.testing.assert_frame_equal(og.scale(frame), frame.assign(x=[-1.0, 0.0, 1.0]))
    frame = pd.DataFrame([[1, 6], [3, 4], [5, 2]])  # whose labels are not text
    pd.testing.assert_frame_equal(og.scale(frame), pd.DataFrame([[-1.0, 1], [0, 0.0], [1, -1]]))


@pytest.mark.parametrize("make", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_every_kind_of_column(make):
    x = make([1.0, 3.0, math.nan, 5.0])
    assert (og.sd(x), og.quantile(x, 0.5), og.cov(x, x)) == (2, 3, 4)
    found = og.describe(x)
    assert isinstance(found, pd.DataFrame if make is pd.Series else pl.DataFrame)
    assert (found["n"][0], found["missing"][0], found["mean"][0]) == (3, 1, 3)


def test_tables_give_tables():
    data = {"a": [1, 3, 5], "g": list("xyz"), "b": [True, True, True]}
    assert og.sd(data).rows() == [("a", 2), ("b", 0)]
    assert og.quantile(data, [0, 0.5]).rows() == [(0, 1, 1), (0.5, 3, 1)]
    assert og.var(data).rows() == [("a", 4, 0), ("b", 0, 0)]


@pytest.mark.parametrize(
    "name",
    ["NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4", "Mavro", "Michelso", "Lew", "Lottery", "PiDigits"],
)
def test_nist_as_far_as_doubles_allow(name):
    lines = shared(f"nist/{name}.dat").read_text().splitlines()
    x = [float(line) for line in lines[60:] if line.strip()]
    mean = sum(map(Fraction, x)) / len(x)
    exact = math.sqrt(sum((Fraction(value) - mean) ** 2 for value in x) / (len(x) - 1))
    certified = [
        float(re.search(rf"\b{key}:\s+(\S+)", "\n".join(lines[:60]))[1]) for key in ("ybar", "s")
    ]
    found = og.describe(x)
    close(found["mean"], certified[0], rtol=1e-14)
    close([found["sd"][0], og.sd(x), math.sqrt(og.cov(x, x))], exact, rtol=1e-15)
    close(exact, certified[1], rtol=1e-8)


def test_describe_overall_and_by_group():
    found = og.describe(AIR)
    close(found[STATISTICS], list(R["describe"].values()))
    assert found["missing"].to_list() == [37, 7, 0, 0, 0, 0]
    found = og.describe(AIR.reverse(), by="Month", columns="Ozone")
    assert found["Month"].to_list() == [5, 6, 7, 8, 9]
    close(found[STATISTICS], R["by_month"])


def test_levels_are_counted_in_their_order():
    found = og.describe(og.datasets.load("warpbreaks"), columns="tension")
    assert found["level", "n"].rows() == [(None, 54), ("L", 18), ("M", 18), ("H", 18)]
    found = og.describe(["b", "B", "B", None, "a", "a", "c"], max_levels=2)
    assert found["level", "n", "missing"].rows() == [
        (None, 6, 1),
        ("a", 2, None),
        ("B", 2, None),
        ("(other)", 2, None),
    ]
    found = og.describe(
        {"g": [None, "u", None], "h": [1.5, None, 1.5], "x": [1, None, 3]}, by=["g", "h"]
    )
    assert found["g", "h", "n", "mean"].rows() == [("u", None, 0, None), (None, 1.5, 2, 2.0)]


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(2)
    size = 150_000
    x = np.where(random.random(size) < 0.01, np.nan, random.normal(size=size))
    groups = [*random.choice(["u", "v"], size - 1), "last"]
    return pl.DataFrame({"x": x, "k": np.sort(random.integers(0, 9, size)), "g": groups})


def test_many_blocks_give_numpys_answers(large):
    x, k = large.drop_nans()["x", "k"].to_numpy().T
    close(
        og.quantile(large["x"], [0.1, 0.5], type=8),
        np.quantile(x, [0.1, 0.5], method="median_unbiased"),
    )
    close(
        og.describe(large["x"])["q1", "q3", "sd"].row(0),
        [*np.quantile(x, [0.25, 0.75]), x.std(ddof=1)],
    )
    close(og.cor(large["x"], large["k"]), np.corrcoef(x, k)[0, 1], rtol=1e-10)
    found = og.histogram(large["x"])
    assert_array_equal(found.counts, np.histogram(x, found.breaks)[0])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("by", [None, "g"])
def test_a_streamed_file_is_described_as_in_memory(large, tmp_path, monkeypatch, suffix, by):
    monkeypatch.setattr(scans, "SMALL_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**20)
    monkeypatch.setattr(tallies, "_MOST_HELD_VALUES", 5000)
    path = tmp_path / f"t.{suffix}"
    getattr(large, f"write_{suffix}")(path)
    assert_frame_equal(
        og.describe(path, by=by), og.describe(large, by=by), rel_tol=1e-11, abs_tol=0
    )


@pytest.mark.parametrize("kind", ["csv", "parquet", "dask"])
def test_tables_that_are_not_in_memory(large, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(scans, "SMALL_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**20)
    monkeypatch.setattr("ogive.data.sources.base.MOST_LOADED_VALUES", 1000)
    if kind == "dask":
        given = pytest.importorskip("dask.dataframe").from_pandas(large.to_pandas(), 3)
        close(og.sd(given["x"]), og.sd(large["x"]))
    else:
        getattr(large, f"write_{kind}")(given := tmp_path / f"t.{kind}")
    for function in (og.sd, og.var, og.cor, og.quantile, lambda x: og.quantile(x, 0.3, type=2)):
        assert_frame_equal(function(given), function(large), rel_tol=1e-10, abs_tol=0)
    with pytest.raises(og.OgiveError, match='method="spearman" cannot stream'):
        og.cor(given, method="spearman")


@pytest.mark.filterwarnings("ignore:Column 'code' is read as text")
def test_late_text_in_a_streamed_column_leaves_it_out(tmp_path, monkeypatch):
    monkeypatch.setattr(scans, "SMALL_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**16)
    (path := tmp_path / "t.csv").write_text("x,code\n" + "1,7\n3,8\n" * 30_000 + "2,A1\n")
    assert og.sd(path).rows() == [("x", pytest.approx(1))]
    assert og.describe(path, columns="code")["n"].to_list() == [60_001, 30_000, 30_000, 1]


@pytest.mark.parametrize("method", ["spearman", "kendall"])
def test_covariances_of_ranks(method):
    close(og.cov(AIR, method=method)[:, 1:], R["rank_covariances"][method])


def test_a_column_by_a_column_of_groups():
    expected = og.describe(AIR, by="Month", columns="Ozone")
    assert_frame_equal(og.describe(AIR["Ozone"], by=AIR["Month"]), expected)
    assert og.describe([1, 2, 6], ["b", "a", "b"])["group", "mean"].rows() == [("a", 2), ("b", 3.5)]


@pytest.mark.parametrize("function", [og.describe, og.sd, og.cor])
def test_columns_of_lists_are_left_out_with_a_warning(function):
    data = pl.DataFrame({"tags": [[1], [2], []], "x": [1, 2, 4]})
    with pytest.warns(og.OgiveWarning, match="Left out 'tags'"):
        assert function(data)["column"].to_list() == ["x"]


def test_too_little_variation():
    assert math.isnan(og.sd([1])) and np.isnan(og.quantile([None], type=1)).all()
    for method in ("pearson", "spearman", "kendall"):
        with pytest.warns(og.OgiveWarning, match="no variation in 'x'"):
            assert math.isnan(og.cor([0.1] * 3, [1, 2, 4], method))
    with pytest.warns(og.OgiveWarning, match="no spread"):
        assert np.isnan(og.scale([0.1] * 3)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: og.sd(["a", "b"]), "holds text"),
        (lambda: og.quantile([1, 2], 25), "give 0.25"),
        (lambda: og.quantile([1, 2], type=10), "type=10"),
        (lambda: og.cor([1, 2]), "Give a second one"),
        (lambda: og.cor([1, 2], [1, 2, 3]), "equal lengths"),
        (lambda: og.cor_test([1, 2], [1, 2]), "needs 3 rows"),
        (lambda: og.fivenum(AIR), "one column"),
        (lambda: og.histogram([1, 9], [0, 5]), "cover them all"),
        (lambda: og.histogram([1, 9], width=1e-12), "larger one"),
        (lambda: og.histogram([None]), "0 finite values"),
        (lambda: og.density([1, 2], bw=0), "above 0"),
        (lambda: og.density([1, 1, 1, 1, 2], "SJ"), "Too many values are equal"),
        (lambda: og.describe(AIR, by="month"), "Did you mean 'Month'"),
        (lambda: og.describe([1, 2], by=[2**60, 2**60 + 1]), "cannot be told apart"),
        (lambda: og.sd(AIR.to_pandas().groupby("Month")["Wind"]), "is grouped"),
        (lambda: og.cor(AIR, "spearman"), 'Write method="spearman"'),
        (lambda: og.quantile(np.zeros((3, 0))), "no columns"),
        (lambda: og.histogram([-1e308, 1e308]), "Rescale"),
        (lambda: og.density([5e-324, 1e-323]), "Rescale"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(og.OgiveError, match=message):
        call()


def test_a_series_against_a_table_keeps_its_name():
    assert og.cor(AIR["Wind"], AIR)["column"].to_list() == ["Wind"]


def test_dates_show_their_range():
    days = pl.Series("day", ["2024-03-01", None, "2024-01-05"]).str.to_date()
    data = pl.DataFrame({"day": days, "time": days.cast(pl.Datetime), "x": [1, 2, 3]})
    expected = ["2024-01-05 to 2024-03-01", "2024-01-05 00:00:00 to 2024-03-01 00:00:00", None]
    assert og.describe(data)["date_range"].to_list() == expected
    assert og.describe(data.lazy())["date_range"].to_list() == expected
    assert og.describe(days)["date_range"].to_list() == expected[:1]
    assert og.describe(data.to_pandas()["time"])["date_range"].to_list() == expected[1:2]
    for key in ("day", "time"):
        found = og.describe(data, by=key, columns=data.to_pandas().columns[2:])
        assert found[key].to_list() == data[key].sort(nulls_last=True).to_list()
