import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from support import reference

import ogive as og
from ogive.data.columns import sort_levels
from ogive.errors import gathered_warnings
from ogive.formula.functions import FUNCTIONS
from ogive.formula.parser import parse_formula
from ogive.formula.prepare import prepare
from ogive.formula.terms import expand

CARS = og.datasets.load("mtcars")
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def test_random_formulas_give_the_model_matrix_of_r():
    found = reference("formulas")
    for case in found["cases"]:
        data = prepare([case["formula"]], found["data"])
        assert data.design.names == case["names"], case["formula"]
        matrix = data.rows.first(lambda rows: rows.x.to_array())
        assert_allclose(np.sin(np.arange(1, 25)) @ matrix, case["fingerprint"], atol=1e-9)


def test_text_is_sorted_as_r_sorts_english():
    expected = reference("formulas")["sorted"]
    assert list(sort_levels(reversed(expected))) == expected


def test_galton_through_the_centred_origin():
    formula = "I(child - mean(child)) ~ I(parent - mean(parent)) - 1"
    fit = og.lm(formula, og.datasets.load("galton"))
    assert list(fit.coef.values()) == pytest.approx([0.646290582])
    assert fit.predict({"parent": [72]}) == pytest.approx([2.386], abs=5e-4)


@pytest.mark.parametrize(
    "term",
    [
        "I((wt - mean(wt)) / sd(wt))",
        "cut(wt, 3)",
        "I(wt > median(wt))",
        "I((wt - min(wt)) / (max(wt) - min(wt)))",
        "cut(wt, quantile(wt, c(0, 0.3, 1)), include.lowest = TRUE)",
        "ns(wt, knots = median(wt))",
        "poly(scale(log(wt)), 2)",
        "as.numeric(factor(cyl))",
        "periodic(qsec, 3, df = 4)",
    ],
)
def test_what_is_learned_is_kept(term):
    fit = og.lm(f"mpg ~ {term}", CARS)
    assert_allclose([fit.predict(CARS[row])[0] for row in (0, 15, 18)], fit.fitted[[0, 15, 18]])


def test_cut_into_equal_parts_has_the_labels_of_r():
    names = list(og.lm("mpg ~ cut(wt, 3) - 1", CARS).coef)
    assert names == [f"cut(wt, 3){part}" for part in ("(1.51,2.82]", "(2.82,4.12]", "(4.12,5.43]")]


def test_periodic_spline_wraps_smoothly():
    week = np.arange(1, 53)
    fit = og.lm("y ~ periodic(week, 52, df = 11)", {"week": week, "y": np.sin(week * np.pi / 26)})
    beyond = np.array([-3.5, 0.0, 52.0, 110.25])
    assert_allclose(fit.predict({"week": beyond}), np.sin(beyond * np.pi / 26), atol=5e-4)


def test_splines_extrapolate_as_their_ends_do():
    far = {"wt": [6.0, 7, 8, 9, 10]}
    assert_allclose(np.diff(og.lm("mpg ~ ns(wt, 3)", CARS).predict(far), 2), 0, atol=1e-10)
    cubic = og.lm("mpg ~ poly(wt, 3)", CARS).predict(far)
    assert_allclose(og.lm("mpg ~ bs(wt)", CARS).predict(far), cubic)


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("np.log(mpg) ~ I(wt ** 2) + np.sqrt(hp)", "log(mpg) ~ I(wt^2) + sqrt(hp)"),
        ("mpg ~ splines::ns(wt, 2)", "mpg ~ ns(wt, df = 2)"),
        ("mpg ~ C(cyl)", "mpg ~ factor(cyl)"),
        ("mpg ~ C(cyl, base = 3)", "mpg ~ relevel(cyl, 8)"),
        ("mpg ~ C(cyl, contr.treatment(3, base = 2))", "mpg ~ relevel(factor(cyl), '6')"),
        ("mpg ~\n  wt +\thp", "mpg~wt+hp"),
        ("mpg ~ I(-2^2 * wt) + I(2^3^0 * hp)", "mpg ~ I(-4 * wt) + I(2 * hp)"),
    ],
)
def test_other_spellings(formula, same):
    assert_allclose(np.asarray(og.lm(formula, CARS).coef), np.asarray(og.lm(same, CARS).coef))


def test_contrasts_argument():
    fit = og.lm("mpg ~ factor(cyl)", CARS, contrasts={"factor(cyl)": "contr.sum"})
    assert list(fit.coef)[1:] == ["factor(cyl)1", "factor(cyl)2"]
    assert_allclose(np.asarray(fit.coef), np.asarray(og.lm("mpg ~ C(cyl, sum)", CARS).coef))


def test_names_in_any_script_and_in_backticks():
    names = {"mpg": "größe", "wt": "体重", "hp": "a b`c", "qsec": "वज़न.1", "drat": "if"}
    fit = og.lm("größe ~ 体重 + `a b\\`c` + log(वज़न.1) + `if`", CARS.rename(names))
    assert list(fit.coef)[1:] == ["体重", "`a b\\`c`", "log(वज़न.1)", "`if`"]


