import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special
from support import reference

import ogive as og
from ogive import dist
from ogive.distributions.base import Distribution

R = reference("distributions")
NAMES = list(R["cases"])
MATCHED = ["Normal", "LogNormal", "Gamma", "Beta", "InverseGaussian", "NegativeBinomial"]


def parameters(name):
    return [np.array(values, dtype=float) for values in R["cases"][name]["parameters"].values()]


def build(name):
    return getattr(dist, name)(*parameters(name))


@pytest.mark.parametrize("name", NAMES)
def test_equals_r(name):
    case, d = R["cases"][name], build(name)
    y = np.array(case["y"], dtype=float).T
    assert_allclose(d.quantile(R["p"]), case["quantile"], rtol=0 if d.discrete else 1e-8)
    assert_allclose(np.transpose([d.cdf(v) for v in y]), case["cdf"], rtol=1e-9)
    assert_allclose(np.transpose([d.logpdf(v) for v in y]), case["logpdf"], rtol=1e-9, atol=1e-12)
    assert_allclose(np.transpose([d.crps(v) for v in y]), case["crps"], rtol=1e-6, atol=1e-12)
    finite = np.isfinite(d.var())
    moments = np.array([case["mean"], case["var"]], dtype=float)[:, finite]
    assert_allclose([d[finite].mean(), d[finite].var()], moments, rtol=1e-6, atol=1e-12)


def test_discrete_quantiles_equal_r_exactly():
    c = R["counts"]
    assert_array_equal(dist.Poisson(c["mu"]).quantile_by_row(c["p"]), c["poisson"])
    assert_array_equal(dist.Binomial(c["size"], c["prob"]).quantile_by_row(c["p"]), c["binomial"])
    counts = dist.NegativeBinomial(c["mu"], c["theta"])
    assert_array_equal(counts.quantile_by_row(c["p"]), c["negative_binomial"])


