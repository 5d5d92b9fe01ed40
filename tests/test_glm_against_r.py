import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import r_data, reference, shared

import ogive as og

REFERENCE = reference("glm")
GLANCE = [
    *("null_deviance", "df_null", "log_lik", "aic", "bic"),
    *("deviance", "df_residual", "nobs", "dispersion"),
]


def close(ours, theirs, rtol=1e-6):
    assert_allclose(ours, np.array(theirs, float), rtol=rtol, atol=1e-12)


def title(case):
    return f"{case['family']}-{case['link']}-{case['formula'][:24]}"


@pytest.fixture(params=REFERENCE["cases"], ids=title, scope="module")
def pair(request):
    case = request.param
    options = {name: case[name] for name in ("family", "link", "weights", "subset")}
    return og.glm(case["formula"], r_data(case["data"]), **options), case


def test_coefficients_and_fit(pair):
    fit, case = pair
    assert list(fit.coef) == case["names"]
    close(np.asarray(fit.coef), case["coef"])
    table, expected = fit.tidy().drop("term").drop_nans().to_numpy(), np.array(case["tests"])
    close(table[:, :3], expected[:, :3])
    close(np.log(table[:, 3] + 1e-300), np.log(expected[:, 3] + 1e-300), rtol=3e-6)
    close(fit.glance().select(GLANCE).row(0), case["glance"])
    if case["theta"]:
        close([fit.theta, fit.theta_error], case["theta"])


def test_residuals_and_influence(pair):
    fit, case = pair
    rows, kinds = case["rows"], ("deviance", "pearson", "working", "response")
    close(np.column_stack([fit.residuals(kind)[rows] for kind in kinds]), case["residuals"])
    close(fit.influence()[rows].to_numpy(), case["influence"])
    close(fit.dfbetas()[rows].to_numpy()[:, np.isfinite(fit.coef)], case["dfbetas"])
    added = fit.augment()[rows].select(".fitted", ".resid", ".cooksd").to_numpy().T
    close(added[0], np.array(case["predicted"])[:, 2])
    close(added[1], np.array(case["residuals"])[:, 0])
    close(added[2], np.array(case["influence"])[:, 2])


def test_predictions(pair):
    fit, case = pair
    new, expected = r_data(case["data"])[case["rows"]], np.array(case["predicted"])
    link = fit.predict(new, type="link", interval="confidence")
    response = fit.predict(new, interval="confidence")
    close(link.select("fit", "se_fit").to_numpy(), expected[:, :2])
    close(response.select("fit", "se_fit").to_numpy(), expected[:, 2:])
    ends = fit.family.link.inverse(link.select("lower", "upper").to_numpy())
    close(response.select("lower", "upper").to_numpy(), np.sort(ends))
    close(fit.distribution().mean()[case["rows"]], expected[:, 2])


def test_profile_intervals(pair):
    fit, case = pair
    table = fit.tidy(conf_int=True).drop_nans("estimate")
    bounds = table.select("conf_low", "conf_high").to_numpy()
    assert (np.diff(np.insert(bounds, 1, table["estimate"].to_numpy(), axis=1)) > 0).all()
    if case["exact"]:
        close(bounds[-1], case["exact"])
    if case["confint"]:  # which R interpolates
        rough = np.array(case["confint"], float)[np.isfinite(fit.coef)]
        assert not (np.abs(bounds - rough) > 2e-3 * np.diff(bounds)).any()


def test_summary_is_laid_out_as_in_r(pair):
    fit, case = pair

    def shown(lines):
        return [re.sub(r"iterations: \d+", "", line).rstrip() for line in lines if line.strip()]

    expected = shown(case["printed"])
    assert shown(str(fit.summary()).splitlines())[2:][: len(expected)] == expected


def test_negative_binomial_tests_and_selection():
    expected, quine = REFERENCE["negative_binomial"], r_data("quine")
    larger = og.glm("Days ~ Eth + Sex + Age + Lrn", quine, "negative_binomial")
    nested = og.anova(larger.update(". ~ Eth + Sex"), larger)
    close(nested.select("df", "statistic", "p_value").row(1), expected["nested"])
    close(og.drop1(larger).drop("term").to_numpy(), expected["drop1"])
    close(og.anova(larger)["p_value"][1:], expected["anova"])
    chosen = og.step(larger.update(". ~ 1"), "~ Eth + Sex + Age + Lrn")
    assert list(chosen.design.terms.labels) == expected["step"]


def test_crab_quartiles():
    fit = og.glm("Satellites ~ Width", og.datasets.load("crabs"), "poisson")
    assert fit.distribution().quantile(0.75).tolist() == REFERENCE["crab_quartiles"]


def test_crabs_from_their_original_file():
    columns = np.loadtxt(shared("seeds/crab.txt"))
    fit = og.glm("n_male ~ width", {"width": columns[:, 3], "n_male": columns[:, 5]}, "poisson")
    close([*fit.coef.values(), fit.deviance], [-3.3047572399, 0.1640450872, 567.8785725], 1e-9)
