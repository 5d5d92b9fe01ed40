"""Choosing a span: the one that predicts best, or one that is large enough to work."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ogive.errors import OgiveError
from ogive.solvers.local.neighbourhoods import count_terms
from ogive.solvers.local.smooth import Sample, Settings, Smooth, Undetermined, smooth
from ogive.solvers.local.statistics import leverages

_WIDEST = 2.0
# Below this span the search goes on only while each step improves on all before it.
_NARROW = 0.01
_STEP = 1.2


def aicc(squares: float, trace: float, rows: int) -> float:
    """The corrected AIC of a linear smoother (Hurvich, Simonoff and Tsai, 1998)."""
    if rows - trace - 2 <= 0:
        return math.inf
    fit = math.log(squares / rows) if squares else -math.inf
    return fit + 1 + 2 * (trace + 1) / (rows - trace - 2)


def smooth_or_explain(sample: Sample, settings: Settings, labels: Sequence[str]) -> Smooth:
    """Smooth, or refuse with a span or a degree that works."""
    with suppress(Undetermined):
        return smooth(sample, settings)
    if span := _span_that_works(sample, settings):
        raise OgiveError(
            f"The span {settings.span:g} is too small for these data: some neighbourhood has too "
            f"few distinct points for a polynomial of degree {settings.degree}. "
            f"span={span:g} works."
        )
    raise _no_span_works(sample, settings, labels)


def _span_that_works(sample: Sample, settings: Settings) -> float | None:
    """The first to work, in steps up from that of the settings."""
    terms = count_terms(len(sample.x), settings.degree)
    span = max(settings.span, _rounded(terms / len(sample.y)))
    while True:
        with suppress(Undetermined):
            smooth(sample, settings._replace(span=span))
            return span
        if span >= _WIDEST:
            return None
        span = _rounded(span * _STEP)


def _rounded(span: float) -> float:
    return float(f"{span:.2g}")


def _no_span_works(sample: Sample, settings: Settings, labels: Sequence[str]) -> OgiveError:
    for label, values in zip(labels, sample.x, strict=True):
        if np.ptp(values[sample.w > 0]) == 0:
            return OgiveError(f"'{label}' has only one value, so no span can work. Leave it out.")
    way_out = "Use fewer predictors"
    for degree in reversed(range(settings.degree)):
        if span := _span_that_works(sample, settings._replace(degree=degree)):
            way_out += f", or degree={degree} with span={span:g}"
            break
    return OgiveError(
        f"No span can fit polynomials of degree {settings.degree}: there are too few distinct "
        f"rows, or the predictors depend on one another. {way_out}."
    )


def best_smooth(sample: Sample, settings: Settings, labels: Sequence[str]) -> Smooth:
    """The smooth with the least AICc: of spans from 2 down, every third and then its neighbours."""
    rows = int(np.count_nonzero(sample.w))
    # Smaller neighbourhoods than this come close to passing through their rows.
    least = 2 * (count_terms(len(sample.x), settings.degree) + 1) / rows
    rounding = 1e-26 * float(np.einsum("i,i,i", sample.w, sample.y, sample.y))

    def score(fit: Smooth) -> float:
        return aicc(max(fit.residual_squares(), rounding), float(leverages(fit).sum()), rows)

    best = smooth_or_explain(sample, settings._replace(span=_WIDEST), labels)
    lowest, best_step = score(best), 0

    def attempt(step: int) -> bool:
        """Keep the smooth so many steps down if it is the best yet; say whether there is one."""
        nonlocal best, lowest, best_step
        span = _rounded(_WIDEST / _STEP**step)
        if not least <= span < _WIDEST:
            return False
        try:
            fit = smooth(sample, settings._replace(span=span))
        except Undetermined:
            return False
        if (found := score(fit)) < lowest:
            best, lowest, best_step = fit, found, step
        return True

    step = 3
    while attempt(step) and (_WIDEST / _STEP**step > _NARROW or best_step == step):
        step += 3
    for step in best_step + np.array([-2, -1, 1, 2]):
        attempt(int(step))
    return best
