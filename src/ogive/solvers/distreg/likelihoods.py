"""The log-likelihoods of distributional regression, differentiated by their linear predictors.

Parameters and links are those of gamlss (Rigby and Stasinopoulos, 2005). A predictor has one value
a row, or a single value if it is the same for all, which spares most special functions.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ogive.data.columns import Floats
from ogive.distributions.base import overwrite
from ogive.distributions.discrete import negative_binomial_logpdf
from ogive.distributions.special import (
    LOG_ROOT_TWO_PI,
    log_rising_excess,
    stirling_error,
    stirling_slopes,
)


class Derivatives(NamedTuple):
    """By row: the log-likelihood, its gradient, and the lower triangle of minus its Hessian."""

    value: Floats
    score: list[Floats]
    information: list[list[Floats]]


def normal(y: Floats, mu: Floats, log_sigma: Floats) -> Derivatives:
    precision = np.exp(-2 * log_sigma)
    residual = y - mu
    by_mu = residual * precision
    square = residual * by_mu
    value = -0.5 * square - (log_sigma + LOG_ROOT_TWO_PI)
    return Derivatives(value, [by_mu, square - 1], [[precision], [2 * by_mu, 2 * square]])


def log_normal(y: Floats, mu: Floats, log_sigma: Floats) -> Derivatives:
    log_y = np.log(y)
    of_log = normal(log_y, mu, log_sigma)
    return of_log._replace(value=of_log.value - log_y)


def student_t(y: Floats, mu: Floats, log_sigma: Floats, log_nu: Floats) -> Derivatives:
    nu, inverse = np.exp(np.minimum(log_nu, 50)), np.exp(-log_sigma)
    z = (y - mu) * inverse
    square, scaled = z * z, z * inverse
    tail, log_term = square / (nu + square), np.log1p(square / nu)
    weight, core = (nu + 1) / (nu + square), nu / (nu + square)
    constant, slope, bend = _t_constant(nu)
    by_mu, pull = weight * scaled, weight * square
    kernel_slope = nu / 2 * (tail - log_term)
    weight_slope = core * (1 - square) / (nu + square)
    nu_nu = tail / 2 * (core - nu * tail) - kernel_slope - bend
    return Derivatives(
        constant - log_sigma - (nu + 1) / 2 * log_term,
        [by_mu, pull - 1, slope + kernel_slope + tail / 2],
        [
            [weight * (core - tail) * inverse**2],
            [2 * by_mu * core, 2 * pull * core],
            [weight_slope * scaled, weight_slope * square, nu_nu],
        ],
    )


def _t_constant(nu: Floats) -> tuple[Floats, Floats, Floats]:
    """The log density of Student's t at 0, and its two derivatives by log nu."""
    half = nu / 2
    (upper1, upper2), (lower1, lower2) = stirling_slopes(half + 0.5), stirling_slopes(half)
    slope = half * (np.log1p(1 / nu) - 1 / (nu + 1) + upper1 - lower1)
    bend = slope + half * (half * (upper2 - lower2) - 1 / (nu + 1) ** 2)
    return log_rising_excess(half, 0.5) - LOG_ROOT_TWO_PI, slope, bend


def gamma(y: Floats, log_mu: Floats, log_sigma: Floats) -> Derivatives:
    shape, log_y = np.exp(-2 * log_sigma), np.log(y)
    log_ratio = log_y - log_mu
    excess = np.expm1(log_ratio)
    first, second = stirling_slopes(shape)
    kernel, by_mu = shape * (log_ratio - excess), shape * excess
    rest = shape * first - kernel
    return Derivatives(
        kernel - log_y - (log_sigma + LOG_ROOT_TWO_PI + stirling_error(shape)),
        [by_mu, 2 * rest - 1],
        [[shape + by_mu], [2 * by_mu, 4 * (rest + shape**2 * second)]],
    )


def beta_precision(odds_against_sigma: Floats) -> Floats:
    """The sum of the two shapes, 1 / sigma^2 - 1."""
    return odds_against_sigma * (2 + odds_against_sigma)


