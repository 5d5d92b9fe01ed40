"""ModelData: a source seen through designs, as the blocks of `Rows` that solvers pass over."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.data.sources import Source, as_source
from ogive.errors import OgiveError
from ogive.formula import syntax, times
from ogive.formula.design import Design, variables_of
from ogive.formula.frame import CLUSTERS, WEIGHTS, Frame, Framer
from ogive.formula.parser import parse_expression
from ogive.formula.scope import Scope
from ogive.formula.syntax import Node
from ogive.numerics.matrix import Rows

# Encoded blocks are kept between passes while they take no more than this.
KEPT_BYTES = 2**23


class Selection(NamedTuple):
    """The expressions, beside the formulas, that choose, weight and cluster the rows."""

    weights: Node | None = None
    subset: Node | None = None
    clusters: tuple[Node, ...] = ()

    def variables(self) -> dict[str, Node]:
        weights = {} if self.weights is None else {WEIGHTS: self.weights}
        return weights | dict(zip(CLUSTERS, self.clusters, strict=False))


def frames_of(
    source: Source, scope: Scope, variables: Mapping[str, Node], subset: Node | None, width: int = 0
) -> Blocks[Frame]:
    """The blocks of complete rows for some variables."""
    nodes = [*variables.values()] if subset is None else [*variables.values(), subset]
    names = list(dict.fromkeys(name for node in nodes for name in scope.columns(node)))
    compiled = {label: scope.compile(node) for label, node in variables.items()}
    framer = Framer(compiled, None if subset is None else scope.compile(subset))
    blocks, units = source.blocks(names, width), scope.learned.get(times.UNITS, {})
    if units := {name: unit for name, unit in units.items() if name in names}:
        blocks = blocks.map(times.converter(units, source))
    return blocks.keep(framer, Frame.own_bytes, KEPT_BYTES)


@dataclass(frozen=True, eq=False)
class ModelData:
    """The rows that a model was fitted to, or new rows that it is asked about.

    With several designs, a row that any of them cannot use is left out of all.
    """

    source: Source
    designs: tuple[Design, ...]
    selection: Selection = field(default_factory=Selection)
    has_response: bool = True

    def __getstate__(self) -> dict[str, Any]:
        return {key: self.__dict__[key] for key in self.__dataclass_fields__}

    @property
    def design(self) -> Design:
        return self.designs[0]

    @cached_property
    def frames(self) -> Blocks[Frame]:
        """The values of the variables, by label, before they are encoded."""
        nodes = (n for d in self.designs for n in variables_of(d.terms, self.has_response))
        variables = {node.text: node for node in nodes} | self.selection.variables()
        width = sum(design.encoder.dense_width for design in self.designs)
        return frames_of(self.source, self.design.scope, variables, self.selection.subset, width)

    @cached_property
    def rows(self) -> Blocks[Rows]:
        """The blocks of the first design."""
        design, response = self.design, self.has_response
        return self.frames.keep(lambda frame: design.rows(frame, response), _bytes, KEPT_BYTES)

    @cached_property
    def all_rows(self) -> Blocks[tuple[Rows, ...]]:
        """The blocks of every design, side by side."""
        designs, response = self.designs, self.has_response
        return self.frames.keep(
            lambda frame: tuple(design.rows(frame, response) for design in designs),
            lambda parts: sum(map(_bytes, parts)),
            KEPT_BYTES,
        )

    def per_row(self, step: Callable[[Rows], Floats]) -> Floats:
        """The results of `step` (rows first) for each row given, with NaN for those left out."""
        self.source.check_unchanged()
        return self.rows.joined(lambda rows: rows.place.scatter(step(rows)))

    def per_row_of_all(self, step: Callable[[tuple[Rows, ...]], Floats]) -> Floats:
        """Like `per_row`, for a step that needs every design."""
        self.source.check_unchanged()
        return self.all_rows.joined(lambda parts: parts[0].place.scatter(step(parts)))


def _bytes(rows: Rows) -> int:
    return rows.x.dense.nbytes + (2 + 2 * len(rows.x.cells)) * rows.y.nbytes


def option_node(argument: str, value: Any, source: Source) -> tuple[Node | None, Source]:
    """An argument that is a column's name, an expression or an array, as an expression.

    An array is attached to the source under the name `(argument)`.
    """
    if value is None:
        return None, source
    if not hasattr(value, "__iter__"):
        raise OgiveError(
            f"{argument}= takes a column's name, an expression as text such as 'x > 0', or one "
            f"value a row, not {type(value).__name__}."
        )
    if not isinstance(value, str):
        return syntax.name(f"({argument})"), source.attach(f"({argument})", value)
    if value in source:
        return syntax.name(value), source
    if value == f"({argument})":
        raise OgiveError(f"{argument}= was an array for other data. Give it again for these.")
    return parse_expression(value), source


def weights_in(weights: str | None, data: Any, scope: Scope | None = None) -> str | None:
    """A fit's weights, if there are new rows and they have the columns that those come from.

    The fit's `scope` tells columns from the constants of its `env`.
    """
    if data is None or weights is None or weights == "(weights)":
        return None
    if weights in (source := as_source(data)):
        return weights
    try:
        node = parse_expression(weights)
    except OgiveError:  # the name of a column, which need not be an expression
        return None
    names = node.names() if scope is None else scope.columns(node)
    return weights if all(name in source for name in names) else None


def new_data(
    designs: Sequence[Design], data: Any, *, response: bool = False, weights: Any = None
) -> ModelData:
    """New rows, to be encoded as the designs' own were. `response` also asks for the response."""
    node, source = option_node("weights", weights, as_source(data))
    first = designs[0]
    if node is not None:
        # What the weights need is learned beside the fit's scope, which stays as it is.
        known = first.scope
        scope = Scope(*(dict(getattr(known, name)) for name in known.__dataclass_fields__))
        scope.learn(node, source, known.constants | known.functions)
        first = Design(first.formula, first.dot, scope, first.codings, first.response)
    return ModelData(source, (first, *designs[1:]), Selection(node), response)
