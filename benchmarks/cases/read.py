"""Reading text files and saved models. No peer checks for ragged rows or doubtful values."""

import pickle
import tempfile
from functools import cache
from pathlib import Path

import polars as pl

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

FOLDER = tempfile.TemporaryDirectory()


def written(name, make, **style):
    """A file's path, and a workload's `data` that writes it. Contestants ignore their frame."""
    path = Path(FOLDER.name) / f"{name}.csv"

    @cache
    def data():
        make().write_csv(path, null_value="NA", **style)
        return pl.DataFrame({"unused": [0]})

    return path, data


def reading(name, make, **style):
    path, data = written(name, make, **style)

    def with_pandas(_):
        import pandas as pd

        return pd.read_csv(path)["y"].sum()

    peers = {
        "polars": lambda _: pl.read_csv(path, null_values="NA")["y"].sum(),
        "pandas": with_pandas,
        "fread": R(f"sum(fread('{path}')$y)", "library(data.table); setDTthreads(2)"),
        "read.csv": R(f"sum(read.csv('{path}')$y)"),
    }
    return Workload(name, data, lambda _: og.read(path)["y"].sum(), peers, inputs=("csv",))


def with_text_and_gaps():
    frame = regression(10**6, 4, (50,)).with_columns(pl.col(pl.Float64).round(3))
    return frame.with_columns(gaps=pl.when(pl.col("x0") > -1).then("x1"))


def loading(rows):
    """The peers' files hold the training rows, so they grow with them."""
    formula, path, pickled = f"y ~ {terms(5)}", Path(FOLDER.name) / "fit.json", {}

    def data():
        frame = regression(rows, 5)
        og.lm(formula, frame).save(path)
        return frame

    def with_pickle(frame):
        import statsmodels.formula.api as smf

        if not pickled:  # in the first run, which is never the best
            pickled["fit"] = pickle.dumps(smf.ols(formula, frame).fit())
        return pickle.loads(pickled["fit"]).params

    setup = f"file <- tempfile(); saveRDS(lm({formula}, d), file, compress = FALSE)"
    peers = {"statsmodels": with_pickle, "readRDS": R("coef(readRDS(file))", setup)}
    name = f"load, lm of {SIZES[rows]}"
    return Workload(name, data, lambda _: [*og.load(path).coef.values()], peers, inputs=("polars",))


WORKLOADS = [
    *(reading(f"read, {SIZES[n]} x 10", lambda n=n: regression(n, 9)) for n in SIZES),
    reading("read, 1M x 7 with text and gaps", with_text_and_gaps),
    reading("read, quoted, 1M x 7 with gaps", with_text_and_gaps, quote_style="non_numeric"),
    *map(loading, SIZES),
]
