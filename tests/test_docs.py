"""Run the examples of the README and of every page under docs/.

The Python blocks of a page run in order, in one namespace, in an empty folder. A text block
straight after one is what it must print, where `...` stands for anything. An image straight after
that is the figure that it draws: `python tests/test_docs.py [PAGE ...]` draws those again.
"""

import contextlib
import doctest
import io
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pytest
from support import shared

import ogive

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
    """Run a page's examples in `folder`, check what they print and draw, and give their names."""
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
    return namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page(page, tmp_path):
    run_page(page, tmp_path)
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^)#:\s]+)[)#]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def run_on_file(lesson, path, folder):
    """A lesson as a reader runs it on a file. The outputs on the page are not those of the file."""
    code = "".join(each.code for each in examples((ROOT / lesson).read_text(encoding="utf-8")))
    code = code.replace("path = None", f"path = {str(path)!r}")
    (page := folder / "lesson.md").write_text(f"```python\n{code}```", encoding="utf-8")
    return run_page(page, folder)


def test_the_lesson_on_a_simple_regression_runs_on_the_poverty_data(tmp_path):
    fit = run_on_file("docs/lessons/2-simple.md", shared("seeds/poverty.txt"), tmp_path)["fit"]
    expected = [4.267292842, 1.373345389, 1509.634628]
    assert [*fit.coef.values(), fit.deviance] == pytest.approx(expected)


def test_the_lesson_beyond_the_mean_runs_on_the_flu_data(tmp_path):
    names = run_on_file("docs/lessons/5-beyond.md", shared("seeds/flu-train.csv"), tmp_path)
    normal, beta = (names[model].distribution().quantile(0.05) for model in ("normal", "beta"))
    assert names["flu"].height == 732 and normal.min() < 0 <= beta.min()


def test_every_translation_from_r_runs(tmp_path, monkeypatch):
    from matplotlib import pyplot

    names = run_page(page := ROOT / "docs/from-r.md", tmp_path)
    rows = re.findall(r"^\| `.* \| (`.*) \|$", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(rows) > 50
    monkeypatch.chdir(tmp_path)
    names["d"].write_csv("d.csv")
    for code in re.findall("`([^`]+)`", " ".join(rows)):
        exec(code, names)
        pyplot.close("all")


def test_the_site_builds_and_loads_nothing_from_the_network(tmp_path):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    for page in tmp_path.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert not re.findall(r"<(?:script|link|img|iframe)[^>]*=.(?:https?:)?//[^>]*", text), page


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.md"))
    listed = {path.split(".")[-1] for path in re.findall(r"^::: (.+)", pages, re.MULTILINE)}
    assert set(dir(ogive)) - listed == set()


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
    path.parent.mkdir(exist_ok=True)
    image.save(path, optimize=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or PAGES:
        with tempfile.TemporaryDirectory() as scratch:
            run_page(Path(name).resolve(), scratch, write_figure)
