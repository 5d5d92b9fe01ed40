"""Reading text files, beside polars, which checks neither ragged rows nor spellings of missing."""

import tempfile
from functools import cache
from pathlib import Path

import polars as pl

import ogive as og
from benchmarks.harness import Workload
from benchmarks.synthetic import regression

FOLDER = tempfile.TemporaryDirectory()


def workload(name, make, target, **style):
    """Every contestant reads the same file, and ignores the frame that it is given."""
    path = Path(FOLDER.name) / f"{name}.csv"

    @cache
    def data():
        make().write_csv(path, null_value="NA", **style)
        return pl.DataFrame({"unused": [0]})

    def with_pandas(_):
        import pandas as pd

        return pd.read_csv(path)["y"].sum()

    peers = {
        "polars": lambda _: pl.read_csv(path, null_values="NA")["y"].sum(),
        "pandas": with_pandas,
    }
    return Workload(
        name, data, lambda _: og.read(path)["y"].sum(), peers, target, inputs=("polars",)
    )


def with_text_and_gaps():
    frame = regression(10**6, 4, (50,)).with_columns(pl.col(pl.Float64).round(3))
    return frame.with_columns(gaps=pl.when(pl.col("x0") > -1).then("x1"))


WORKLOADS = [
    workload("read, CSV of 1M x 10", lambda: regression(10**6, 9), 0.5),
    workload(
        "read, quoted CSV of 1M x 7 with gaps", with_text_and_gaps, 0.5, quote_style="non_numeric"
    ),
]
