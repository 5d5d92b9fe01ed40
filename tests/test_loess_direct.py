"""The direct surface of many rows gives what a fit at each point among all of the rows would."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ogive as og
from ogive.solvers.local import neighbourhoods, statistics

ROWS = 900
SPACINGS = {
    "even": lambda rng: rng.random(ROWS),
    "skewed": lambda rng: np.exp(2 * rng.normal(size=ROWS)),
    "tied": lambda rng: rng.integers(0, 30, ROWS) * 0.1,
    "timestamps": lambda rng: 1.7e9 + 50 * rng.random(ROWS),
    "clustered": lambda rng: rng.normal(size=ROWS) * np.where(np.arange(ROWS) % 50, 1e-2, 1),
}
UNEVEN = np.random.default_rng(1).exponential(size=ROWS) ** 2 * (np.arange(ROWS) % 9 > 0)


def made(spacing="even", rows=ROWS):
    rng = np.random.default_rng(0)
    a = SPACINGS[spacing](rng) if rows == ROWS else rng.random(rows)
    y = np.sin(6 * a.argsort().argsort() / rows) + rng.normal(size=rows)
    return dict(zip("bcd", rng.random((3, rows)), strict=True)) | {"a": a, "y": y}


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"span": 0.3, "weights": UNEVEN},
        {"span": 0.5, "degree": 1, "family": "symmetric"},
        {"span": 0.4, "degree": 0, "period": 1.3},
    ],
)
def test_condensed_rows_give_the_same_fits_and_errors(spacing, options, monkeypatch):
    def results(condense):
        monkeypatch.setattr(neighbourhoods, "is_worth_condensing", lambda *_: condense)
        fit = og.loess("y ~ a", made(spacing), surface="direct", **options)
        table = fit.predict(interval="confidence")
        return table["fit"], table["se_fit"], fit.traces

    for found, expected in zip(results(True), results(False), strict=True):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-10)


def test_condensed_rows_show_a_span_too_small_for_the_ties(monkeypatch):
    monkeypatch.setattr(neighbourhoods, "is_worth_condensing", lambda *_: True)
    data = made() | {"a": np.arange(ROWS) % 5 / 7}
    with pytest.raises(og.OgiveError, match="too small"):
        og.loess("y ~ a", data, surface="direct", span=0.5)


@pytest.mark.parametrize(
    "formula, rows, options, digits",
    [
        ("y ~ a", ROWS, {"weights": UNEVEN, "span": 0.2}, 11),
        ("y ~ a", ROWS, {"period": 1, "span": 0.3}, 11),
        ("y ~ a", 2500, {}, 7),
        ("y ~ a + b", ROWS, {"weights": np.arange(ROWS) % 9, "span": 0.5}, 7),
        ("y ~ a + b + c + d", ROWS, {"weights": np.arange(ROWS) % 9, "span": 0.5}, 5),
    ],
)
def test_degrees_of_freedom_need_no_whole_smoother(formula, rows, options, digits, monkeypatch):
    fit = og.loess(formula, made(rows=rows), surface="direct", **options)
    exact = fit.df_residual
    monkeypatch.setattr(statistics, "WHOLE_SMOOTHER_ROWS", 100)
    found = og.loess(formula, made(rows=rows), surface="direct", **options).df_residual
    assert_allclose(found, exact, rtol=10.0**-digits)


def test_a_large_fit_predicts_without_a_fit_at_each_row(monkeypatch):
    data, new = made(rows=2500), {"a": [0.5, 1.5], "b": [0.5, 0]}
    fit = og.loess("y ~ a + b", data, surface="direct")
    with monkeypatch.context() as patch:
        patch.setattr(neighbourhoods, "MOST_PAIRS", 10**6)
        lazy = fit.update()
        assert_array_equal(lazy.predict(new), fit.predict(new))
        with pytest.raises(og.OgiveError, match='limit.*surface="interpolate"'):
            lazy.summary()
    assert_allclose(lazy.fitted, fit.predict(data), rtol=1e-12)
    with pytest.raises(og.OgiveError, match=r"span=[\d.]+ works"):
        fit.update(span=0.0025)
