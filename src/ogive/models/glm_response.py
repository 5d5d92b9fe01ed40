"""The response of a glm: what each family accepts, and successes and failures as proportions."""

import math

import numpy as np

from ogive.data.columns import Floats, Mask
from ogive.data.labels import number_label
from ogive.distributions.families import Binomial, Family, Poisson
from ogive.errors import OgiveError, listing
from ogive.formula.design import Design
from ogive.formula.frame import row_name
from ogive.models.base import require_numeric_response
from ogive.numerics.matrix import Rows


def as_proportions(rows: Rows) -> Rows:
    """Successes and failures as a proportion, weighted by the trials. Other rows are unchanged."""
    if rows.trials is None:
        return rows
    shares = rows.y / np.where(rows.trials > 0, rows.trials, 1)
    return rows._replace(y=shares, w=rows.weighted(rows.trials))


def check_kind(design: Design, family: Family) -> None:
    """Refuse a response of text, or of several columns, that the family cannot take."""
    coding, label = design.response, design.response_label
    assert coding is not None
    if not isinstance(family, Binomial):
        require_numeric_response(design, f"With family='{family.name}', glm")
    elif len(coding.levels) > 2:
        raise OgiveError(
            f"A binomial response has two outcomes, but '{label}' has the {len(coding.levels)} "
            f"levels {listing(coding.levels)}. Name the event, as in "
            f"{label} == '{coding.levels[-1]}'."
        )
    elif len(coding.levels) == 1:
        raise OgiveError(
            f"'{label}' has only the level '{coding.levels[0]}' in the rows used, and a binomial "
            "response needs both outcomes. Check the data and any subset=."
        )
    elif len(coding.columns) > 2:
        raise OgiveError(
            f"'{label}' has {len(coding.columns)} columns. Give two: cbind(successes, failures)."
        )


def checked(rows: Rows, family: Family, label: str) -> Rows:
    """The same rows, unless a response is outside the family's range."""
    y, (low, high) = rows.y, family.mean_range
    is_above = family.reaches_ends and y.min(initial=0) >= low
    if rows.trials is None and is_above and (high == math.inf or y.max(initial=0) <= high):
        return rows
    if rows.trials is not None:
        counts = np.minimum(y, rows.trials - y)
        advice = "Give cbind(successes, failures), where failures are the trials less successes."
        _refuse(rows, counts, counts < 0, f"'{label}' needs counts from 0", advice)
    elif isinstance(family, Binomial):
        advice = (
            f"Name the event, as in {label} == {number_label(y.max(initial=1))}; or give "
            "proportions with the trials as weights=, or cbind(successes, failures)."
        )
        rule = f"The binomial response '{label}' must lie from 0 to 1"
        _refuse(rows, y, (y < low) | (y > high), rule, advice)
    elif isinstance(family, Poisson):
        advice = "Correct them, or leave such rows out with subset=."
        _refuse(rows, y, y < low, f"The counts in '{label}' cannot be negative", advice)
    else:
        advice = "Leave such rows out with subset=; family='quasipoisson' allows zeros."
        rule = f"The {family.name} family needs '{label}' to be above 0"
        _refuse(rows, y, y <= low, rule, advice)
    return rows


def _refuse(rows: Rows, values: Floats, is_wrong: Mask, rule: str, advice: str) -> None:
    if is_wrong.any():
        shown = listing(
            [float(f"{v:.6g}") if v % 1 else int(v) for v in np.unique(values[is_wrong])], 5
        )
        where = row_name(rows.place, np.argmax(is_wrong))
        raise OgiveError(f"{rule}, but it has {shown}, first in {where}. {advice}")
