"""Separation, judged by a linear programme that shares nothing with the solver."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from support import r_data

import ogive as og
from ogive.data.files import scan
from ogive.data.streams import StreamSource
from ogive.errors import gathered_warnings

FORMULAS = [
    *("y ~ x", "y ~ x + z + k", "y ~ g + x", "y ~ g * h", "y ~ g * x", "y ~ g + h + k"),
    *("y ~ 0 + g + z", "y ~ h * k + z", "y ~ poly(x, 3) + h", "y ~ g * h + x + I(2 * x)"),
    *("y ~ ordered(g) + k", "y ~ I(1e7 + x) + I(z / 1e9) + g", "y ~ 0 + x + k"),
]
KINDS = [
    *["binomial"] * 4,
    *("binomial(probit)", "binomial(cloglog)", "binomial(cauchit)", "quasibinomial"),
    *("poisson", "poisson", "negative_binomial"),
]


def separated_rows(x, pull):
    """The largest set of rows that one direction moves the way they pull, while others stay."""
    left, sizes, _ = np.linalg.svd(x / np.maximum(np.abs(x).max(0), 1e-300), full_matrices=False)
    x = left[:, sizes > 1e-11 * sizes[0]] * np.sqrt(len(x))
    pulled, width = np.flatnonzero(pull), x.shape[1]
    fixed = x[pull == 0]
    found = linprog(
        np.r_[np.zeros(width), -np.ones(len(pulled))],
        sparse.hstack([-pull[pulled, None] * x[pulled], sparse.eye(len(pulled))]),
        np.zeros(len(pulled)),
        np.c_[fixed, np.zeros((len(fixed), len(pulled)))],
        np.zeros(len(fixed)),
        [(-1e5, 1e5)] * width + [(0, 1)] * len(pulled),
    )
    is_separated = np.zeros(len(x), bool)
    is_separated[pulled] = found.x[width:] > 0.5
    return is_separated


def random_case(seed):
    rng = np.random.default_rng(seed)
    size, family = rng.choice([12, 20, 40, 80, 200]), KINDS[rng.integers(len(KINDS))]
    g = np.r_[0, 1, rng.choice(7, size - 2, p=[0.4, 0.25, 0.15, 0.1, 0.05, 0.03, 0.02])]
    h = np.r_[0, 1, rng.integers(3, size=size - 2)]
    x, z, k = rng.normal(size=size), rng.lognormal(size=size), rng.integers(-2, 3, size)
    eta = rng.choice([0.3, 1, 3, 10]) * (x + rng.normal() * k + rng.normal(size=7)[g])
    y = rng.logistic(size=size) < eta
    if "binomial" not in family or family == "negative_binomial":
        y = rng.poisson(np.exp(eta.clip(-9, 3) - 1) * rng.gamma(2, 0.5, size))
    data = {"y": y * 1.0, "x": x, "z": z, "k": k, "g": np.array(list("abcdefg"))[g]}
    data |= {"h": np.array(list("pqr"))[h], "w": rng.choice([0, 1, 1, 1, 2, 50], size) * 1.0}
    options = {"family": family, "weights": "w" if rng.random() < 0.25 else None}
    return FORMULAS[rng.integers(len(FORMULAS))], pl.DataFrame(data), options


def quiet(formula, data, **options):
    with gathered_warnings() as messages:
        return og.glm(formula, data, **options), " ".join(messages)


def check_case(seed):
    formula, data, options = random_case(seed)
    fit, message = quiet(formula, data, **options)
    y, used = data["y"].to_numpy(), data["w"].to_numpy() > 0
    used |= options["weights"] is None
    x = fit.model_matrix()
    if "1e7" in formula:
        x[:, 1] -= 1e7
    pull = 2 * y - 1 if fit.family.mean_range[1] == 1 else -1.0 * (y == 0)
    expected = separated_rows(x[used], pull[used])
    assert_array_equal(np.isinf(fit.predict(type="link"))[used], expected)
    assert np.isinf(fit.coef).any() == expected.any() == ("eparation" in message)
    assert_array_equal(fit.fitted[used][expected], y[used][expected])
    # At the limit, the rows that remain solve their own score equations.
    rest = np.flatnonzero(used)[~expected]
    mean = fit.family.link.mean(fit.predict(type="link")[rest])
    weights = data["w"].to_numpy()[rest] if options["weights"] else 1
    scores = weights * (y[rest] - mean.mu) * mean.slope / fit.family.variance(mean)
    assert (np.abs(scores @ x[rest]) <= 1e-6 * np.abs(x).max(0)).all()
    return expected.any()


def test_random_designs_agree_with_a_linear_programme():
    assert 50 < sum(check_case(seed) for seed in range(150)) < 130


def test_random_designs_in_blocks_and_with_compact_levels(monkeypatch):
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 64)
    monkeypatch.setattr("ogive.numerics.matrix.LARGE_FACTOR", 5)
    assert sum(check_case(seed) for seed in range(200, 250)) > 15


@pytest.mark.parametrize("seed", [689, 920, 1407, 1472, 4519])
def test_designs_that_are_all_but_separated(seed):
    check_case(seed)


def test_a_direction_lost_in_rounding_is_named():
    formula, data, options = random_case(689)
    fit, message = quiet(formula, data, **options)
    assert "all but separated" in message and "all but separated" in fit.summary()


@pytest.mark.parametrize("gap", [1, 1e-3, 1e-6])
def test_the_least_overlap_decides(gap):
    x = np.r_[np.linspace(-5, -1, 20), -gap / 2, gap / 2, np.linspace(1, 5, 20)]
    apart = {"x": x, "y": x > 0}
    fit, message = quiet("y ~ x", apart, family="binomial")
    assert fit.coef["x"] == np.inf and message.startswith("Complete separation")
    assert fit.deviance == 0 and fit.predict({"x": [-9, 9]}).tolist() == [0, 1]
    crossed = {"x": x, "y": (x > 0) ^ (np.abs(x) < 0.9)}
    assert 0 < og.glm("y ~ x", crossed, "binomial").coef["x"] < 100


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "quasipoisson"])
@pytest.mark.parametrize("vcov", ["iid", "HC0"])
def test_a_level_of_zeros_leaves_the_fit_to_the_other_levels(family, vcov):
    rng = np.random.default_rng(1)
    g, x = rng.choice(list("abc"), 300), rng.normal(size=300)
    y = rng.negative_binomial(2, 0.6, 300) * (g != "c")
    data = pl.DataFrame({"g": g, "x": x, "y": y > 0 if family == "binomial" else y})
    with pytest.warns(og.OgiveWarning, match="infinite for 'gc'"):
        fit = og.glm("y ~ x + g", data, family, vcov=vcov)
    rest, table = og.glm("y ~ x + g", data.filter(g != "c"), family, vcov=vcov), fit.tidy()
    assert table["estimate"][3] == -np.inf and np.isnan(table.row(3)[2:]).all()
    assert_allclose(table["estimate"][:3], rest.tidy()["estimate"], 1e-8)
    scale = (fit.dispersion / rest.dispersion) ** 0.5 if vcov == "iid" else 1
    assert_allclose(table["std_error"][:3], rest.tidy()["std_error"] * scale, 1e-7)
    assert_allclose(fit.deviance, rest.deviance)
    new = {"x": [0.5, 0.5], "g": ["a", "c"]}
    assert_allclose(fit.predict(new), [rest.predict({"x": [0.5], "g": ["a"]})[0], 0])
    assert fit.distribution(new).quantile(0.99)[1] == 0
    assert "-Inf" in fit.summary() and (fit.augment().filter(g == "c")[".resid"] == 0).all()


def test_bounds_and_tests_under_separation():
    data = {"g": list("aaaabbbb"), "y": [1, 3, 2, 2, 0, 0, 0, 0]}
    fit, _ = quiet("y ~ g", data, family="poisson")
    # With b the log of the ratio, the profile deviance rises by 16 log(1 + exp(b)).
    upper = np.log(np.expm1(3.841458820694124 / 16))
    assert_allclose(fit.tidy(conf_int=True).row(1)[-2:], [-np.inf, upper], 1e-7)
    assert_allclose(og.drop1(fit)["statistic"][1], 16 * np.log(2))
    assert fit.tidy(exponentiate=True)["estimate"][1] == 0


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_response_of_nothing_but_zeros(family):
    fit, message = quiet("y ~ x", {"x": [1, 2, 3, 4], "y": [0] * 4}, family=family)
    assert "Complete separation" in message and not fit.fitted.any()
    assert fit.glance()["deviance"][0] == 0


@pytest.mark.parametrize("kind", ["rare level", "one row", "tie", "threshold", "overlap"])
@pytest.mark.parametrize("streamed", [False, True])
def test_many_rows(kind, streamed):
    rng, size = np.random.default_rng(2), 90_000
    x, g = rng.normal(size=size), rng.integers(8, size=size)
    y, z, rare = rng.logistic(size=size) < x, np.zeros(size), np.arange(7, size, 9001)
    expected = np.zeros(size, bool)
    if kind == "rare level":
        g[rare], y[rare], expected[rare] = 8, False, True
    elif kind == "one row":
        z[rare[3]], expected[rare[3]] = 1, True
    elif kind == "tie":
        x = x.round()
        y, expected = np.where(x == 0, y, x > 0), x != 0
    elif kind == "threshold":
        y, expected[:] = x > 0.3, True
    else:  # a sample would call this level separated
        g[:3000], y[:3000], y[1234] = 8, False, True
    data = pl.DataFrame({"x": x, "z": z, "g": g, "y": y})
    fit, _ = quiet(
        "y ~ x + z + factor(g)",
        StreamSource(scan(data.lazy()), None) if streamed else data,
        family="binomial",
    )
    assert_array_equal(np.isinf(fit.predict(type="link")), expected)


def test_ordinary_fits_never_look_for_it(monkeypatch):
    for name in ("find_separation", "separated_levels"):
        monkeypatch.delattr(f"ogive.solvers.scoring.climb.{name}")
    og.glm("low ~ age + lwt + factor(race) + smoke", r_data("birthwt"), "binomial")
    og.glm("Days ~ Eth * Sex + Age", r_data("quine"), "poisson")
