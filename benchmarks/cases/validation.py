"""Resampling. Random draws differ from R's, so standard errors agree only to their noise."""

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import regression, terms

SMALL, WIDE = f"y ~ {terms(5)}", f"y ~ {terms(20)}"
RESAMPLE = "d[sample(nrow(d), replace = TRUE), ]"


def cross_validate(fit):
    og.cross_validate(fit, 10)


def three_fits_and_predictions(d):
    for _ in range(3):
        og.lm(WIDE, d).predict(d)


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
        cross_validate,
        {"3 x (our fit + prediction)": three_fits_and_predictions},
        setup=lambda d: og.lm(WIDE, d),
    ),
]
