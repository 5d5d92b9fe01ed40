"""rq ends at the exact optimum, and at the same one by every route."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog

import ogive as og
from ogive.data import streams
from ogive.solvers.quantile import solve

pytestmark = pytest.mark.filterwarnings("ignore::ogive.errors.OgiveWarning")

RESPONSES = {
    "smooth": lambda x, rng: x + np.exp(x / 2) * rng.normal(size=len(x)),
    "rounded": lambda x, rng: np.round(x + rng.normal(size=len(x))),
    "binary": lambda x, rng: (x > rng.normal(size=len(x))) * 1.0,
    "censored": lambda x, rng: np.maximum(x + rng.normal(size=len(x)) - 1, 0),
    "cauchy": lambda x, rng: x + rng.standard_cauchy(len(x)),
    "mostly exact": lambda x, rng: x + rng.normal(size=len(x)) * (rng.random(len(x)) < 0.1),
    "zero": lambda x, rng: np.zeros(len(x)),
}
FORMULAS = ["y ~ 1", "y ~ x + far", "y ~ k * g", "y ~ x + rare - 1", "y ~ bs(x, 5) + many"]


def simulate(rows, response="smooth", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    columns = {"x": x, "y": RESPONSES[response](x, rng), "far": rng.standard_t(2, rows)}
    columns |= {"k": rng.integers(4, size=rows), "w": rng.integers(4, size=rows) ** 3 / 4}
    codes = {
        "g": np.arange(rows) % 3,
        "rare": rng.geometric(0.5, rows),
        "many": rng.integers(35, size=rows),
    }
    return pl.DataFrame(columns | codes).with_columns(pl.col(*codes).cast(pl.String) + "th")


def assert_optimal(fit, w=None):
    """The loss equals the maximum of the dual linear programme, as HiGHS finds it."""
    x, y = sparse.csr_array(fit.model_matrix().T), fit.observed()
    w = np.ones(len(y)) if w is None else np.asarray(w)
    for tau, r in zip(fit.taus, fit.residuals().T, strict=True):
        dual = linprog(-y, A_eq=x, b_eq=np.zeros(x.shape[0]), bounds=np.outer(w, [tau - 1, tau]))
        assert w @ (r * (tau - (r < 0))) == pytest.approx(-dual.fun, rel=1e-9, abs=1e-11)


def assert_balanced(fit):
    """For data without ties: the rows on the plane can balance the others, so nothing is better."""
    x = fit.model_matrix()
    for tau, r in zip(fit.taus, fit.residuals().T, strict=True):
        order = np.argsort(np.abs(r))
        on, off = order[: fit.rank], order[fit.rank :]
        forces = np.linalg.solve(x[on].T, x[off].T @ ((r[off] < 0) - tau))
        assert np.abs(r[on]).max() < 1e-10
        assert ((tau - 1 - 1e-7 <= forces) & (forces <= tau + 1e-7)).all()


def assert_same(fit, other):
    assert_allclose(fit.coef, other.coef, 1e-9, 1e-11)
    assert fit.unique == other.unique


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("response", RESPONSES)
def test_the_loss_is_that_of_a_linear_programme(response, weights):
    for rows in (12, 400):
        data = simulate(rows, response)
        for formula in FORMULAS:
            fit = og.rq(formula, data, [0.02, 0.5, 2 / 3], weights=weights)
            assert_optimal(fit, weights and data[weights])


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("response", RESPONSES)
def test_samples_and_bands_lead_to_the_same_optimum(response, weights, monkeypatch):
    data, taus = simulate(7000, response), [0.003, 0.5, 0.8]
    direct = [og.rq(formula, data, taus, weights=weights) for formula in FORMULAS[:4]]
    monkeypatch.setattr(solve, "FEW_ROWS", 100)
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 2048)
    for fit in direct:
        assert_same(fit.update(data=data.sort("y")), fit)
    monkeypatch.setattr(solve, "BAND_VALUES", 1000)  # as if one band were too large to hold
    assert_same(direct[1].update(), direct[1])
    monkeypatch.setattr(solve, "BAND_ERRORS", 0.01)  # as if the pilot were unlucky
    assert_same(direct[2].update(), direct[2])


def test_many_taus_are_each_as_if_alone():
    fit = og.rq("y ~ x + far + g", simulate(20_000), np.arange(1, 50) / 50)
    assert_balanced(fit)
    assert_allclose(fit.update(tau=0.14).coef, np.asarray(fit.coef)[:, 6], 1e-12)


@pytest.mark.parametrize(
    ("rows", "formula"), [(300_000, "y ~ x + far + rare"), (30_000, FORMULAS[4])]
)
def test_large_fits_meet_the_conditions_for_an_optimum(rows, formula):
    assert_balanced(og.rq(formula, simulate(rows).sort("x"), [0.31, 0.997]))


def test_whole_weights_repeat_rows():
    data = simulate(300, "rounded")
    repeated = data[np.repeat(np.arange(300), data["k"])]
    assert_same(og.rq("y ~ x + g", data, 0.4, weights="k"), og.rq("y ~ x + g", repeated, 0.4))


@pytest.mark.parametrize("se", ["nid", "iid", "ker", "boot"])
def test_order_blocks_and_threads_do_not_matter(se, monkeypatch):
    data = simulate(12_000)

    def table(rows):
        return og.rq("y ~ x + g", rows, [0.2, 0.7], se=se, draws=4).tidy()["estimate", "std_error"]

    whole = table(data)
    if se != "boot":  # whose random weights go by position
        assert_allclose(table(data.sort("g", "y")), whole, 1e-9)
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 2048)
    pieces = table(data)
    assert_allclose(pieces, whole, 1e-9)
    og.set_threads(1)
    assert_array_equal(table(data), pieces)


@pytest.fixture
def passes(monkeypatch):
    """Makes every file stream, and lists the passes over it."""
    monkeypatch.setattr("ogive.data.files.scans.SMALL_BYTES", 0)
    made, batches = [], streams.StreamSource.batches
    monkeypatch.setattr(streams.StreamSource, "batches", lambda *a: made.append(1) or batches(*a))
    return made


@pytest.mark.parametrize(("kind", "response"), [("csv", "smooth"), ("parquet", "rounded")])
def test_a_streamed_file_equals_memory_in_few_passes(kind, response, passes, tmp_path):
    data, path = simulate(100_000, response), tmp_path / f"rows.{kind}"
    getattr(data, f"write_{kind}")(path)
    streamed, held = (og.rq("y ~ x + k", d, [0.1, 0.5, 0.9], weights="w") for d in (path, data))
    assert 0 < len(passes) <= 9  # counting the looks at the first rows
    assert_same(streamed, held)
    assert_allclose(streamed.vcov(), held.vcov(), 1e-9)
    assert_allclose(streamed.glance(), held.glance(), 1e-9)


def test_a_streamed_file_is_never_held(passes, tmp_path):
    data = simulate(100_000)["y", "x", "far"]
    pl.concat([data.with_columns(pl.col("y") + i / 7) for i in range(30)]).write_parquet(
        tmp_path / "rows.parquet"
    )
    og.rq("y ~ x + far", data)  # imports and compiles
    og.set_threads(2)
    tracemalloc.start()
    og.rq("y ~ x + far", tmp_path / "rows.parquet")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert passes and peak < 30 * data.estimated_size() / 2


@pytest.mark.parametrize("response", ["rounded", "binary"])
def test_tied_rows_far_from_the_band_still_decide_uniqueness(response, monkeypatch):
    data, taus = simulate(4000, response), np.arange(1, 10) / 10
    led = og.rq("y ~ many + rare", data, taus)
    monkeypatch.setattr("ogive.solvers.quantile.memory.FEW_COLUMNS", 100)
    assert_same(led, led.update())


def test_a_factor_of_hundreds_of_levels(tmp_path):
    data = simulate(3000).with_columns(level=(pl.int_range(3000) % 299).cast(pl.String) + "th")
    fit = og.rq("y ~ x + level + g", data, [0.5])
    assert_optimal(fit)
    fit.save(tmp_path / "fit.json")
    assert (tmp_path / "fit.json").stat().st_size < 8 * 299**2 * 2
    assert og.load(tmp_path / "fit.json").tidy().equals(fit.tidy())


@pytest.mark.parametrize(("weights", "se"), [(None, "nid"), ("w", "ker"), ("w", "iid")])
@pytest.mark.parametrize("response", RESPONSES)
def test_levels_that_are_set_apart_give_the_same_fit(response, weights, se, monkeypatch):
    data, formulas = simulate(600, response), ["y ~ far + many + g", "y ~ many - 1", "y ~ x:many"]
    plain = [og.rq(formula, data, [0.04, 0.5], weights=weights, se=se) for formula in formulas]
    bands = [fit.predict(data[:40], interval="confidence") for fit in plain]
    monkeypatch.setattr("ogive.numerics.matrix.LARGE_FACTOR", 8)
    for fit, band in zip(plain, bands, strict=True):
        apart = fit.update()
        assert apart.space.has_levels
        assert_same(apart, fit)
        assert_allclose(apart.predict(data[:40], interval="confidence"), band, 1e-7, 1e-10)
        assert_allclose(apart.tidy()["std_error"], fit.tidy()["std_error"], 1e-7)


@pytest.mark.parametrize("large_factor", [8, 256])
def test_a_tau_next_to_zero_with_many_columns(large_factor, monkeypatch):
    monkeypatch.setattr("ogive.numerics.matrix.LARGE_FACTOR", large_factor)
    data = simulate(20_000, seed=156)
    lowest = data.select(pl.col("y").min().over("many"))["y"]
    assert_allclose(og.rq("y ~ many", data, 1e-12).fitted, lowest, 1e-12)
