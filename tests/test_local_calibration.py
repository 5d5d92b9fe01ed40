"""Where their assumptions hold, 90% intervals cover 87 to 93% in each third of the range."""

import numpy as np
import pytest

import ogive as og


def wave(x):
    return 2 + np.sin(5 * x)


def level(rng, x):
    return rng.normal(wave(x), 0.4)


def bump(rng, x):
    return rng.normal(wave(x), 0.2 + np.sin(np.pi * x) ** 2)


def fan(rng, x):
    return rng.normal(x, np.exp(2 * x))


def gamma(rng, x):
    return rng.gamma(2 + 6 * x, wave(x) / (2 + 6 * x))


def lognormal(rng, x):
    return rng.lognormal(x, 0.2 + 0.3 * x)


def beta(rng, x):
    return rng.beta(1 + 4 * x, 6 - 3 * x)


def counts(rng, x):
    return rng.negative_binomial(3 + 5 * x, (3 + 5 * x) / (3 + 5 * x + np.exp(4 + x)))


def smooth(data):
    return og.loess("y ~ x", data, span=0.5)


@pytest.mark.parametrize(
    "draw, model",
    [
        (level, smooth),
        (level, lambda d: og.loess("y ~ x", d, span="auto", family="symmetric")),
        (level, lambda d: og.variance_model(smooth(d), method="constant")),
        (bump, lambda d: og.variance_model(smooth(d))),
        (fan, lambda d: og.variance_model(og.lm("y ~ x", d), method="linear")),
        (gamma, lambda d: og.variance_model(smooth(d), family="gamma", method="loess")),
        (lognormal, lambda d: og.variance_model(smooth(d), family="lognormal")),
        (beta, lambda d: og.variance_model(smooth(d), family="beta")),
        (
            counts,
            lambda d: og.variance_model(og.glm("y ~ x", d, "poisson"), family="negative_binomial"),
        ),
        (gamma, lambda d: og.local_quantile("y ~ x", d, [0.05, 0.5, 0.95], radius=0.04)),
    ],
)
def test_coverage_in_each_third(draw, model):
    rng = np.random.default_rng(0)
    x, new = np.linspace(0, 1, 5000), np.linspace(0, 1, 15_000)
    lower, upper = model({"x": x, "y": draw(rng, x)}).distribution({"x": new}).interval(0.9)
    y = draw(rng, new)
    coverage = ((lower <= y) & (y <= upper)).reshape(3, -1).mean(axis=1)
    assert ((coverage >= 0.87) & (coverage <= 0.93)).all(), coverage
