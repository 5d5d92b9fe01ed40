"""Distributional regression: a formula for each parameter of the response's distribution."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ogive.data.sources import restarting
from ogive.errors import OgiveError, warn
from ogive.formula.design import Design
from ogive.formula.model_data import ModelData
from ogive.inference.estimates import Estimates
from ogive.models.base import common_fields, require_numeric_response
from ogive.models.call import Call
from ogive.models.distreg_fit import DistributionalModel, one_sided
from ogive.models.groups import by_group
from ogive.solvers.distreg.families import PARAMETERS, find_family
from ogive.solvers.distreg.solve import MOST_ERROR, Maximum, maximise


@restarting
def distreg(
    formula: str,
    data: Any,
    family: str = "normal",
    *,
    sigma: str = "~ 1",
    nu: str = "~ 1",
    weights: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
) -> DistributionalModel | Any:
    """Fit the location, scale and shape of a response by maximum likelihood, as gamlss does.

    Args:
        formula: An R formula for the response and its location, mu.
        data: A pandas, polars or Dask frame, an Arrow table, a dict of columns, or a file's path.
        family: `"normal"`, `"student_t"`, `"lognormal"`, `"gamma"`, `"beta"`,
            `"negative_binomial"` or `"box_cox_normal"`; or its code in gamlss, such as `"BCCG"`.
        sigma: A one-sided formula for the scale.
        nu: A one-sided formula for the shape of `"student_t"` and `"box_cox_normal"`.
        weights: How often each row counts: a column's name, an expression or an array.
        subset: The rows to use: a column's name, an expression such as `"Age < 70"`, or an array.
        contrasts: For some factors, `"treatment"`, `"sum"`, `"helmert"`, `"poly"` or `"SAS"`.
        env: Further functions and constants that the formulas may use.
        by: One or more columns; each of their groups gets its own fit.

    >>> import ogive as og
    >>> fit = og.distreg("dist ~ speed", og.datasets.load("cars"), sigma="~ speed")
    >>> fit.distribution({"speed": [10, 20]}).sd().round(1)
    array([10.1, 18.6])
    """
    chosen = find_family(family)
    others = [one_sided("sigma", sigma), one_sided("nu", nu)]
    if len(chosen.links) < 3 and others.pop().replace(" ", "") != "~1":
        raise OgiveError(
            f"The {chosen.name} family has no parameter nu. Leave nu= out, or use "
            "family='student_t' or 'box_cox_normal'."
        )
    options = {"family": chosen.name, "sigma": sigma, "nu": nu, "weights": weights}
    options |= {"subset": subset, "contrasts": contrasts, "env": env}
    call = Call("distreg", formula, options)
    if by is not None:
        return by_group(call, data, by)
    prepared = call.prepare(data, others)
    require_numeric_response(prepared.design, "distreg")
    _refuse_response_as_predictor(prepared.designs)
    found = maximise(prepared.all_rows, chosen)
    fit = _from_maximum(call, prepared, found)
    for caution in fit.cautions():
        warn(caution)
    for name in found.vague:
        warn(
            f"The data do not determine {name} in some rows: the standard error of its logarithm "
            f"is over {MOST_ERROR}, so some of its coefficients might as well be infinite. "
            f"Simplify the formula for {name}, or try another family."
        )
    return fit


def _refuse_response_as_predictor(designs: tuple[Design, ...]) -> None:
    response = set(designs[0].response_columns)
    for name, design in zip(PARAMETERS[1:], designs[1:], strict=False):
        if response and response <= set(design.predictors):
            raise OgiveError(
                f"The formula for {name} uses the response, '{designs[0].response_label}', whose "
                "distribution cannot depend on its own value. Use the predictors of mu instead."
            )


def _from_maximum(call: Call, data: ModelData, found: Maximum) -> DistributionalModel:
    df_residual, start, estimates = found.cases - len(found.covariance), 0, []
    df = df_residual if df_residual > 0 else math.nan
    for basis, working, limits in zip(found.bases, found.working, found.limits, strict=True):
        span = slice(start, start := start + basis.rank)
        coef = basis.coef(working) + limits
        estimates.append(Estimates(coef, basis, working, found.covariance[span, span], 1.0, df))
    return DistributionalModel(
        **common_fields(call, data, found.counts),
        family=call.options["family"],
        other_designs=data.designs[1:],
        estimates=tuple(estimates),
        covariance=found.covariance,
        log_lik=found.log_lik,
        df_residual=df_residual,
        iterations=found.iterations,
    )
