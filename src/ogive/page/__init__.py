"""The report on a fit: one HTML page that needs no other file and no network."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ogive import __version__
from ogive.data.writing import Target, check_target, write_text
from ogive.page import figures, findings, tables
from ogive.page.subject import Subject

__all__ = ["write_report"]


def write_report(fit: Any, path: Target) -> None:
    """Write the data summary, coefficients, figures and what deserves attention to one page."""
    subject = Subject(fit)
    check_target(path, subject.paths)
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        subject=subject,
        findings=findings.findings(subject),
        coefficients=tables.coefficients(subject),
        statistics=tables.statistics(subject),
        columns=tables.columns(subject),
        figures=figures.figures(subject),
        summary=str(fit.summary()),
        version=__version__,
    )
    write_text(path, page)