def test_functions_and_constants_from_the_caller():
    env = {"cube": lambda x, by=1: (x / by) ** 3, "k": 2, "cuts": np.array([2.5, 3.5])}
    fit = og.lm("mpg ~ cube(hp, by = k) + ns(wt, knots = cuts)", CARS, env=env)
    same = og.lm("mpg ~ I((hp/2)^3) + ns(wt, knots = c(2.5, 3.5))", CARS)
    env["cuts"][0] = 2
    assert_allclose(fit.predict(CARS[:3]), same.fitted[:3])
    with pytest.raises(og.OgiveError, match="depends on the other rows"):
        og.lm("mpg ~ centre(wt)", CARS, env={"centre": lambda x: x - x.mean()})


def test_update():
    fit = og.lm("mpg ~ wt * hp + offset(qsec)", CARS, weights=CARS["drat"], subset="cyl > 4")
    changed = fit.update("log(.) ~ . - wt:hp + (am == 1)")
    assert changed.formula == "log(mpg) ~ wt + hp + (am == 1) + offset(qsec)"
    direct = og.lm(changed.formula, CARS, weights="drat", subset="cyl > 4")
    assert changed.coef == direct.coef
    assert fit.update(subset=None).nobs == 32
    with pytest.raises(og.OgiveError, match="array for other data"):
        fit.update(data=CARS[:20])
    with pytest.raises(og.OgiveError, match="Did you mean 'weights'"):
        fit.update(weight="hp")


def test_a_syntax_error_points_at_its_place():
    with pytest.raises(og.OgiveError) as caught:
        og.lm("mpg ~ wt + * hp", CARS)
    _, text, pointer = str(caught.value).splitlines()
    assert text[pointer.index("^")] == "*"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mpg ~ wt + wt^2", r"I\(wt\^2\)"),
        ("mpg ~ log(wt", "not closed"),
        ("mpg wt", "no ~"),
        ("~ wt", "no response"),
        ("mpg ~ 2 * wt", "wrap it in I"),
        ("mpg ~ wt + (1 | cyl)", "random or absorbed"),
        ("mpg ~ lgo(wt)", "Did you mean 'log'"),
        ("mpg ~ poly(wt, dergee = 2)", "Did you mean 'degree'"),
        ("mpg ~ poly(cyl, 3)", "different values, which is 3"),
        ("mpg ~ I(wt + c(1, 2))", "vector of constants"),
        ("mpg ~ log(factor(cyl))", "needs numbers"),
        ("mpg ~ relevel(factor(cyl), 'five')", "not a level"),
        ("mpg ~ wt:offset(hp)", "offset"),
        ("cbind(mpg, hp) ~ wt", "one response"),
        ("factor(am) ~ wt", "numeric response"),
        ("mpg ~ __import__('os')", "not a formula function"),
        ("mpg ~ eval('1')", "not a formula function"),
        ("mpg ~ np.load('f')", "not a formula function"),
        ("mpg ~ I(wt.__class__)", "not in the data"),
        ("mpg ~ I((lambda: 1)())", "Syntax error"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(og.OgiveError, match=message):
        og.lm(formula, CARS)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ " + "(" * 10_000 + "x0" + ")" * 10_000,
        "y ~ " + "log(" * 10_000 + "x0" + ")" * 10_000,
        "y ~ " + "-" * 10_000 + "x0",
        "y ~ .^20",
        "y ~ poly(x0, 1e9)",
        "y ~ ns(x0, 1e9)",
        "y ~ I(x0 %in% 1:1e12)",
        "y ~ cut(x0, 1e9)",
        "y ~ factor(x0):factor(x1):factor(x2)",
        "y ~ x0" + " + x1" * 100_000,
    ],
    ids=lambda formula: formula[:30],
)
def test_limits(formula):
    values = np.random.default_rng(1).normal(size=(60, 26))
    with pytest.raises(og.OgiveError, match="limit"):
        og.lm(formula, pl.DataFrame(values, ["y", *(f"x{j}" for j in range(25))]))


def test_a_long_formula_is_not_a_deep_one():
    assert len(expand("y ~ " + " + ".join(f"x{j}" for j in range(5000))).terms) == 5000


LEAVES = st.sampled_from(
    ["wt", "hp", "cyl", "`am`", "1", "0", "2.5", "'a'", "TRUE", "NA", "NULL", "."]
)
OPERATORS = st.sampled_from([*"+-*/:^<&|", "%in%", "%%", "%/%", "=="])
CALLS = st.sampled_from(sorted(FUNCTIONS))
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, OPERATORS, inner),
        st.builds("({})".format, inner),
        st.builds("-{}".format, inner),
        st.builds("{}({})".format, CALLS, st.lists(inner, max_size=3).map(", ".join)),
    ),
    max_leaves=6,
)


@seeded
@given(EXPRESSIONS)
def test_printing_and_parsing_again_changes_nothing(text):
    try:
        printed = parse_formula(f"y ~ {text}").text
    except og.OgiveError as error:
        assert "Syntax error" in str(error)
    else:
        assert parse_formula(printed).text == printed
        assert parse_formula(f"y~{text.replace(' ', '  ')}").text == printed


@seeded
@given(st.one_of(EXPRESSIONS, EXPRESSIONS.map("I({})".format), st.text(max_size=12)))
def test_any_formula_is_fitted_or_refused(text):
    try:
        with gathered_warnings():
            fit = og.lm(f"mpg ~ {text}", CARS)
            assert_allclose(fit.predict(CARS), fit.fitted)
    except og.OgiveError as error:
        assert len(str(error)) > 20
