"""Generalised linear models."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ogive.data.blocks import Blocks
from ogive.data.columns import Integers
from ogive.data.sources import Source, as_source, restarting
from ogive.data.threads import capped, single_blas_thread
from ogive.distributions.families import Family, family_of
from ogive.errors import warn
from ogive.formula.frame import Frame
from ogive.formula.model_data import ModelData
from ogive.inference.estimates import Estimates
from ogive.inference.sandwich import check_vcov
from ogive.models.base import common_fields
from ogive.models.call import Call
from ogive.models.glm_fit import GeneralizedLinearModel, light_cost
from ogive.models.glm_response import as_proportions, check_kind, checked
from ogive.models.groups import by_group
from ogive.numerics.matrix import Place, Rows
from ogive.solvers.scoring.likelihood import held
from ogive.solvers.scoring.pilot import pilot_of
from ogive.solvers.scoring.solve import solve
from ogive.solvers.scoring.survey import Offer, survey

_FEW_ROWS = 5000


@restarting
def glm(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    link: str | None = None,
    weights: Any = None,
    subset: Any = None,
    vcov: str = "iid",
    cluster: str | Sequence[str] | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
) -> GeneralizedLinearModel | Any:
    """Fit a generalised linear model by maximum likelihood.

    Args:
        formula: An R formula. It may hold `offset(...)`, and a binomial response may be
            `cbind(successes, failures)`.
        data: A pandas, polars or Dask frame, an Arrow table, a dict of columns, or a file's path.
        family: `"gaussian"`, `"binomial"`, `"poisson"`, `"gamma"`, `"inverse_gaussian"`,
            `"quasibinomial"`, `"quasipoisson"` or `"negative_binomial"`. R's spellings also work,
            such as `"Gamma(link = log)"`.
        link: R's name for a link, if not the family's usual one.
        weights: Prior weights, or the trials behind a proportion: a column's name, an expression
            or an array.
        subset: The rows to use: a column's name, an expression such as `"Age < 70"`, or an array.
        vcov: The covariance: `"iid"` for the model's own, or `"HC0"` to `"HC3"`.
        cluster: A column, or a list of two, within whose groups responses may be correlated.
        contrasts: For some factors, `"treatment"`, `"sum"`, `"helmert"`, `"poly"` or `"SAS"`.
        env: Further functions and constants that the formula may use.
        by: One or more columns; each of their groups gets its own fit.

    >>> import ogive as og
    >>> fit = og.glm("Satellites ~ Width", og.datasets.load("crabs"), "poisson")
    >>> fit.predict({"Width": [25, 30]}).round(2)
    array([2.22, 5.04])
    """
    chosen = family_of(family, link)
    check_vcov(vcov, cluster)
    link = None if chosen.link.name == chosen.links[0] else chosen.link.name
    options = {"family": chosen.name, "link": link, "weights": weights, "subset": subset}
    options |= {"vcov": vcov, "cluster": cluster, "contrasts": contrasts, "env": env}
    call = Call("glm", formula, options)
    if by is not None:
        return by_group(call, data, by)
    source = as_source(data)
    if source.in_memory and source.size < _FEW_ROWS:
        return capped(_finished, call, source, chosen, vcov)
    # BLAS threads that are woken between passes go on spinning, and take a core from the next.
    with single_blas_thread:
        return _finished(call, source, chosen, vcov)


def _finished(call: Call, source: Source, family: Family, vcov: str) -> GeneralizedLinearModel:
    fit = _fit(call, call.prepare(source), family)
    for caution in fit.cautions():
        warn(caution)
    return fit.with_covariance(vcov, clustered_default="HC0")


def _fit(call: Call, data: ModelData, family: Family) -> GeneralizedLinearModel:
    check_kind(data.design, family)
    label = data.design.response_label

    def accepted(rows: Rows) -> Rows:
        return as_proportions(checked(rows, family, label))

    if data.rows.is_single:
        blocks = held(data.rows, accepted)
        surveyed = survey(blocks.map(Offer.of), family)
    else:
        blocks, source = data.rows.map(as_proportions), data.source
        # The first rows of files come cheap, as those of a query or on a cluster may not.
        is_files = source.paths and not source.in_memory
        pilot = pilot_of(data.rows.map(accepted), family) if is_files else None
        offers = _offers(data, accepted, pilot is not None)
        surveyed = survey(offers, family, source.size if source.in_memory else None, pilot)
    totals = surveyed.totals
    common = common_fields(call, data, totals.counts)
    found = solve(blocks, family, surveyed, light_cost(data, totals.counts.missing))
    df = totals.counts.rows - found.basis.rank
    dispersion, df_of_tests = found.pearson / df if df else math.nan, float(df)
    if family.fixed_dispersion:
        dispersion, df_of_tests = 1.0, math.inf
    return GeneralizedLinearModel(
        **common,
        estimates=Estimates(
            found.coef, found.basis, found.working, found.bread, dispersion, df_of_tests
        ),
        deviance=found.deviance,
        theta=getattr(found.family, "theta", None),
        theta_error=found.theta_error,
        iterations=found.iterations,
        separation=found.separation,
        rows_on_boundary=found.on_boundary,
        flat_columns=found.flat,
        total_weight=totals.weight,
        average=totals.average,
        is_binary=totals.is_binary,
        has_fractions=totals.fractions > 0,
    )


def _offers(data: ModelData, accepted: Callable[[Rows], Rows], in_full: bool) -> Blocks[Offer]:
    """The blocks for the first pass, which checks the response and draws a sample."""
    design = data.design
    if in_full or design.encoder.dense_width != len(design.names):
        return data.rows.map(lambda rows: Offer.of(accepted(rows)))
    bare = replace(design, formula=f"{design.response_label} ~ 0", codings={})

    def offer(frame: Frame) -> Offer:
        def take(kept: Integers) -> Rows:
            values = {name: value[kept] for name, value in frame.values.items()}
            return as_proportions(design.rows(Frame(values, Place(0, len(kept)))))

        return Offer(accepted(bare.rows(frame)), take)

    return data.frames.map(offer)
