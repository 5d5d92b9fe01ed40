"""rq against quantreg, its fit interface, and awkward inputs."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import r_data, reference

import ogive as og

CASES = reference("rq")
ENGEL = r_data("engel")


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=og.OgiveWarning):
        return og.rq(*arguments, **options)


def fit_case(name, tau=None, **options):
    case = CASES[name]
    data, tau = r_data(case["data"]), tau or case["tau"]
    return quietly(case["formula"], data, tau, weights=case["weights"], **options)


def noisy_line(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 3, rows)
    return {"x": x, "y": 1 + 2 * x + (0.5 + x) * rng.normal(size=rows)}


@pytest.mark.parametrize("name", CASES)
def test_coefficients_and_loss_equal_quantreg(name):
    fit, expected = fit_case(name), CASES[name]["fits"]
    assert list(fit.coef) == list(expected[0]["coef"])
    assert_allclose(np.asarray(fit.coef).T, [list(e["coef"].values()) for e in expected], 1e-10)
    assert all(fit.unique)
    for column in ("loss",) if CASES[name]["weights"] else ("loss", "log_lik", "aic"):
        assert_allclose(fit.glance()[column], [e[column] for e in expected], 1e-11)


@pytest.mark.parametrize("se", ["nid", "iid", "ker"])
@pytest.mark.parametrize("name", CASES)
def test_errors_equal_quantreg(name, se):
    for tau, expected in zip(CASES[name]["tau"], CASES[name]["fits"], strict=True):
        fit = fit_case(name, tau, se=se)
        assert_allclose(fit.vcov(), expected[se]["vcov"], 1e-9)
        assert_allclose(fit.tidy()["p_value"], expected[se]["p_value"], 1e-8, 1e-14)


@pytest.mark.parametrize("se", ["nid", "ker"])
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]["slopes"]])
def test_equal_slopes_equals_anova(name, se):
    found = fit_case(name, se=se).test_slopes()
    assert found.columns == ["df", "df_residual", "statistic", "p_value"]
    assert_allclose(found.row(0), list(CASES[name]["slopes"][se].values()), 1e-9, 1e-14)


@pytest.mark.parametrize("name", CASES)
def test_confidence_intervals_equal_quantreg(name):
    case = CASES[name]
    band = fit_case(name).predict(r_data(case["data"]).drop_nulls()[:3], interval="confidence")
    assert band["tau"].to_list() == np.repeat(case["tau"], 3).tolist()
    assert_allclose(
        band["fit", "lower", "upper"], np.vstack([e["band"] for e in case["fits"]]), 1e-9
    )
