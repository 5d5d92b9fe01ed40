import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import ogive as og
from ogive.sklearn import FormulaRegressor

MTCARS = og.datasets.load("mtcars").to_pandas()
X, Y = MTCARS[["wt", "hp", "cyl"]], MTCARS["mpg"]
FOLDS = KFold(4, shuffle=True, random_state=0)


@pytest.mark.filterwarnings("ignore::ogive.OgiveWarning")
@parametrize_with_checks([FormulaRegressor(model=model) for model in ("lm", "glm", "rq")])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("table", [X, og.datasets.load("mtcars")[list(X)], X.to_numpy()])
def test_scores_equal_those_of_linear_regression(table):
    ours = cross_val_score(FormulaRegressor(), table, Y, cv=FOLDS)
    assert ours == pytest.approx(cross_val_score(LinearRegression(), X, Y, cv=FOLDS), rel=1e-10)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("lm", {"vcov": "HC3"}),
        ("glm", {"family": "gamma", "link": "log"}),
        ("rq", {"tau": [0.25, 0.5, 0.75]}),
        ("loess", {"span": 0.9}),
        ("local_quantile", {"tau": [0.25, 0.5, 0.75], "radius": 1}),
        ("distreg", {"sigma": "~ wt"}),
    ],
)
def test_every_model_gives_its_own_quantiles(model, options):
    estimator = clone(FormulaRegressor("mpg ~ wt", model, **options)).fit(X, Y)
    estimator = pickle.loads(pickle.dumps(estimator))
    expected = getattr(og, model)("mpg ~ wt", MTCARS, **options).distribution(X)
    assert estimator.predict_quantiles(X, [0.3, 0.7]) == pytest.approx(
        expected.quantile([0.3, 0.7])
    )
    assert estimator.score(X, Y) > 0.7


def test_variance_model_and_functions_as_models():
    expected = og.variance_model(og.lm("mpg ~ wt", MTCARS), span=0.9).distribution(X).quantile(0.9)

    def model(formula, data, span):
        return og.variance_model(og.lm(formula, data), span=span)

    for given in ("variance_model", model):
        estimator = FormulaRegressor("mpg ~ wt", given, span=0.9).fit(X, Y)
        assert estimator.predict_quantiles(X, 0.9) == pytest.approx(expected)


def test_search_over_formulas_and_options_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), FormulaRegressor())
    grid = {
        "formularegressor__formula": ["~ hp", "~ wt + hp"],
        "formularegressor__model": ["glm"],
        "formularegressor__link": ["identity", "log"],
    }
    search = GridSearchCV(pipeline, grid, cv=FOLDS, error_score="raise").fit(X, Y)
    assert list(search.best_params_.values()) == ["~ wt + hp", "log", "glm"]


def test_a_response_among_the_columns_is_never_a_predictor():
    estimator = FormulaRegressor("mpg ~ .").fit(MTCARS[["mpg", "wt"]], Y)
    assert list(estimator.fit_.coef) == ["(Intercept)", "wt"]
    assert estimator.predict(X) == pytest.approx(og.lm("mpg ~ wt", MTCARS).fitted)


def test_rows_go_by_position_and_factors_by_name():
    shuffled = MTCARS.assign(cyl=MTCARS["cyl"].map("c{}".format)).sample(frac=1, random_state=0)
    weights = np.arange(1.0, 33)
    estimator = FormulaRegressor("~ wt + cyl").fit(shuffled, shuffled["mpg"].to_numpy(), weights)
    expected = og.lm("mpg ~ wt + cyl", shuffled, weights=weights).fitted
    assert estimator.predict(shuffled[["cyl", "wt"]]) == pytest.approx(expected)


def test_the_fit_gives_tables_of_the_library_of_x():
    fit = FormulaRegressor("mpg ~ wt").fit(X, Y).fit_
    assert fit.augment().index.equals(X.index) and type(fit.tidy()) is type(X)


def test_a_transformed_response_is_not_scored_on_the_wrong_scale():
    with pytest.raises(og.OgiveError, match="TransformedTargetRegressor"):
        FormulaRegressor("log(mpg) ~ wt").fit(X, Y)
    expected = og.lm("log(mpg) ~ wt", MTCARS).fitted
    direct = FormulaRegressor("log(mpg) ~ wt").fit(MTCARS, np.log(Y))
    assert direct.predict(X) == pytest.approx(expected)
    wrapped = TransformedTargetRegressor(FormulaRegressor("~ wt"), func=np.log, inverse_func=np.exp)
    assert wrapped.fit(X, Y).predict(X) == pytest.approx(np.exp(expected))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (FormulaRegressor(model="load"), "model='load' is not known"),
        (FormulaRegressor(model="loess", spam=1), "Did you mean 'span'"),
    ],
)
def test_mistakes_are_named(estimator, message):
    with pytest.raises(og.OgiveError, match=message):
        estimator.fit(X, Y)
