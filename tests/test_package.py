"""The package as a whole: what it imports, and what it shows."""

import inspect
import subprocess
import sys

import pytest

import ogive as og

HEAVY = {"numpy", "scipy", "polars", "pandas", "numba", "matplotlib", "pyarrow", "scipy.stats"}


def heavy_imports(code):
    program = f"import sys, ogive as og; {code}; print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    return HEAVY & set(run.stdout.split())


def test_importing_loads_no_heavy_library():
    assert heavy_imports("pass") == set()


def test_a_small_lm_and_glm_load_only_what_they_need():
    fits = "og.lm('mpg ~ wt', d), og.glm('am ~ wt', d, 'binomial')"
    code = f"d = og.datasets.load('mtcars'); [(str(f.summary()), f.tidy()) for f in ({fits})]"
    assert heavy_imports(code) == {"numpy", "scipy", "polars"}


@pytest.mark.parametrize("name", og.__all__)
def test_public_names_have_an_example(name):
    thing = getattr(og, name)
    assert inspect.ismodule(thing) or ">>>" in inspect.getdoc(thing)
