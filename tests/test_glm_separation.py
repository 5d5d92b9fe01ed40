"""Separation, judged by a linear programme that shares nothing with the solver."""

import numpy as np
import polars as pl
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.optimize import linprog

import ogive as og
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
    assert 60 < sum(check_case(seed) for seed in range(200)) < 170
