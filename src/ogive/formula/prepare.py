"""Where formulas meet data: learn the designs, and choose the rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import LOGICAL_LEVELS, Factor
from ogive.data.lazy import is_lazy
from ogive.data.sources import Source, as_source
from ogive.errors import OgiveError, did_you_mean, missing_column, warn
from ogive.formula import syntax
from ogive.formula.contrasts import MOST_POLYNOMIAL_LEVELS, contrast_name, requested_contrast
from ogive.formula.design import Design, variables_of
from ogive.formula.encoder import MOST_COLUMNS, Coding, too_wide
from ogive.formula.frame import Frame
from ogive.formula.levels import Tally, refuse_numbers_as_text
from ogive.formula.model_data import ModelData, Selection, frames_of, option_node
from ogive.formula.parser import parse_formula
from ogive.formula.scope import Scope
from ogive.formula.syntax import Node
from ogive.formula.terms import Terms, expand, uses_dot
from ogive.formula.values import Columns, PerRow


def prepare(
    formulas: Sequence[str],
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    cluster: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> ModelData:
    """The data of a model. The first formula has the response; any others are one-sided."""
    parse_formula(formulas[0])  # first, in case the formula and the data were swapped
    for name, given in (("contrasts", contrasts), ("env", env)):
        if given is not None and not isinstance(given, Mapping):
            raise OgiveError(f"{name}= must be a dict by name, not {type(given).__name__}.")
    source = as_source(data)
    if source.in_memory and not source.size:
        raise OgiveError("The data have no rows. Check the filter or the file that made them.")
    dots = _dots(formulas, source)
    all_terms = [expand(formula, dot) for formula, dot in zip(formulas, dots, strict=True)]
    if all_terms[0].repeats_response:
        warn("The response is also on the right of the formula; that term is left out.")
    selection, source = selection_of(source, weights, subset, cluster)
    variables = {node.text: node for terms in all_terms for node in variables_of(terms)}
    evaluated, scope = variables | selection.variables(), Scope(learned=dict(source.learned))
    for node in [*evaluated.values(), *([selection.subset] if selection.subset else [])]:
        scope.learn(node, source, env or {})
    frames = frames_of(source, scope, evaluated, selection.subset)
    survey = _survey(frames, variables, source, _contrasts(contrasts or {}, variables))
    scope.learn_units(variables.values(), source)
    designs = tuple(
        Design(formula, dot, scope, survey.codings(terms), survey.response(terms))
        for formula, dot, terms in zip(formulas, dots, all_terms, strict=True)
    )
    prepared = ModelData(source, designs, selection)
    # The frames that were surveyed serve again, unless the model is much wider than the data.
    if frames.is_single or sum(d.encoder.dense_width for d in designs) <= 2 * len(evaluated) + 4:
        prepared.__dict__["frames"] = frames
    return prepared


def _dots(formulas: Sequence[str], source: Source) -> list[tuple[str, ...]]:
    """The columns that `.` stands for in each formula."""
    parsed = [parse_formula(formula) for formula in formulas]
    response = parsed[0].response
    if response is None:
        raise OgiveError(f"'{formulas[0]}' has no response. Put one left of the ~, as in 'y ~ x'.")
    for formula in parsed[1:]:
        if formula.response is not None:
            raise OgiveError(f"'{formula.text}' must be one-sided: '~ {formula.terms.text}'.")
    if not any(map(uses_dot, parsed)):
        return [()] * len(parsed)
    used = response.names()
    others = tuple(name for name in source.names if name not in used)
    return [others if uses_dot(formula) else () for formula in parsed]


def selection_of(
    source: Source, weights: Any, subset: Any, cluster: Any
) -> tuple[Selection, Source]:
    weights_node, source = option_node("weights", weights, source)
    subset_node, source = option_node("subset", _as_mask(subset, source), source)
    names = [] if cluster is None else [cluster] if isinstance(cluster, str) else cluster
    if not isinstance(names, list | tuple) or len(names) > 2:
        raise OgiveError("cluster= must be the name of a column, or a list of two names.")
    for name in names:
        if name not in source:
            raise missing_column(name, source.names)
    return Selection(weights_node, subset_node, tuple(map(syntax.name, names))), source


def _as_mask(subset: Any, source: Source) -> Any:
    """A subset given as positions, counted from 0, as true and false."""
    if subset is None or isinstance(subset, str) or is_lazy(subset):
        return subset
    positions = np.asarray(subset)
    if positions.dtype.kind not in "iu" or positions.ndim != 1:
        return subset
    if len(positions) == source.size > 2 and np.isin(positions, (0, 1)).all():
        return positions == 1
    mask = np.zeros(source.size, bool)
    mask[positions[(positions >= 0) & (positions < source.size)]] = True
    if mask.sum() < len(positions):
        raise OgiveError(
            f"Positions in subset= must be different, and from 0 to {source.size - 1:,}. "
            "Or give true or false for each row."
        )
    return mask


def _contrasts(given: Mapping[str, str], variables: Mapping[str, Node]) -> dict[str, str]:
    chosen = {}
    for name, contrast in given.items():
        label = name if name in variables else syntax.quote(name)
        if label not in variables:
            raise OgiveError(
                f"contrasts= names '{name}', which is not in the formula. "
                + did_you_mean(name, variables)
            )
        chosen[label] = contrast_name(contrast, name)
    return chosen


class _Survey(NamedTuple):
    """The kind of each variable, and the levels of those that are factors."""

    shapes: dict[str, PerRow]
    tallies: dict[str, Tally]
    source: Source
    contrasts: dict[str, str]

    def codings(self, terms: Terms) -> dict[str, Coding]:
        return {label: self._coding(label, node) for label, node in terms.variables.items()}

    def response(self, terms: Terms) -> Coding | None:
        if terms.response is None:
            return None
        label = terms.response.text
        if isinstance(self.shapes[label], Factor):
            return Coding(levels=self._levels(label, terms.response))
        return self._coding(label, terms.response)

    def _levels(self, label: str, node: Node) -> tuple[str, ...]:
        if label not in self.tallies:
            return LOGICAL_LEVELS
        if node.kind == "name":
            refuse_numbers_as_text(label, self.tallies[label])
        return self.tallies[label].ordered()

    def _coding(self, label: str, node: Node) -> Coding:
        shape = self.shapes[label]
        if isinstance(shape, Factor):
            return self._factor_coding(label, node, shape)
        if label in self.contrasts:
            raise OgiveError(f"contrasts= names '{label}', which is numeric. Use factor({label}).")
        if isinstance(shape, Columns):
            return Coding(shape.names)
        is_column = node.kind == "name" and node.value in self.source
        return _COARSE if is_column and self.source.is_single_precision(node.value) else _NUMERIC

    def _factor_coding(self, label: str, node: Node, shape: Factor) -> Coding:
        levels = self._levels(label, node)
        if len(levels) < 2:
            raise OgiveError(
                f"Column '{label}' has only the level '{levels[0]}' in the rows used, so there is "
                "nothing to compare it with. Remove it from the formula."
            )
        contrast, base = requested_contrast(node, levels)
        usual = "poly" if shape.kind == "ordered" else "treatment"
        contrast = contrast or self.contrasts.get(label, usual)
        if contrast == "poly" and len(levels) > MOST_POLYNOMIAL_LEVELS:
            raise OgiveError(
                f"'{label}' has {len(levels)} levels; the limit for polynomial contrasts is "
                f"{MOST_POLYNOMIAL_LEVELS}. Use factor({label}, ordered = FALSE)."
            )
        return Coding(levels=levels, contrast=contrast, base=base)


_NUMERIC, _COARSE = Coding(), Coding(coarse=True)


def _survey(
    frames: Blocks[Frame], variables: Mapping[str, Node], source: Source, contrasts: dict[str, str]
) -> _Survey:
    """Factors cost a pass, which finds the levels that remain once rows are left out."""
    shapes = frames.first(lambda frame: {label: frame.values[label][:0] for label in variables})
    factors = [
        label
        for label, shape in shapes.items()
        if isinstance(shape, Factor) and shape.kind != "logical"  # whose levels are known
    ]
    if not factors:
        return _Survey(shapes, {}, source, contrasts)

    def step(frame: Frame) -> dict[str, Tally]:
        return {f: _within_limit(f, Tally.of(frame.values[f]), variables[f]) for f in factors}  # type: ignore[arg-type]

    def merge(left: dict[str, Tally], right: dict[str, Tally]) -> dict[str, Tally]:
        return {f: _within_limit(f, left[f].merge(right[f]), variables[f]) for f in factors}

    tallies = frames.reduce(step, merge)
    if not tallies[factors[0]].size:
        raise no_rows_left()
    return _Survey(shapes, tallies, source, contrasts)


def _within_limit(label: str, tally: Tally, node: Node) -> Tally:
    if tally.size > MOST_COLUMNS:
        error = too_wide(label, tally.size - 1)
        if node.kind == "name":
            try:
                refuse_numbers_as_text(label, tally)
            except OgiveError as likelier:
                error = OgiveError(
                    f"{likelier} As a factor, it is past the limit of {MOST_COLUMNS:,} columns."
                )
        raise error
    return tally


def no_rows_left() -> OgiveError:
    """The error for data of which no row can be used."""
    return OgiveError(
        "No rows are left to fit: each has a missing value in a column that is used, has no "
        "weight, or is outside subset=. og.describe(data) counts the missing values."
    )
