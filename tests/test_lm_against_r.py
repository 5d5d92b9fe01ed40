import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import r_data, reference

import ogive as og

CASES = reference("lm")
GLANCE = ["r_squared", "adj_r_squared", "sigma", "log_lik", "aic", "bic", "nobs"]


def close(ours, theirs):
    theirs = np.array(theirs, float)
    scale = np.nanmax(np.abs(theirs), initial=0)
    assert_allclose(ours, theirs, rtol=1e-8, atol=1e-11 * scale)


@pytest.fixture(params=CASES, ids=lambda case: case["formula"], scope="module")
def pair(request):
    case = request.param
    options = {"weights": case["weights"], "subset": case["subset"]}
    return og.lm(case["formula"], r_data(case["data"]), **options), case


def test_model_matrix_and_fit(pair):
    fit, case = pair
    assert list(fit.coef) == case["names"]
    matrix = fit.model_matrix()
    close(np.sin(np.arange(1, len(matrix) + 1)) @ matrix, case["fingerprint"])
    close(fit.tidy()["estimate"], case["coef"])
    close(fit.tidy()["std_error"], case["se"])
    close(np.sqrt(np.diag(fit.vcov())), case["se"])
    close(fit.glance().select(GLANCE).row(0), case["glance"])
    measures = fit.influence().select("hat", "cooksd", "std_resid", "student_resid")
    close(measures[case["rows"]].to_numpy(), case["influence"])


def test_each_row_alone_predicts_as_among_all(pair):
    fit, case = pair
    for row, expected in zip(case["rows"], case["predicted"], strict=True):
        weights = None if case["weights"] is None else [1]
        table = fit.predict(r_data(case["data"])[row], interval="prediction", weights=weights)
        close(table.select("fit", "lower", "upper", "se_fit").row(0), expected)


@pytest.mark.parametrize("case", [c for c in CASES if c["printed"]], ids=lambda c: c["formula"])
def test_summary_is_laid_out_as_in_r(case):
    options = {"weights": case["weights"], "subset": case["subset"]}
    lines = str(og.lm(case["formula"], r_data(case["data"]), **options).summary()).splitlines()
    assert [line for line in lines[3:] if not line.startswith("Aliased")] == case["printed"]
