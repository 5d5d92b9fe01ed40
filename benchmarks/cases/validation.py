"""Scores, folds, resamples and the scikit-learn wrapper. The first fit is not timed.

Random draws differ from R's, so standard errors agree only to their noise.
"""

from functools import cache, partial

import polars as pl

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

SMALL, WIDE = f"y ~ {terms(5)}", f"y ~ {terms(20)}"
RESAMPLE = "d[sample(nrow(d), replace = TRUE), ]"
SCORES = ["rmse", "mae", "crps", "log_score", "pinball", "coverage", "width"]
# The same scores of each row for errors e from a t distribution, and their means.
SCORING = """
rows <- function(e, s, df) {
  z <- e / s; q <- qt(0.95, df) * s; density <- dt(z, df)
  pin <- function(u, tau) u * (tau - (u < 0))
  k <- 2 * sqrt(df) / (df - 1) * exp(lbeta(0.5, df - 0.5) - 2 * lbeta(0.5, df / 2))
  crps <- s * (z * (2 * pt(z, df) - 1) + 2 * density * (df + z^2) / (df - 1) - k)
  loss <- (pin(e + q, 0.05) + pin(e, 0.5) + pin(e - q, 0.95)) / 3
  cbind(e^2, abs(e), crps, log(s / density), loss, abs(e) <= q, 2 * q)
}
new <- function(fit, d) {
  p <- predict(fit, d, se.fit = TRUE)
  rows(d$y - p$fit, sqrt(p$se.fit^2 + p$residual.scale^2), p$df)
}
means <- function(m) colMeans(m)^c(0.5, rep(1, 6))
"""
LM = f"{SCORING} fit <- lm({SMALL}, d)"


@cache
def data(rows, response="normal"):
    return regression(rows, 5, response=response).with_columns(fold=pl.int_range(rows) % 10)


def scores(table):
    return [table[name].to_list()[0] for name in SCORES]


def with_lm(given):
    return og.lm(SMALL, given), given


def with_logistic(given):
    return og.glm(SMALL, given, "binomial"), given


def resample(draws, fit, _):
    og.bootstrap(fit, draws)


def ten_folds(fit):
    og.cross_validate(fit, 10)


def jobs(draws):
    """By name: our work on a fit and its data, and the same in R."""
    left_out = "h <- influence(fit, do.coef = FALSE); free <- 1 - h$hat"
    others = f"lapply(0:9, function(k) new(lm({SMALL}, d[d$fold != k, ]), d[d$fold == k, ]))"
    return {
        "evaluate lm": (lambda fit, d: scores(og.evaluate(fit, d)), "means(new(fit, d))"),
        "evaluate lm by group": (
            lambda fit, d: og.evaluate(fit, d, by="fold")["mae"].to_numpy(),
            "(rowsum(new(fit, d), d$fold) / tabulate(d$fold + 1))[, 2]",
        ),
        "10 folds of lm": (
            lambda fit, _: scores(og.cross_validate(fit, "fold")),
            f"means(do.call(rbind, {others}))",
        ),
        "leave-one-out of lm": (
            lambda fit, _: scores(og.cross_validate(fit, "loo")),
            f"{left_out}; means(rows(h$wt.res / free, h$sigma / sqrt(free), fit$df.residual - 1))",
        ),
        "conformalize lm": (
            lambda fit, d: og.conformalize(fit, d).scores,
            "p <- predict(fit, d, interval = 'prediction', level = 0.9);"
            "sort(abs(d$y - p[, 1]) / (p[, 3] - p[, 1]))",
        ),
        f"bootstrap, {draws} fits of lm": (
            partial(resample, draws),
            f"replicate({draws}, coef(lm({SMALL}, {RESAMPLE}))); NULL",
        ),
        "10 folds of logistic": (
            lambda fit, _: og.cross_validate(fit, "fold")["rmse"].to_numpy(),
            f"sqrt(mean(unlist(lapply(0:9, function(k) d$y[d$fold == k] - predict(glm({SMALL}, "
            "binomial, d[d$fold != k, ]), d[d$fold == k, ], type = 'response')))^2))",
        ),
        f"bootstrap, {draws} fits of logistic": (
            partial(resample, draws),
            f"replicate({draws}, coef(glm({SMALL}, binomial, {RESAMPLE}))); NULL",
        ),
    }


def validating(name, rows, ours, code):
    is_logistic = name.endswith("logistic")
    return Workload(
        f"{name}, {SIZES[rows]}",
        partial(data, rows, "binary" if is_logistic else "normal"),
        lambda given: ours(*given),
        {"R": R(code, "" if is_logistic else LM)},
        setup=with_logistic if is_logistic else with_lm,
    )


def wrapping(rows):
    def predictions(model, d):
        x = d[[f"x{j}" for j in range(5)]]
        return model.fit(x, d["y"]).predict(x)

    def with_sklearn(d):
        from sklearn.linear_model import LinearRegression

        return predictions(LinearRegression(), d)

    return Workload(
        f"FormulaRegressor, fit and predict, {SIZES[rows]}",
        partial(data, rows),
        lambda d: predictions(og.sklearn.FormulaRegressor(), d),
        {"LinearRegression": with_sklearn},
    )


def three_fits_and_a_prediction(d):
    fits = [og.lm(WIDE, d) for _ in range(3)]
    fits[0].predict(d)


WORKLOADS = [
    Workload(
        "bootstrap, 2,000 fits of lm, 1,000 x 5",
        lambda: regression(1000, 5),
        lambda d: og.bootstrap(og.lm(SMALL, d), 2000).tidy()["std_error"].to_numpy(),
        {"R loop": R(f"apply(replicate(2000, coef(lm({SMALL}, {RESAMPLE}))), 1, sd)")},
        target=10,
        tolerance=0.1,
    ),
    Workload(
        "10-fold validation of lm, 1M x 20",
        lambda: regression(10**6, 20),
        ten_folds,
        {"3 x our fit + 1 prediction": three_fits_and_a_prediction},
        setup=lambda d: og.lm(WIDE, d),
    ),
    *(
        validating(name, rows, *job)
        for rows, draws in zip(SIZES, (200, 20, 4), strict=True)
        for name, job in jobs(draws).items()
    ),
    *map(wrapping, SIZES),
]
