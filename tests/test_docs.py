"""Run the examples of the README and of every page under docs/.

The Python blocks of a page run in order, in one namespace, in an empty folder. A text block
straight after one is what it must print, where `...` stands for anything. An image straight after
that is the figure that it draws: `python tests/test_docs.py [PAGE ...]` draws those again.
"""

import contextlib
import doctest
import io
import re
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest

matplotlib.use("agg")

ROOT = Path(__file__).resolve().parent.parent
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(
    r"^ *```python\n(?P<code>.*?)^ *```$"
    r"(?:\s*^ *```text\n(?P<printed>.*?)^ *```$)?"
    r"(?:\s*^!\[[^\]]*\]\((?P<image>[^)\s]+)\))?",
    re.MULTILINE | re.DOTALL,
)


class Example(NamedTuple):
    line: int
    code: str
    printed: str | None
    image: str | None


def examples(text):
    for found in EXAMPLE.finditer(text):
        printed = found["printed"] and textwrap.dedent(found["printed"])
        line = text.count("\n", 0, found.start("code"))
        yield Example(line, textwrap.dedent(found["code"]), printed, found["image"])


def tidied(text):
    return "\n".join(line.rstrip() for line in text.expandtabs().splitlines()).strip("\n") + "\n"


def run_page(page, folder, on_figure=lambda figure, path: None):
    """Run a page's examples in `folder`, and check what they print and that they draw."""
    from matplotlib import pyplot

    namespace = {"__name__": "__main__"}
    for example in examples(page.read_text(encoding="utf-8")):
        where, output = f"{page}:{example.line}", io.StringIO()
        try:
            with contextlib.chdir(folder), contextlib.redirect_stdout(output):
                # The padding makes a traceback name the line of the page.
                exec(compile("\n" * example.line + example.code, str(page), "exec"), namespace)
            if example.printed is not None:
                expected, got = tidied(example.printed), tidied(output.getvalue())
                same = doctest.OutputChecker().check_output(expected, got, doctest.ELLIPSIS)
                assert same, f"{where} printed\n{got}\nbut the page shows\n{expected}"
            if example.image:
                assert pyplot.get_fignums(), f"{where} draws nothing for {example.image}"
                on_figure(pyplot.gcf(), page.parent / example.image)
        finally:
            pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page(page, tmp_path):
    run_page(page, tmp_path)
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^)#:\s]+)[)#]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_wrong_output_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 12345\n```\n\n```python\nprint(x, ' ')\n```\n```text\n1...5\n```"
    )
    run_page(page, tmp_path)
    page.write_text(page.read_text().replace("1...5", "1...6"))
    with pytest.raises(AssertionError, match="page.md:5 printed\\s+12345"):
        run_page(page, tmp_path)


def write_figure(figure, path):
    """A palette of 128 colours makes the file a third of the size, with no loss to the eye."""
    from PIL import Image

    figure.savefig(buffer := io.BytesIO(), dpi=90)
    image = Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    image.save(path, optimize=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or PAGES:
        with tempfile.TemporaryDirectory() as scratch:
            run_page(Path(name).resolve(), scratch, write_figure)
