"""What many test modules need: R's values, and the optional folder of shared data."""

import json
from functools import cache
from pathlib import Path

import polars as pl
import pytest

TESTS = Path(__file__).parent
SHARED = TESTS.parent.parent / "shared" / "data"


@cache
def reference(name):
    """The values that tests/r/<name>.R wrote."""
    return json.loads((TESTS / "reference" / f"{name}.json").read_text(encoding="utf-8"))


def r_data(name):
    """A data set that tests/r/data.R wrote."""
    return pl.read_csv(TESTS / "data" / f"{name}.csv", null_values="NA", infer_schema_length=None)


def shared(relative):
    """The path of a shared data file; skips the test where the folder is absent."""
    if not SHARED.is_dir():
        pytest.skip("the reference data folder ../shared/data is absent")
    return SHARED / relative
