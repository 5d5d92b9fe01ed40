"""Least squares on hard and awkward problems."""

import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import shared

import ogive as og

CARS = og.datasets.load("mtcars")


def powers(degree):
    return f"y ~ poly(x1, {degree}, raw = TRUE)"


@pytest.mark.parametrize(
    ("name", "formula", "digits"),
    [
        ("Norris", "y ~ x1", 13),
        ("Pontius", "y ~ x1 + I(x1^2)", 13),
        ("NoInt1", "y ~ x1 - 1", 13),
        ("NoInt2", "y ~ x1 - 1", 13),
        ("Longley", "y ~ .", 13),
        ("Wampler1", powers(5), 13),
        ("Wampler2", powers(5), 12.5),
        ("Wampler3", powers(5), 13),
        ("Wampler4", powers(5), 13),
        ("Wampler5", powers(5), 13),
        ("Filip", powers(10), 7),
        ("Filip", "y ~ x1 + " + " + ".join(f"I(x1^{k})" for k in range(2, 11)), 7),
    ],
)
@pytest.mark.filterwarnings("ignore:The fit is perfect")
def test_nist_certified_values(name, formula, digits):
    lines = shared(f"nist/{name}.dat").read_text().splitlines()
    certified = np.array([s.split()[1:3] for s in lines[:60] if re.match(r"\s+B\d+ ", s)], float)
    values = np.loadtxt(lines[60:])
    data = pl.DataFrame(values, ["y", *(f"x{j}" for j in range(1, values.shape[1]))], orient="row")
    table = og.lm(formula, data).tidy()
    assert_allclose(table["estimate"], certified[:, 0], rtol=10.0**-digits)
    assert_allclose(
        table["std_error"], certified[:, 1], rtol=1e-6, atol=1e-9 * (not certified[0, 1])
    )


def test_poverty_from_its_file():
    text = str(og.lm("Brth15to17 ~ PovPct", shared("seeds/poverty.txt")).summary())
    assert "PovPct        1.3733     0.1835   7.483 1.19e-09 ***" in text
    assert "Residual standard error: 5.551 on 49 degrees of freedom" in text


def normals(count, rows=200, seed=0):
    return np.random.default_rng(seed).normal(size=(count, rows))


@pytest.mark.parametrize("rows", [12, 200, 150_000])
@pytest.mark.parametrize(
    "twin",
    [
        lambda a, b: 0.1 * a + 0.7 * b - 3,
        lambda a, b: np.round(a / 3 + b, 10),
        lambda a, b: np.full(len(a), 0.1),
        lambda a, b: np.zeros(len(a)),
        lambda a, b: (a + 0.3) - a,
        lambda a, b: (a + b).astype(np.float32),
        lambda a, b: a * 1.8 + 1e9,
    ],
)
def test_a_later_collinear_column_is_aliased(twin, rows):
    a, b, z, y = normals(4, rows)
    data = {"a": a, "b": b, "twin": twin(a, b), "z": z, "y": y}
    fit, without = og.lm("y ~ a + b + twin + z", data), og.lm("y ~ a + b + z", data)
    assert np.isnan(fit.coef["twin"])
    assert_allclose(np.delete(np.asarray(fit.coef), 3), np.asarray(without.coef), rtol=1e-9)
    assert "Aliased (combinations of earlier columns): 'twin'" in fit.summary()


def test_a_column_that_an_aliased_one_hides_is_kept():
    a, b, y = normals(3)
    coef = og.lm("y ~ a + near + b", {"a": a, "near": a + 1e-11 * b, "b": b, "y": y}).coef
    assert np.isnan(list(coef.values())).tolist() == [False, False, True, False]


def test_a_prediction_that_needs_an_aliased_coefficient_warns():
    fit = og.lm("mpg ~ wt + double", CARS.with_columns(double=2 * pl.col("wt")))
    assert np.isfinite(fit.predict({"wt": [3.0], "double": [6.0]})).all()
    with pytest.warns(og.OgiveWarning, match="In 1 of the new rows.*aliased"):
        fit.predict({"wt": [3.0, 3.0], "double": [6.0, 7.0]})


def test_more_columns_than_rows():
    values = normals(41, 15)
    with pytest.warns(og.OgiveWarning, match="no residual degrees of freedom"):
        fit = og.lm("column_0 ~ .", pl.DataFrame(values.T))
    assert np.isnan(list(fit.coef.values())).tolist() == [False] * 15 + [True] * 26
    assert_allclose(fit.fitted, values[0], atol=1e-10)
    assert "ALL 15 residuals are 0" in fit.summary()
    assert fit.tidy(conf_int=True)["conf_low"].is_nan().all()