def beta(y: Floats, logit_mu: Floats, logit_sigma: Floats) -> Derivatives:
    mu, rest, odds = 1 / (1 + np.exp(-logit_mu)), 1 / (1 + np.exp(logit_mu)), np.exp(-logit_sigma)
    total, sigma = beta_precision(odds), 1 / (1 + odds)
    a, b, spread = mu * total, rest * total, mu * rest * total
    (a0, a1, a2), (b0, b1, b2), (total0, total1, total2) = map(_gamma_remainders, (a, b, total))
    ratio_a, ratio_b = y / mu, (1 - y) / rest
    log_a, log_b = np.log(ratio_a), np.log(ratio_b)
    # The two linear terms add up to 0. Taken out first, they cannot leave their rounding behind.
    kernel = a * (log_a - (ratio_a - 1)) + b * (log_b - (ratio_b - 1))
    value = kernel + np.log(np.sqrt(spread) / (y * (1 - y))) - a0 - b0 + total0
    by_mu = spread * (log_a - log_b) - rest * a1 + mu * b1
    # Derivatives are first taken by log(total), and then led on to the logit of sigma.
    by_total = kernel - a1 - b1 + total1
    chain, bend = -2 / (1 + sigma), 2 * sigma * (1 - sigma) / (1 + sigma) ** 2
    mu_mu = spread + rest**2 * a2 + mu**2 * b2 - (rest - mu) * by_mu
    sigma_sigma = chain**2 * (a2 + b2 - total2 - by_total) - bend * by_total
    return Derivatives(
        value - LOG_ROOT_TWO_PI,
        [by_mu, chain * by_total],
        [[mu_mu], [chain * (rest * a2 - mu * b2 - by_mu), sigma_sigma]],
    )


def _gamma_remainders(x: Floats) -> tuple[Floats, Floats, Floats]:
    """Stirling's error, x (digamma(x) - log x), and x^2 trigamma(x) - x."""
    first, second = stirling_slopes(x)
    return stirling_error(x), x * first - 0.5, x * x * second + 0.5


def negative_binomial(y: Floats, log_mu: Floats, log_sigma: Floats) -> Derivatives:
    mu, theta = np.exp(log_mu), np.exp(np.clip(-log_sigma, -100, 100))
    total, seen = theta + mu, theta + y
    shift = (y - mu) / total
    (seen1, seen2), (theta1, theta2) = stirling_slopes(seen), stirling_slopes(theta)
    by_mu, share = theta * shift, y / seen
    log_growth = overwrite(np.log1p(shift), shift < -0.999, lambda: np.log(seen / total))
    by_theta = theta * (log_growth - shift + seen1 - theta1) + share / 2
    bend = theta**2 * (seen2 - theta2) + by_mu**2 / seen - share * (1 - share / 2)
    return Derivatives(
        negative_binomial_logpdf(y, mu, theta),
        [by_mu, -by_theta],
        [[mu * theta * seen / total**2], [by_mu * mu / total, -by_theta - bend]],
    )


def box_cox_normal(y: Floats, mu: Floats, log_sigma: Floats, nu: Floats) -> Derivatives:
    log_ratio, inverse = np.log(y / mu), np.exp(-log_sigma)
    power, (quotient, first, second) = _exponential_quotients(nu * log_ratio)
    scaled = log_ratio * inverse
    z, z_log = scaled * quotient, power * inverse
    z_nu, z_nu_nu = scaled * log_ratio * first, scaled * log_ratio**2 * second
    log_kept, slope, bend = _truncation(inverse, nu)
    over_nu = 1 / np.where(np.abs(nu) < 1e-100, 1, nu)
    square, pull = z * z, z * z_log
    nu_nu = z_nu**2 + z * z_nu_nu + (bend + slope) * over_nu**2
    return Derivatives(
        nu * log_ratio - np.log(y) - square / 2 - (log_sigma + LOG_ROOT_TWO_PI + log_kept),
        [(pull - nu) / mu, square + (slope - 1), log_ratio - z * z_nu + slope * over_nu],
        [
            [(z_log**2 + pull * (nu + 1) - nu) / mu**2],
            [2 * pull / mu, 2 * square + bend],
            [(1 - z_nu * z_log - pull * log_ratio) / mu, bend * over_nu - 2 * z * z_nu, nu_nu],
        ],
    )


def _exponential_quotients(t: Floats) -> tuple[Floats, tuple[Floats, Floats, Floats]]:
    """exp(t), and (exp(t) - 1) / t with its two derivatives, also at t = 0."""
    power = np.exp(t)
    series = 1 / 3 + t * (1 / 4 + t * (1 / 10 + t * (1 / 36 + t * (1 / 168 + t / 960))))
    second = np.where(np.abs(t) < 0.05, series, (power * (t * (t - 2) + 2) - 2) / (t * t * t))
    first = (power - t * second) / 2
    return power, (power - t * first, first, second)


def _truncation(inverse_sigma: Floats, nu: Floats) -> tuple[Floats, Floats, Floats]:
    """log Phi(k) for k = 1 / (sigma |nu|), and its two derivatives by log k."""
    k = np.minimum(inverse_sigma / np.abs(nu), 20)
    kept = special.ndtr(k)
    slope = (k < 20) * k * np.exp(-k * k / 2 - LOG_ROOT_TWO_PI) / kept
    return np.log(kept), slope, slope * (1 - k * k - slope)
