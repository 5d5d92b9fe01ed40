"""A factor of many levels is solved without its square array, and to the same answer."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import ogive as og
from ogive.numerics import matrix
from ogive.numerics.compact import Compact

pytestmark = pytest.mark.filterwarnings("ignore::ogive.OgiveWarning")


def panel(rows=900, levels=60):
    rng = np.random.default_rng(4)
    unit, x = np.append(rng.integers(1, levels, size=rows - 2), [0, 0]), rng.normal(size=rows)
    y = 50 + x + np.sin(unit) + rng.normal(size=rows)
    return pl.DataFrame(
        {
            "y": y,
            "k": rng.poisson(np.exp(1 + x / 3 + np.sin(unit) / 3)),
            "x": x,
            "id": [f"u{each:02}" for each in unit],
            "year": rng.integers(2001, 2008, size=rows),
            "region": [f"r{each // 10}" for each in unit],
            "early": (unit % 2 == 1) & (unit < 30),
            "nearly": np.cos(unit) + 1e-5 * rng.normal(size=rows),
            "w": rng.uniform(0.5, 2, rows) * (unit != 7),
        }
    )


def both_ways(monkeypatch, fit, answers):
    found = []
    for least in (10**6, 20):
        monkeypatch.setattr(matrix, "LARGE_FACTOR", least)
        made = fit()
        assert isinstance(made.estimates.bread, Compact) == (least == 20)
        found.append(answers(made))
    for compact, plain in zip(*found, strict=True):
        compact, plain = np.asarray(compact, float), np.asarray(plain, float)
        assert_allclose(compact, plain, 1e-7, 1e-9 * np.nanmax(np.abs(plain)))


def answers(fit):
    new = panel()[:40]
    tables = [fit.tidy(), fit.glance(), og.anova(fit), og.drop1(fit), fit.influence()]
    tables += [fit.predict(new, interval="confidence"), fit.dfbetas(), og.hypothesis(fit, "x = 1")]
    tables += [og.breusch_pagan(fit)]
    return [fit.vcov(), *(table.select(pl.selectors.numeric()) for table in tables)]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + id", {}),
        ("y ~ id + x - 1", {"vcov": "HC3"}),
        ("y ~ x + id + factor(year)", {"weights": "w", "cluster": "id"}),
        ("y ~ x + I(year^2) + year + id", {"cluster": "region"}),
        ("y ~ x + early + id", {"cluster": ["id", "year"]}),
        ("y ~ x + region + id", {}),
        ("y ~ x + id + region", {"vcov": "HC1"}),
        ("y ~ nearly + id + x", {}),
        ("y ~ x + ordered(year) + x:id - x + x", {}),
    ],
)
def test_lm(formula, options, monkeypatch):
    both_ways(monkeypatch, lambda: og.lm(formula, panel(), **options), answers)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ x + id", "NO", {"weights": "w"}),
        ("y ~ nearly + id + x", "NO", {}),
        ("y ~ id + x - 1", "GA", {}),
        ("y ~ x + id + factor(year)", "TF", {}),
        ("exp(y / 2 - 25) ~ x + id", "BCCG", {"nu": "~ x"}),
        ("I(k^2) ~ x + id", "NBI", {}),
        ("I(k^2 * (id != 'u09')) ~ x + id", "NBI", {}),
    ],
)
def test_distreg(formula, family, options, monkeypatch):
    found = []
    for least in (10**6, 20):
        monkeypatch.setattr(matrix, "LARGE_FACTOR", least)
        fit = og.distreg(formula, panel(3000), family, sigma="~ x", **options)
        found.append(fit.tidy().select("estimate", "std_error").to_numpy())
    assert_allclose(*found, rtol=1e-5, atol=1e-7)


def test_it_stands_in_for_its_array():
    rng = np.random.default_rng(0)
    a, b = (Compact(rng.normal(size=6), *rng.normal(size=(2, 2, 6))) for _ in range(2))
    full, other, wide = np.diag(a.spine) + a.left.T @ a.right, b[:], rng.normal(size=(3, 6))
    for key in (2, (1, 1), (slice(1, 4), slice(2, None)), [4, 0], np.ix_([1, 2], [2, 5])):
        assert_allclose(a[key], full[key])
    assert_allclose(a @ b + 2 * a.T / 4, full @ other + full.T / 2)
    assert_allclose(
        wide @ a @ wide.T + (a @ wide[0]).sum(), wide @ full @ wide.T + sum(full @ wide[0])
    )


def test_a_profile_of_thousands_of_coefficients_is_refused():
    fit = og.glm(
        "k ~ factor(id)", {"k": 1 + np.arange(2002) % 3, "id": np.arange(2002) // 2}, "poisson"
    )
    with pytest.raises(og.OgiveError, match="limited to 1,000.*wald"):
        fit.tidy(conf_int=True)


def test_a_separated_level_leaves_the_other_profiles_as_they_are_without_it():
    data = panel(300, 12).with_columns(pl.col("k") * (pl.col("id") != "u05"), pl.col("x") + 50)
    whole, rest = (
        og.glm("k ~ x + id", data, "poisson", subset=subset).tidy(conf_int=True)
        for subset in (None, "id != 'u05'")
    )
    assert_allclose(whole.filter(pl.col("term") != "idu05")[:, -2:], rest[:, -2:], 1e-6)
