"""Reading files, and fitting from them. No peer checks for ragged rows or doubtful values."""

import gzip
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

FOLDER = tempfile.TemporaryDirectory()
FREAD = "library(data.table); setDTthreads(2)"
FORMULA = f"y ~ {terms(9)}"


def as_text(**style):
    return lambda frame, path: frame.write_csv(path, null_value="NA", **style)


def as_gzip(frame, path):
    path.write_bytes(gzip.compress(frame.write_csv().encode(), 1))


def written(name, make, write=None):
    """A file's path, and a workload's `data` that writes it. Contestants ignore their frame."""
    path = Path(FOLDER.name) / name

    @cache
    def data():
        (write or as_text())(make(), path)
        return pl.DataFrame({"unused": [0]})

    return path, data


def with_pandas(reader, path, **options):
    import pandas as pd

    return getattr(pd, reader)(path, **options)


def text_peers(path, sep=",", dec="."):
    """Each is told the dialect, which Ogive finds out. fread needs another package for gzip."""
    style = {"separator": sep, "decimal_comma": dec == ",", "null_values": "NA"}
    fread = R(f"sum(fread('{path}', sep = '{sep}', dec = '{dec}')$y)", FREAD)
    options = {"sep": sep, "decimal": dec, "engine": "pyarrow"}
    return {
        "polars": lambda _: pl.read_csv(path, **style)["y"].sum(),
        "pandas": lambda _: with_pandas("read_csv", path, **options)["y"].sum(),
    } | ({} if path.suffix == ".gz" else {"fread": fread})


def stored_peers(path, reader, **options):
    return {
        "polars": lambda _: getattr(pl, reader)(path)["y"].sum(),
        "pandas": lambda _: with_pandas(reader, path, **options)["y"].sum(),
    }


def numbers(rows):
    return regression(rows, 9)


def mixed(rows):
    frame = regression(rows, 4, (50,)).with_columns(pl.col(pl.Float64).round(3))
    return frame.with_columns(gaps=pl.when(pl.col("x0") > -1).then("x1"))


# The name of a file, its table, how to write it, and its peers.
FORMATS = {
    "CSV": ("csv", numbers, as_text(), text_peers),
    "CSV with text and gaps": ("gaps.csv", mixed, as_text(), text_peers),
    "quoted CSV": ("quoted.csv", mixed, as_text(quote_style="non_numeric"), text_peers),
    "TSV": ("tsv", numbers, as_text(separator="\t"), lambda path: text_peers(path, "\t")),
    "semicolons": (
        "semicolons.csv",
        numbers,
        as_text(separator=";", decimal_comma=True),
        lambda path: text_peers(path, ";", ","),
    ),
    "gzip": ("csv.gz", numbers, as_gzip, text_peers),
    "Parquet": (
        "parquet",
        numbers,
        pl.DataFrame.write_parquet,
        lambda path: stored_peers(path, "read_parquet"),
    ),
    "Excel": (
        "xlsx",
        numbers,
        pl.DataFrame.write_excel,
        lambda path: stored_peers(path, "read_excel", engine="calamine"),
    ),
}


def fitting_peers(path):
    """The fastest reader, and then a fit with standard errors."""
    read = pl.read_csv if path.suffix == ".csv" else pl.read_parquet

    def with_numpy(_):
        table = read(path)
        x = table.with_columns(y=1.0).to_numpy()
        coefficients, squares, *_ = np.linalg.lstsq(x, table["y"].to_numpy())
        return np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / (len(x) - len(coefficients)))

    fit = f"coef(summary(lm({FORMULA}, fread('{path}'))))[, 2]"
    fixest = f"se(feols({FORMULA}, fread('{path}')))"
    in_r = {"fread, lm": R(fit, FREAD), "fread, fixest": R(fixest, f"{FREAD}; library(fixest)")}
    return {"polars, lstsq": with_numpy} | (in_r if path.suffix == ".csv" else {})


def workloads(kind, rows):
    ending, table, write, peers = FORMATS[kind]
    path, data = written(f"{rows}.{ending}", lambda: table(rows), write)
    jobs = {"read": (lambda _: og.read(path)["y"].sum(), peers)}
    if kind in ("CSV", "Parquet"):
        jobs["lm from"] = (lambda _: og.lm(FORMULA, path).tidy()["std_error"], fitting_peers)
    for verb, (ours, theirs) in jobs.items():
        yield Workload(f"{verb} {kind}, {SIZES[rows]}", data, ours, theirs(path), inputs=("csv",))


WORKLOADS = [
    workload
    for rows in SIZES
    for kind in FORMATS
    if kind != "Excel" or rows < 10**6
    for workload in workloads(kind, rows)
]
