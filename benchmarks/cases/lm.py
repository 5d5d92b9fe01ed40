"""Linear models, from a frame to the table of coefficients. Answers are the numeric slopes."""

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import regression, terms


def ours(formula, slopes, column="estimate", **options):
    return lambda d: og.lm(formula, d, **options).tidy()[column].to_numpy()[1 : slopes + 1]


def base_r(formula, slopes):
    return R(f"coef(summary(lm({formula}, d)))[1 + 1:{slopes}, 1]")


def fixest(formula, slopes, options="vcov = 'iid'", column=1):
    code = f"coeftable(feols({formula}, d, {options}))[paste0('x', 1:{slopes} - 1), {column}]"
    return R(code, "library(fixest)")


def statsmodels(formula, slopes):
    def fit(d):
        from statsmodels.formula.api import ols

        result = ols(formula, d).fit()
        return (result.pvalues, result.params.to_numpy()[1 : slopes + 1])[1]

    return fit


def glum(slopes, family="normal", errors=False, **options):
    def fit(d):
        from glum import GeneralizedLinearRegressor

        model = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True, **options)
        x = d.drop(columns="y")
        model.fit(x, d["y"])
        if errors:  # elsewhere they are left out, to its advantage
            model.std_errors(x, d["y"], robust=False)
        return model.coef_[:slopes]

    return fit


SMALL, WIDE = f"y ~ {terms(5)}", f"y ~ {terms(20)}"
WORKLOADS = [
    Workload(
        "lm, 1,000 x 5",
        lambda: regression(1000, 5),
        ours(SMALL, 5),
        {"R": base_r(SMALL, 5), "statsmodels": statsmodels(SMALL, 5)},
        target={"polars": 2, "pandas": 1},
    ),
    Workload(
        "lm, 1M x 20",
        lambda: regression(10**6, 20),
        ours(WIDE, 20),
        {
            "fixest": fixest(WIDE, 20),
            "speedglm": R(f"coef(summary(speedglm::speedlm({WIDE}, d)))[-1, 1]"),
            "glum": glum(20, errors=True),
            "R": base_r(WIDE, 20),
        },
        target=5,
        tolerance=1e-5,  # speedglm rounds its table
    ),
    Workload(
        "lm, 1M x 5 and factors of 50 and 200 levels",
        lambda: regression(10**6, 5, (50, 200)),
        ours(f"{SMALL} + f0 + f1", 5),
        {"fixest": fixest(f"{SMALL} | f0 + f1", 5), "glum": glum(5)},
        target=3,
    ),
]