@pytest.mark.parametrize("rows", [10, 100_000])
@pytest.mark.parametrize("formula", ["y ~ t", "y ~ 0 + g + t"])
def test_timestamps_a_second_apart(rows, formula):
    seconds = np.arange(rows, dtype=float)
    data = {"y": 0.5 * seconds + normals(1, rows)[0], "g": ["a", "b"] * (rows // 2)}
    fit, plain = (og.lm(formula, data | {"t": seconds + start}) for start in (1.7e9, 0))
    assert_allclose(fit.tidy().row(-1)[1:3], plain.tidy().row(-1)[1:3], rtol=1e-7)
    assert_allclose(fit.residuals(), plain.residuals(), atol=1e-6)


@pytest.mark.parametrize("years", [5, 30])
def test_a_raw_cubic_in_the_year(years):
    year = np.repeat(np.arange(2020.0 - years, 2020), 4)
    data = {"year": year, "y": normals(1, len(year))[0]}
    raw, sound = og.lm("y ~ year + I(year^2) + I(year^3)", data), og.lm("y ~ poly(year, 3)", data)
    assert_allclose(raw.tidy()["statistic"][3], sound.tidy()["statistic"][3], rtol=1e-6)
    intervals = [fit.predict(interval="confidence").to_numpy() for fit in (raw, sound)]
    assert_allclose(*intervals, atol=1e-6)


@pytest.mark.parametrize("correlation", [0.999, 0.999999, 1 - 1e-11])
def test_strong_correlation_in_many_blocks(correlation):
    values = normals(8, 140_000)
    x = correlation**0.5 * values[0] + (1 - correlation) ** 0.5 * values[2:] + 5
    y = x.sum(axis=0) + 1e-4 * values[1]
    fit = og.lm("y ~ .", pl.DataFrame(x.T).with_columns(y=y))
    q, r = np.linalg.qr(fit.model_matrix())
    residuals = y - q @ (q.T @ y)
    errors = np.linalg.norm(np.linalg.inv(r), axis=1) * residuals.std(ddof=7)
    assert_allclose(fit.tidy()["std_error"], errors, rtol=1e-8)
    assert_allclose((np.asarray(fit.coef) - np.linalg.solve(r, q.T @ y)) / errors, 0, atol=1e-6)


def test_extreme_units():
    plain = og.lm("mpg ~ wt + hp", CARS).tidy()
    scaled = og.lm("mpg ~ I(wt * 1e-9) + I(hp * 1e9)", CARS).tidy()
    assert_allclose(scaled["estimate"] * np.array([1, 1e-9, 1e9]), plain["estimate"], rtol=1e-12)
    assert_allclose(scaled["p_value"], plain["p_value"], rtol=1e-10)
    with pytest.raises(og.OgiveError, match="too large"):
        og.lm("mpg ~ I(wt * 1e200)", CARS)


@pytest.mark.parametrize("value", [0.0, 0.1, -7e8])
def test_constant_response(value):
    with pytest.warns(og.OgiveWarning, match="constant"):
        fit = og.lm("y ~ x", {"y": [value] * 30, "x": normals(1, 30)[0]})
    assert_allclose(np.asarray(fit.coef), [value, 0], atol=1e-15)
    assert np.isnan(
        [*fit.glance().select("r_squared", "p_value").row(0), *fit.tidy()["p_value"]]
    ).all()
    assert "R-squared:    NaN" in fit.summary()


@pytest.mark.parametrize("rows", [5, 100_000])
def test_perfect_fit(rows):
    x = normals(1, rows)[0]
    with pytest.warns(og.OgiveWarning, match="perfect"):
        fit = og.lm("y ~ x", {"y": 0.3 + 0.7 * x, "x": x})
    assert_allclose(np.asarray(fit.coef), [0.3, 0.7], rtol=1e-14)


def test_no_coefficients():
    fit = og.lm("mpg ~ 0 + offset(wt)", CARS)
    assert "No Coefficients" in fit.summary()
    assert_allclose(fit.predict(CARS[:2], interval="confidence")["upper"], CARS["wt"][:2])


def test_prediction_intervals_follow_the_weights():
    fit = og.lm("mpg ~ wt", CARS, weights="carb")
    own = fit.predict(interval="prediction")
    assert_allclose(fit.predict(CARS, interval="prediction", weights="carb"), own)
    assert_allclose(fit.distribution().interval(0.95), own.select("lower", "upper").to_numpy().T)
    with pytest.warns(og.OgiveWarning, match="weight 1"):
        fit.predict(CARS, interval="prediction")


def test_summary_as_html_keeps_names_as_text():
    page = og.lm("mpg ~ .", CARS.select("mpg", **{"<script>": "wt"})).summary()._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page and "<td>-5.3445</td>" in page


@pytest.mark.parametrize("formula", ["mpg ~ hp + I(wt * 1e-200)", "I(mpg * 1e-200) ~ wt"])
def test_values_whose_squares_vanish_are_refused(formula):
    with pytest.raises(og.OgiveError, match="too small to square"):
        og.lm(formula, og.datasets.load("mtcars"))
