"""Fitting the squared residuals of a mean, by each method of `variance_model`."""

import numpy as np

from ogive.data.columns import Floats
from ogive.errors import OgiveError
from ogive.formula import syntax
from ogive.formula.model_data import ModelData
from ogive.models import nearby
from ogive.models.base import Fit
from ogive.models.call import Call
from ogive.report.numbers import counted
from ogive.solvers.local.smooth import Sample, Settings
from ogive.solvers.local.spans import smooth_or_explain
from ogive.solvers.local.surface import Interpolated

_SQUARES = "(squared residual)"


def default_formula(mean_fit: Fit, method: str) -> str:
    """The one-sided formula that has the predictors of the mean."""
    design = mean_fit.design
    terms, columns = design.terms, design.predictors
    if method == "constant":
        return "~ 1"
    if method == "linear":
        return (
            f"~ {' + '.join([*terms.labels, *(o.arguments[0].text for o in terms.offsets)]) or 1}"
        )
    # A smooth bends by itself, so it takes x where the mean has x + I(x^2) or a spline of x.
    plain = all(len(coding.columns) == 1 for coding in design.codings.values())
    if mean_fit.call.model == "loess" or (plain and len(terms.variables) == len(columns)):
        return f"~ {' + '.join(terms.variables) or 1}"
    return f"~ {' + '.join(map(syntax.quote, columns))}"


def fit_spread(
    call: Call, mean_fit: Fit, data: ModelData
) -> tuple[nearby.Gathered, float | Fit | Interpolated]:
    """The rows used, and the variance itself, a glm of it, or a smooth."""
    method, design = call.options["method"], data.designs[1]
    if method == "constant" and design.terms.terms:
        raise OgiveError('method="constant" takes no predictors. Leave the formula out.')
    is_smooth, labels = method in ("local", "loess"), []
    if is_smooth:
        advice = 'Name the numeric ones that matter, as in formula="~ x", or use method="linear".'
        labels = nearby.predictor_labels(design, f'variance_model(method="{method}")', advice)
    rows = nearby.gather(data, "variance_model()", design if is_smooth else None, response=False)
    rows = rows._replace(y=_squared_residuals(mean_fit, rows))
    if method == "constant":
        return rows, float(np.nanmean(rows.y))
    if method != "loess":
        rows = rows._replace(y=np.maximum(rows.y, _least_square(rows.y)))
    if is_smooth:
        return rows, _smooth(call, mean_fit, rows, labels)
    return rows, _log_linear(call, data, rows)


def _log_linear(call: Call, data: ModelData, rows: nearby.Gathered) -> Fit:
    from ogive.models.glm import glm

    source = data.source.attach(_SQUARES, rows.place.scatter(rows.y))
    formula = f"{syntax.quote(_SQUARES)} {data.designs[1].terms.text()}"
    fit = glm(formula, source, "gamma", link="log", env=call.options["env"])
    if np.nanmin(rows.y) <= (least := 2 * _least_square(rows.y)):
        exact = np.flatnonzero(np.asarray(fit.fitted) <= least)
        if len(exact):
            raise OgiveError(
                f"The likelihood is unbounded: the mean fits {counted(len(exact), 'row')} exactly, "
                f"first row {exact[0] + 1} (position {exact[0]}), and the variance there can fall "
                "to zero by itself, as in a group of one row. Merge the group with another, or "
                "leave it out with subset=."
            )
    return fit


def _least_square(squares: Floats) -> float:
    """Exact zeros would send a log variance to minus infinity, so they count as this."""
    return 1e-10 * float(np.nanmean(squares))


def _squared_residuals(mean_fit: Fit, rows: nearby.Gathered) -> Floats:
    """Times the weights, so that each stands for a row of weight 1; NaN for a row of no weight."""
    kept = slice(None) if rows.place.kept is None else rows.place.kept
    observed = np.asarray(mean_fit.observed())[kept]
    squares = (observed - np.asarray(mean_fit.fitted)[kept]) ** 2
    if rows.w is not None:
        squares[rows.w == 0] = np.nan
    if np.nanmean(squares) <= 1e-28 * np.mean(observed**2):
        raise OgiveError("The mean fits perfectly, which leaves no variance to model.")
    return squares if rows.w is None else squares * rows.w


def _smooth(call: Call, mean_fit: Fit, rows: nearby.Gathered, labels: list[str]) -> Interpolated:
    options, cycles = call.options, {}
    if (period := mean_fit.call.options.get("period")) is not None:
        cyclic = nearby.predictor_labels(mean_fit.design, "loess()", "")
        cycles = dict(zip(cyclic, nearby.periods(period, cyclic), strict=True))
    has_weight = slice(None) if rows.w is None else rows.w > 0
    sample = Sample.of(
        rows.x[:, has_weight],
        rows.y[has_weight],
        None,
        np.array([cycles.get(label, 0.0) for label in labels]),
        mean_fit.call.options.get("normalize", True),
    )
    is_local = options["method"] == "local"
    settings = Settings(float(options["span"]), int(options["degree"]), log_link=is_local)
    return Interpolated.of(smooth_or_explain(sample, settings, labels))
