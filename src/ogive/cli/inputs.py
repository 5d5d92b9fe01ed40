"""From the DATA argument to something that the library takes as data."""

import os
import re
from dataclasses import dataclass
from typing import Any

import ogive as og
from ogive.data.writing import check_target
from ogive.errors import OgiveError, did_you_mean


@dataclass(frozen=True)
class Input:
    """The DATA argument, and the reader's options."""

    where: str
    options: dict[str, Any]

    @classmethod
    def taking(cls, where: str, options: dict[str, Any]) -> Input:
        """Removes from `options` those that concern reading."""
        from ogive.data.files import ReadOptions

        if "threads" in options:
            og.set_threads(options.pop("threads"))
        own = {name: options.pop(name) for name in ReadOptions.__annotations__ if name in options}
        return cls(where, own | {"quote": None} if own.get("quote") == "" else own)

    @property
    def is_bundled(self) -> bool:
        """A file of the same name comes first."""
        return not os.path.exists(self.where) and self.where in og.datasets.names()

    def open(self) -> Any:
        """A frame for a bundled data set, and otherwise a Scan."""
        if self.is_bundled:
            for name in self.options:
                raise OgiveError(f"{name}= is for files, but '{self.where}' is a bundled data set.")
            return og.datasets.load(self.where)
        if self.where.isidentifier() and not os.path.exists(self.where):
            nearby = [*og.datasets.names(), *os.listdir()]
            raise OgiveError(
                f"There is no file or bundled data set '{self.where}'. "
                + did_you_mean(self.where, nearby)
            )
        return og.scan(self.where, **self.options)

    def protect(self, outputs: list[str], others: tuple[str, ...] = ()) -> None:
        """Refuse, before any work, outputs that cannot be written or would replace an input."""
        from ogive.data.files.locate import matches

        if not outputs:
            return
        name = os.path.expanduser(self.where)
        files = [0] if name == "-" else [name, *matches(name)]
        targets = [check_target(path, [*files, *others]) for path in outputs]
        for path, target in zip(outputs, targets, strict=True):
            if targets.count(target) > 1:
                raise OgiveError(f"'{path}' is named for two outputs. Give each its own file.")


def with_backticks(formula: str, table: Any) -> str:
    """A formula with backticks around names such as Unit Price, since a shell would run them."""
    names = getattr(table, "names", ())
    odd = [name for name in names if name in formula and not _is_expression(name)]
    if not odd:
        return formula
    choices = "|".join(map(re.escape, sorted(odd, key=len, reverse=True)))
    quoted_or_name = rf"""`[^`]*`|"[^"]*"|'[^']*'|(?<![\w.])({choices})(?![\w.])"""
    return re.sub(quoted_or_name, lambda it: f"`{it[1]}`" if it[1] else it[0], formula)


def _is_expression(name: str) -> bool:
    """Whether a name means something in a formula as it stands. Price (USD) is not a call."""
    from ogive.formula.parser import parse_expression

    try:
        parse_expression(name)
    except OgiveError:
        return not re.search(r"[^\W\d]", name)  # a column named * must not take the operator
    return not re.search(r"\w \(", name)