@pytest.mark.parametrize("name", NAMES)
def test_quantile_by_row_inverts_cdf(name):
    d = build(name)
    y = d.quantile(0.4)
    assert_allclose(d.quantile_by_row(d.cdf(y)), y, rtol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_samples_have_the_mean_and_the_cdf(name):
    d, size = build(name), 20_000
    draws = d.sample(size, seed=1)
    assert draws.shape == (len(d), size)
    assert_array_equal(d.sample(3, seed=2), d.sample(3, seed=2))
    middle = d.quantile(0.6)
    assert_allclose((draws <= middle[:, None]).mean(axis=1), d.cdf(middle), atol=0.012)
    finite = np.isfinite(d.var())
    draws, d = draws[finite], d[finite]
    assert (np.abs(draws.mean(axis=1) - d.mean()) < 4 * d.sd() / np.sqrt(size)).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_parameter_blanks_its_row_only(name):
    whole = build(name)
    y = whole.quantile(0.3)
    for position in range(len(parameters(name))):
        values = parameters(name)
        values[position][1] = np.nan
        d = type(whole)(*values)
        for ask in [
            lambda d: d.mean(),
            lambda d: d.sd(),
            lambda d: d.quantile([0, 0.3, 1]),
            lambda d: d.cdf(y),
            lambda d: d.pdf(y),
            lambda d: d.crps(y),
        ]:
            expected = ask(whole)
            expected[1] = np.nan
            assert_allclose(ask(d), expected, rtol=1e-12)
        assert np.isnan(d.sample(2, seed=1)).all(axis=1).tolist() == [i == 1 for i in range(len(d))]


@pytest.mark.parametrize("name", NAMES)
def test_ends_of_the_range(name):
    d = build(name)
    lowest, highest = d.quantile([0, 1]).T
    assert (lowest == (-np.inf if name in ("Normal", "StudentT") else 0)).all()
    assert (highest == (1 if name == "Beta" else getattr(d, "size", np.inf))).all()
    assert (d.cdf(lowest - 1) == 0).all() and (d.cdf(highest) == 1).all()
    assert (d.pdf(lowest - 1) == 0).all() and (d.pdf(highest + 1) == 0).all()
    assert not np.isnan(d.pdf(0)).any()
    for ask in (d.cdf, d.logpdf, d.crps, d.quantile):
        assert np.isnan(ask(np.nan)).all()
    if np.isfinite(lowest).all():
        assert_allclose(d.crps(-2), d.crps(0) + 2, rtol=1e-9)


@pytest.mark.parametrize(
    ("d", "point"),
    [
        (dist.Normal(3, 0), 3),
        (dist.StudentT(3, 0, 1), 3),
        (dist.LogNormal(0, 0), 1),
        (dist.BoxCoxNormal(2, 0, -1), 2),
        (dist.Poisson(0), 0),
        (dist.NegativeBinomial(0, 2), 0),
        (dist.Binomial(7, 0), 0),
        (dist.Binomial(7, 1), 7),
        (dist.Binomial(0, 0.5), 0),
        (dist.Binomial(7, 1, proportion=True), 1),
        (dist.BetaBinomial(7, 1, 0.2), 7),
        (dist.Beta.from_moments(0.25, 0), 0.25),
        (dist.Beta.from_moments(1, 0), 1),
        (dist.Gamma.from_moments(4, 0), 4),
        (dist.quasi_poisson(0, 0.5), 0),
        (dist.quasi_binomial(3, 1, 0.5), 1),
        *[(getattr(dist, name).from_moments(0, 0), 0) for name in MATCHED],
    ],
    ids=repr,
)
def test_point_masses(d, point):
    assert (d.mean(), d.var()) == (point, 0)
    assert (d.quantile([0, 0.2, 1]) == point).all() and (d.sample(3) == point).all()
    assert d.cdf([point - 0.1, point]).tolist() == [0, 1]
    assert d.pdf([point, point + 1]).tolist() == [1 if d.discrete else np.inf, 0]
    assert d.crps([point, point + 2]).tolist() == [0, 2]


def test_shapes_never_depend_on_lengths():
    d = dist.Normal([0, 10], 1)
    assert d.quantile(0.5).tolist() == [0, 10]
    assert d.quantile([0.5, 0.5]).tolist() == [[0, 0], [10, 10]]
    assert d.quantile([0.5]).shape == (2, 1)
    assert d.quantile_by_row([0.5, 1]).tolist() == [0, np.inf]
    assert_allclose(d.interval(0.95), [[-1.959964, 8.040036], [1.959964, 11.959964]], rtol=1e-6)
    assert d[-1].cdf([10, 10, 10]).tolist() == [0.5] * 3
    assert [len(d[rows]) for rows in (0, slice(2), [1, 1, 0], d.mu > 5, [])] == [1, 2, 3, 1, 0]
    assert d[:0].quantile([0.1, 0.2]).shape == (0, 2)
    assert repr(d) == "<Normal, 2 rows: mu=[0, 10], sigma=1>"


def test_is_immutable_and_pickles():
    mu = np.array([1.0, 2.0])
    d = dist.quasi_poisson(mu, 2)
    mu[0] = d.mean()[1] = 9
    assert d.mean().tolist() == [1, 2]
    with pytest.raises(dataclasses.FrozenInstanceError):
        d.mu = mu
    with pytest.raises(ValueError, match="read-only"):
        d.mu[0] = 3
    assert repr(pickle.loads(pickle.dumps(d))) == repr(d)


@pytest.mark.parametrize("name", NAMES)
def test_many_rows_give_what_each_gives_alone(name, monkeypatch):
    d = build(name)
    y = d.quantile(0.7)
    quantiles, scores = d.quantile([0.2, 0.9]), d.crps(y)
    monkeypatch.setattr("ogive.distributions.base.PIECE", 4)
    monkeypatch.setattr("ogive.distributions.discrete.PIECE", 16)
    rows = np.tile(np.arange(len(d)), 3)
    assert_allclose(d[rows].quantile([0.2, 0.9]), quantiles[rows], rtol=1e-12)
    assert_allclose(d[rows].crps(y[rows]), scores[rows], rtol=1e-9)


@pytest.mark.parametrize("name", ["Normal", "Gamma", "Beta", "LogNormal", "InverseGaussian"])
def test_shared_quadrature_agrees_with_closed_forms(name):
    d = build(name)
    y = d.quantile([0.01, 0.5, 0.9]).T
    assert_allclose(Distribution._crps(d, y), [d.crps(row) for row in y], rtol=1e-7)


def test_crps_of_counts_is_linear_between_them():
    for d in (dist.Poisson(3), dist.Binomial(9, 0.4), dist.BetaBinomial(9, 0.4, 0.3)):
        assert d.crps(2.25)[0] == pytest.approx(d.crps([2, 3]) @ [0.75, 0.25])
        assert d.pdf(2.25) == 0


def test_proportions_of_trials():
    counts, shares = dist.Binomial(100, 0.3), dist.Binomial(100, 0.3, proportion=True)
    k = np.arange(101)
    assert_array_equal(shares.cdf(k / 100), counts.cdf(k))
    assert_array_equal(shares.pdf(k / 100), counts.pdf(k))
    assert_allclose(shares.crps(k / 100), counts.crps(k) / 100)
    assert_allclose([shares.mean(), shares.var()], [[0.3], [0.0021]])


def test_moments_under_heavy_tails():
    assert_array_equal(dist.StudentT(0, 1, [1, 2, 4]).var(), [np.nan, np.inf, 2])
    assert_allclose(dist.BoxCoxNormal(1, 0.5, 0).var(), dist.LogNormal(0, 0.5).var(), rtol=1e-8)
    assert np.isinf(dist.BoxCoxNormal(1, [0.1, 0.5], -0.8).mean()).tolist() == [False, True]
    assert np.isinf(dist.BoxCoxNormal(1, [0.1, 1], -0.3).crps(1)).tolist() == [False, True]


@pytest.mark.parametrize("nu", [(-2.5, 1), (0, 0), (-1.6, -1.5)])
def test_many_box_cox_rows_equal_a_few_at_a_time(nu):
    rng, n = np.random.default_rng(1), 8000
    sigma = rng.uniform(0.08, 0.14, n)
    sigma[:2] = 0, np.nan
    d = dist.BoxCoxNormal(rng.uniform(10, 20, n), sigma, rng.uniform(*nu, n))
    y, few = rng.uniform(-1, 30, n), slice(200)
    assert_allclose(d.mean()[few], d[few].mean(), rtol=1e-11)
    assert_allclose(d.var()[few], d[few].var(), rtol=1e-11)
    with np.errstate(divide="ignore"):
        by_quantiles = Distribution._crps(d[2:200], y[None, 2:200])[0]
    assert_allclose(d.crps(y)[few], [abs(y[0] - d.mu[0]), np.nan, *by_quantiles], rtol=1e-9)


@pytest.mark.parametrize("name", MATCHED)
def test_from_moments_has_them(name):
    mean, var = ([3, 40, np.nan], [3, 900, 1]) if "Binomial" in name else ([0.1, 0.7], [1e-9, 0.2])
    d = getattr(dist, name).from_moments(mean, var)
    assert_allclose(d.mean(), mean)
    assert_allclose(d.var()[:2], var[:2])


@pytest.mark.parametrize(
    ("dispersion", "count", "proportion"),
    [(0.4, "Gamma", "Beta m"), (1, "Negative", "Beta-binomial"), (3, "Negative", "Beta-binomial")],
)
def test_quasi_distributions_match_and_say_with_what(dispersion, count, proportion):
    mean, size = np.array([0.05, 0.5, 0.9]), np.array([4, 10, 200])
    d = dist.quasi_poisson(mean, dispersion)
    assert_allclose([d.mean(), d.var()], [mean, dispersion * mean])
    assert d.description.startswith(count) and count in repr(d[0])
    d = dist.quasi_binomial(size, mean, dispersion)
    assert_allclose([d.mean(), d.var()], [mean, dispersion * mean * (1 - mean) / size])
    assert d.description.startswith(proportion)


def test_quasi_binomial_says_when_no_proportion_has_the_variance():
    d = dist.quasi_binomial([1, 2, 10], 0.3, 2.5)
    assert_allclose(d.var(), [0.21, 0.21, 0.0525])
    assert_allclose(d[1].pdf([0, 0.5, 1]), [0.7, 0, 0.3])
    assert "all-or-none" in d.description


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dist.Normal(0, [1, -2]), "sigma is -2 at position 1"),
        (lambda: dist.Normal([0, 1, 2], [1, 2]), r"mu \(3,\), sigma \(2,\)"),
        (lambda: dist.Normal("a", 1), "mu must be a number"),
        (lambda: dist.StudentT(0, 1, 0), "Degrees of freedom"),
        (lambda: dist.Gamma(-1, 1), "shape"),
        (lambda: dist.Beta(1, -1), "Shapes"),
        (lambda: dist.BoxCoxNormal(0, 1, 1), "median"),
        (lambda: dist.Poisson([1, 2])["a"], "by their positions"),
        (lambda: dist.Poisson(-1), "cannot be negative"),
        (lambda: dist.Binomial(2.5, 0.5), "whole number"),
        (lambda: dist.Binomial(2, 50), "between 0 and 1"),
        (lambda: dist.Normal.from_moments(0, -1), "variance cannot be negative"),
        (lambda: dist.Beta.from_moments(10, 4), "percentages"),
        (lambda: dist.Beta.from_moments(0.1, 0.1), "variance is too large"),
        (lambda: dist.Gamma.from_moments(-1, 1), "mean of a gamma"),
        (lambda: dist.NegativeBinomial.from_moments(5, 4), "below its mean"),
        (lambda: dist.Normal(0, 1).quantile(90), "0.9 for 90%"),
        (lambda: dist.Normal(0, 1).interval(95), "level=95"),
        (lambda: dist.Normal([0, 1], 1).cdf([1, 2, 3]), "one value for each row"),
        (lambda: dist.Normal(0, 1).sample(-1), "size=-1"),
        (lambda: dist.Normal(0, 1).sample(1, seed="a"), "seed='a'"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(og.OgiveError, match=message):
        call()


@pytest.mark.parametrize("name", [name for name in NAMES if not build(name).discrete])
def test_z_scores_are_normal_quantiles_of_the_cdf(name):
    d = build(name)
    for z in (-3, 0.5, 4):
        assert_allclose(d.z_score(d.quantile(dist.Normal(0, 1).cdf(z)[0])), z, rtol=1e-7)


def test_z_scores_reach_beyond_the_precision_of_the_cdf():
    assert dist.Normal(0, 1).z_score(50) == 50
    assert_allclose(dist.Gamma(0.5, 0.5).z_score(400), 19.9654, atol=1e-4)
    assert 15 < dist.Poisson(1).z_score(100) < 30


def test_z_scores_of_counts_are_drawn_within_the_jump():
    d = dist.Poisson(np.full(4000, 0.5))
    z = d.z_score(d.sample(seed=1)[:, 0], seed=2)
    assert_allclose(np.quantile(z, [0.16, 0.5, 0.84]), [-1, 0, 1], atol=0.07)


@pytest.mark.parametrize(
    "nu", [99, 100, 400, 1e4, 1e9, np.inf, np.geomspace(1, 1e5, 241)], ids=np.ndim
)
def test_student_t_keeps_its_digits_on_many_degrees_of_freedom(nu):
    t = np.linspace(-30, 6, 241)
    assert_allclose(dist.StudentT(0, 1, nu).cdf(t), special.stdtr(nu, t), rtol=1e-12)


@pytest.mark.parametrize("kind", [dist.InverseGaussian, dist.NegativeBinomial])
@pytest.mark.parametrize("shape", [0.05, 3, 1e6])
def test_crps_interpolated_over_many_rows_is_that_of_each(kind, shape):
    mu = np.append(np.geomspace(1e-3, 1e5, 3000), [0, np.nan])
    d, some = kind(mu, shape), slice(1, None, 20)
    assert_allclose(d.crps(1.5 * mu)[some], d[some].crps(1.5 * mu[some]), rtol=1e-8)


@pytest.mark.parametrize("size", [1, 2, 7, 200, 201])
def test_binomial_crps_is_the_sum_over_counts(size):
    d, k = dist.Binomial(size, 0.5), np.arange(size + 1)
    assert d.crps(1)[0] == pytest.approx(((d.cdf(k) - (k >= 1)) ** 2).sum(), rel=1e-10)


def test_draws_at_the_limits_of_the_parameters():
    for d in (
        dist.StudentT(1, 2, np.inf),
        dist.NegativeBinomial(3, np.inf),
        dist.BetaBinomial(9, 0.3, [0, 1], proportion=True),
    ):
        draws = d.sample(20_000, seed=1)
        assert_allclose([draws.mean(axis=1), draws.var(axis=1)], [d.mean(), d.var()], rtol=0.05)


TAUS = np.array([0.1, 0.25, 0.5, 0.9])


def test_quantiles_of_a_normal_give_it_back_with_its_tails():
    normal = dist.Normal([1, -4], [2, 0.5])
    d, p = dist.Quantiles(TAUS, normal.quantile(TAUS)), [0, 1e-9, 0.3, 0.999, 1]
    assert_allclose(d.quantile(p), normal.quantile(p))
    assert_allclose([d.mean(), d.var()], [normal.mean(), normal.var()])
    for name in ("cdf", "logpdf", "crps", "z_score"):
        for y in (-9, 0.3, 90):
            assert_allclose(getattr(d, name)(y), getattr(normal, name)(y))


@pytest.mark.parametrize("values", [[0, 1, 1.5, 7], [2, 2, 3, 5], [0, 1, 1, 1], [4, 4, 4, 4]])
def test_quantiles_moments_and_crps_are_their_integrals(values):
    d = dist.Quantiles(TAUS, [values[::-1]])
    assert_allclose(d.quantile(TAUS), [values], atol=1e-14)
    p = special.ndtr(z := np.linspace(-8, 8, 200_001))
    q = d.quantile(p)[0]

    def mean_of(values):
        return integrate.trapezoid(values * np.exp(-z * z / 2), z) / np.sqrt(2 * np.pi)

    assert_allclose(
        [d.mean(), d.var()], [[mean_of(q)], [mean_of((q - mean_of(q)) ** 2)]], 1e-7, 1e-12
    )
    for y in (-3, 1, 2.5, 20):
        assert_allclose(d.crps(y), mean_of(2 * (y - q) * (p - (y < q))), 1e-7)


def test_equal_quantiles_hold_their_probability_at_one_value():
    d = dist.Quantiles(TAUS, [[0, 1, 1, 3], [1, 2, np.nan, 4]])
    assert_allclose([d.cdf(1 - 1e-12), d.cdf(1)], [[0.25, np.nan], [0.5, np.nan]])
    assert d.pdf(1)[0] == np.inf
