"""What must not matter to a glm, its derivatives, and whether its intervals keep their word."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ogive as og
from ogive.data.blocks import LocalBlocks
from ogive.data.files import scan
from ogive.data.streams import StreamSource
from ogive.distributions.families import FAMILIES, NegativeBinomial, family_of
from ogive.distributions.links import LINKS
from ogive.numerics.compact import Compact
from ogive.numerics.matrix import Matrix, Rows
from ogive.solvers.scoring.theta import JointLikelihood

KINDS = [
    *("binomial", "binomial(cloglog)", "poisson", "quasipoisson", "negative_binomial"),
    *("gamma", "gamma(log)", "inverse_gaussian(log)", "gaussian(log)"),
]
FORMULA = "y ~ x + z + g + offset(o)"


def simulated(kind, size, seed=0, levels=6):
    rng, family = np.random.default_rng(seed), family_of(kind)
    x, z, o = rng.uniform(-1, 1, size), rng.uniform(size=size), rng.uniform(0, 0.1, size)
    g = rng.integers(levels, size=size)
    eta = 0.4 * x - 0.3 * z + 0.1 * (g % 3) + o
    mu = family.link.inverse(eta if family.name == "binomial" else eta + 1.5)
    y = {
        "binomial": lambda: rng.binomial(1, mu),
        "poisson": lambda: rng.poisson(mu),
        "quasipoisson": lambda: rng.negative_binomial(mu / 2, 1 / 3),
        "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + mu)),
        "gamma": lambda: rng.gamma(3, mu / 3),
        "inverse_gaussian": lambda: rng.wald(mu, 20),
        "gaussian": lambda: rng.normal(mu),
    }[family.name]()
    names = np.array([f"g{level:02}" for level in range(levels)])
    return pl.DataFrame({"y": y, "x": x, "z": z, "o": o, "g": names[g], "w": 1 + g % 2})


def streamed(data):
    return StreamSource(scan(data.lazy()), None)


def as_file(data, folder, monkeypatch):
    """Parquet that is read again in each pass, and of which the pilot sees only a part."""
    monkeypatch.setattr("ogive.solvers.scoring.pilot._READ_ROWS", len(data) // 2)
    data.write_parquet(folder / "rows.parquet")
    return StreamSource(scan(folder / "rows.parquet"), None)


def numbers(fit):
    table = fit.tidy()
    return np.r_[table["estimate"], table["std_error"], fit.deviance, fit.null_deviance]


@pytest.mark.parametrize("kind", KINDS)
def test_order_blocks_threads_and_units_do_not_matter(kind, monkeypatch):
    data = simulated(kind, 500)
    fit = og.glm(FORMULA, data, kind, weights="w")
    expected, bounds = numbers(fit), fit.tidy(True)["conf_low"]
    assert_allclose(numbers(fit.update(data=data.sort("y", "x"))), expected, 1e-9)
    moved = fit.update(data=data.with_columns(x=pl.col("x") * 1e9, z=pl.col("z") + 1e6))
    table = moved.tidy(True).select("estimate", "std_error", "conf_low").to_numpy()[1:3]
    usual = fit.tidy(True).select("estimate", "std_error", "conf_low").to_numpy()[1:3]
    assert_allclose(table * [[1e9], [1]], usual, 1e-7)
    assert_allclose(og.drop1(moved)["deviance"], og.drop1(fit)["deviance"], 1e-9)
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 170)
    in_blocks = fit.update(data=data)
    assert_allclose(numbers(in_blocks), expected, 1e-9)
    assert_allclose(in_blocks.tidy(True)["conf_low"], bounds, 1e-6, 1e-7)
    og.set_threads(1)
    assert_array_equal(numbers(fit.update(data=data)), numbers(in_blocks))


@pytest.mark.parametrize("kind", ["gamma", "gamma(log)", "gaussian(log)", "inverse_gaussian"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_units_of_the_response_do_not_matter(kind, unit):
    data = simulated("gamma", 200)
    plain, scaled = (
        og.glm("y ~ x + g", data.with_columns(y=data["y"] * u), kind) for u in (1, unit)
    )
    assert_allclose(scaled.fitted, plain.fitted * unit, 1e-8)
    assert_allclose(scaled.tidy()["statistic"][1:], plain.tidy()["statistic"][1:], 1e-7)


def test_whole_weights_are_repeated_rows():
    data = simulated("poisson", 100)
    repeated = data[np.repeat(np.arange(100), data["w"])]
    assert_allclose(
        numbers(og.glm(FORMULA, data, "poisson", weights="w")),
        numbers(og.glm(FORMULA, repeated, "poisson")),
    )


SHAPES = {
    "plain": lambda d: d,
    "sorted": lambda d: d.sort("g", "y"),
    "heavy tails": lambda d: d.with_columns(z=(1 - pl.col("z")) ** -0.6),
    "rare events": lambda d: d.with_columns(y=pl.col("y") * (pl.col("o") < 3e-4)),
    "a rare level": lambda d: d.with_columns(
        g=pl.when(pl.col("o") < 3e-5).then(pl.lit("rare")).otherwise("g")
    ),
    "an aliased column": lambda d: d.with_columns(z=2 * pl.col("x")),
    "a column that the sample misses": lambda d: d.with_columns(z=pl.col("o") < 2e-5),
}


@pytest.mark.parametrize(
    ("kind", "shape"),
    [(kind, "plain") for kind in KINDS]
    + [(kind, shape) for kind in ("binomial", "quasipoisson") for shape in list(SHAPES)[1:]],
)
def test_the_shortcuts_for_many_rows_change_nothing(kind, shape, tmp_path, monkeypatch):
    data = SHAPES[shape](simulated(kind, 100_000))
    inputs = data, streamed(data), as_file(data, tmp_path, monkeypatch)
    quick = [numbers(og.glm(FORMULA, given, kind)) for given in inputs]
    monkeypatch.setattr("ogive.solvers.scoring.survey.MANY_ROWS", 10**9)
    assert_allclose(quick, [numbers(og.glm(FORMULA, data, kind))] * 3, 5e-9)


@pytest.mark.parametrize(
    ("kind", "shape", "most"),
    [
        *((kind, "plain", 2) for kind in ("binomial", "binomial(cloglog)", "gamma(log)")),
        ("binomial", "sorted", 4),
        ("negative_binomial", "plain", 4),
    ],
)
def test_a_long_file_is_read_few_times(kind, shape, most, tmp_path, monkeypatch):
    source, passes = as_file(SHAPES[shape](simulated(kind, 800_000)), tmp_path, monkeypatch), []
    batches = source.batches
    monkeypatch.setattr(source, "batches", lambda names: passes.append(1) or batches(names))
    og.glm("y ~ x + z", source, kind)
    assert len(passes) <= most + 2  # two of which stop early: for the types, and for the pilot


def test_many_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 120))
    y = rng.logistic(size=1500) < x[:, 0]
    fit = og.glm("y ~ .", pl.DataFrame(x).with_columns(y=y), "binomial")
    x, mu = fit.model_matrix(), fit.fitted
    assert np.abs((y - mu) @ x).max() < 1e-9
    assert_allclose(fit.vcov() @ (x.T * mu * (1 - mu)) @ x, np.eye(121), atol=1e-7)


@pytest.mark.filterwarnings("ignore::ogive.OgiveWarning")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("binomial", {}),
        ("binomial(probit)", {"vcov": "HC1"}),
        ("poisson", {"cluster": "g"}),
        ("negative_binomial", {}),
        ("gamma(log)", {"cluster": ["w", "x"]}),
    ],
)
def test_large_factors_give_the_same_answers(kind, options, monkeypatch):
    data, found = simulated(kind, 150, levels=30), []
    for least in (10**6, 20):
        monkeypatch.setattr("ogive.numerics.matrix.LARGE_FACTOR", least)
        fit = og.glm(FORMULA, data, kind, **options)
        assert isinstance(fit.estimates.bread, Compact) == (least == 20)
        errors = fit.predict(interval="confidence")["se_fit"].fill_nan(0)  # a row by itself
        found.append(np.r_[numbers(fit), errors, og.drop1(fit)["statistic"][1:3]])
    assert_allclose(*found, 1e-6, 1e-7)


@pytest.mark.parametrize(
    ("name", "link"), [(name, link) for name, kind in FAMILIES.items() for link in kind.links]
)
def test_derivatives(name, link):
    family = NegativeBinomial(LINKS[link], 1.7) if name[0] == "n" else family_of(name, link)
    mu, y, h = np.array([0.1, 0.45, 0.8]), np.array([0.3, 1.0, 0.5]), 1e-5
    eta = family.link(mu)
    assert_allclose(family.link.inverse(eta), mu)
    here, up, down = (family.terms(y, eta * (1 + k * h), True) for k in (0, 1, -1))
    assert_allclose((down.deviance - up.deviance) / (4 * h * eta), here.score, 1e-6)
    assert_allclose((down.score - up.score) / (2 * h * eta), here.information, 1e-6)
    assert_allclose(family.score(y, eta), here.score)
    assert_allclose(family.terms(y, eta).information, family.terms(mu, eta, True).information)


@pytest.mark.parametrize("link", NegativeBinomial.links)
@pytest.mark.parametrize("log_theta", [-2, 1, 6])
def test_derivatives_in_theta(link, log_theta):
    data = simulated("negative_binomial", 60)
    rows = Rows(Matrix.of(np.c_[np.ones(60), data["x"]]), data["y"].to_numpy() * 1.0)
    joint = JointLikelihood(LocalBlocks([rows]), family_of("poisson", link), rows.x)
    point = np.array([1.5, 0.2, log_theta])
    here = joint(point, True)
    for j, step in enumerate(1e-5 * np.eye(3)):
        up, down = joint(point + step, True), joint(point - step, True)
        assert_allclose((down.deviance - up.deviance) / 4e-5, here.score[j], 1e-6)
        assert_allclose((down.score - up.score) / 2e-5, here.information[j], 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_prediction_intervals_and_quantile_residuals_are_calibrated(kind):
    fit, new = og.glm(FORMULA, simulated(kind, 5000), kind), simulated(kind, 20_000, seed=1)
    y, spread = new["y"].to_numpy(), fit.distribution(new)
    lower, upper = fit.predict(new, interval="prediction", level=0.9)[:, 2:].to_numpy().T
    # An interval of counts must take whole values, and so holds more than it was asked to.
    promised = np.mean(spread.cdf(upper) - spread.cdf(lower - 1)) if spread.discrete else 0.9
    assert promised >= 0.9 and abs(np.mean((lower <= y) & (y <= upper)) - promised) < 0.012
    assert abs(np.mean(np.abs(fit.residuals("quantile")) < 1.6449) - 0.9) < 0.015


@pytest.mark.parametrize("kind", ["binomial", "quasipoisson", "gamma(log)"])
def test_confidence_intervals_are_calibrated(kind):
    hits, row = [], {"x": [0.5], "z": [0.5], "o": [0], "g": ["g00"]}
    truth = family_of(kind).link.inverse(np.array(0.05 + 1.5 * (kind != "binomial")))
    for seed in range(200):
        fit = og.glm("y ~ x + z + g + offset(o)", simulated(kind, 200, seed, levels=2), kind)
        low, high = fit.tidy(True, 0.9).row(1)[-2:]
        lower, upper = fit.predict(row, interval="confidence", level=0.9).row(0)[2:]
        hits.append([low < 0.4 < high, lower < truth < upper])
    assert_allclose(np.mean(hits, axis=0), 0.9, atol=0.06)  # three standard errors
