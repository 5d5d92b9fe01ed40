"""A sheet of text cells as plain text, Markdown, HTML or LaTeX. Every cell stays text."""

import re
from collections.abc import Callable
from html import escape
from typing import NamedTuple


class Sheet(NamedTuple):
    """A header, groups of rows with a rule between them, and a note below."""

    header: list[str]
    groups: list[list[list[str]]]
    is_left: list[bool]
    note: str = ""

    def escaped(self, protect: Callable[[str], str]) -> Sheet:
        def safe(cell: str) -> str:
            return protect(re.sub(r"[\x00-\x1f\x7f]", " ", cell))

        groups = [[list(map(safe, row)) for row in group] for group in self.groups]
        return Sheet(list(map(safe, self.header)), groups, self.is_left, safe(self.note))

    @property
    def rows(self) -> list[list[str]]:
        return [row for group in self.groups for row in group]


def _text(sheet: Sheet) -> str:
    sheet = sheet.escaped(str)
    # Stars hang to the right, so that the digits line up.
    columns = [_hanging(list(column)) for column in zip(sheet.header, *sheet.rows, strict=True)]
    widths = [max(map(len, column)) for column in columns]
    padded = [
        [cell.ljust(width) if is_left else cell.rjust(width) for cell in column]
        for column, width, is_left in zip(columns, widths, sheet.is_left, strict=True)
    ]
    lines = iter("  ".join(row).rstrip() for row in zip(*padded, strict=True))
    rule = "-" * (sum(widths) + 2 * len(widths) - 2)
    text = [next(lines), rule]
    for group in sheet.groups:
        text += [*(next(lines) for _ in group), rule]
    return "\n".join([*text, sheet.note]).rstrip()


def _hanging(cells: list[str]) -> list[str]:
    tails = [len(cell) - len(cell.rstrip("*)]")) for cell in cells]
    if not any(cell.endswith("*") for cell in cells):
        return cells
    longest = max(tails)
    return [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]


def _markdown(sheet: Sheet) -> str:
    sheet = sheet.escaped(lambda cell: re.sub(r"([\\`*_\[\]|$~^])", r"\\\1", escape(cell, False)))
    rule = [":---" if is_left else "---:" for is_left in sheet.is_left]
    lines = [f"| {' | '.join(row)} |" for row in (sheet.header, rule, *sheet.rows)]
    return "\n".join([*lines, "", sheet.note]).rstrip()


def _html(sheet: Sheet) -> str:
    sheet = sheet.escaped(escape)

    def line(tag: str, row: list[str]) -> str:
        sides = ("left" if is_left else "right" for is_left in sheet.is_left)
        cells = (
            f'<{tag} style="text-align:{s}">{c}</{tag}>' for c, s in zip(row, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    lines = [
        '<table style="border-collapse:collapse">',
        f"<thead>{line('th', sheet.header)}</thead>",
    ]
    for group in sheet.groups:
        lines += [
            '<tbody style="border-top:1px solid">',
            *(line("td", r) for r in group),
            "</tbody>",
        ]
    if sheet.note:
        lines.append(f'<tfoot><tr><td colspan="{len(sheet.header)}">{sheet.note}</td></tr></tfoot>')
    return "\n".join([*lines, "</table>"])


_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "²": r"\textsuperscript{2}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"}  # [ and * would extend \\
)


def _latex(sheet: Sheet) -> str:
    sheet = sheet.escaped(
        lambda cell: re.sub(r"(?<![^\s(}])-(?=\d)", "$-$", cell.translate(_LATEX))
    )
    sides = "".join("l" if is_left else "r" for is_left in sheet.is_left)
    lines = [f"\\begin{{tabular}}{{{sides}}}", r"\toprule", " & ".join(sheet.header) + r" \\"]
    for group in sheet.groups:
        lines += [r"\midrule", *(" & ".join(row) + r" \\" for row in group)]
    lines.append(r"\bottomrule")
    if sheet.note:
        lines.append(f"\\multicolumn{{{len(sides)}}}{{l}}{{\\footnotesize {sheet.note}}} \\\\")
    return "\n".join([*lines, r"\end{tabular}"])


FORMATS = {"text": _text, "markdown": _markdown, "html": _html, "latex": _latex}
