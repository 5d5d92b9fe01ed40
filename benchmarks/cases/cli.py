"""Whole processes, from a CSV file to printed output, beside scripts that do the same.

R's scripts read with read.csv, or with fread where the file is long enough to repay loading it.
"""

import os
import shlex
import subprocess
import sys

import polars as pl

import ogive as og
from benchmarks.cases.read import FOLDER, written
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

FORMULA = f"y ~ {terms(5)}"
BINARY = FORMULA.replace("y", "event")
# Without cached bytecode, a process would mostly time the compiler.
ENVIRONMENT = {name: it for name, it in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
STATSMODELS = (
    "import sys, pandas as pd, statsmodels.formula.api as smf; d = pd.read_csv(sys.argv[1]); "
    f"print(smf.ols('{FORMULA}', d).fit().summary())"
)

# The arguments of ogive, and the script in R, which has the table as `d`.
JOBS = {
    "lm": (f"lm '{FORMULA}'", f"summary(lm({FORMULA}, d))"),
    "glm": (f"glm '{BINARY}' --family binomial", f"summary(glm({BINARY}, binomial, d))"),
    "rq": (
        f"rq '{FORMULA}'",
        f"summary(quantreg::rq({FORMULA}, 0.5, d, method = 'fn'), se = 'nid')",
    ),
    "loess": ("loess 'y ~ x0'", "loess(y ~ x0, d, statistics = if (long) 'none' else 'approx')"),
    "local_quantile": (
        "local_quantile 'y ~ x0' --radius 0.5",
        "summary(d$y - sapply(d$x0, function(at) median(d$y[abs(d$x0 - at) < 0.5])))",
    ),
    "distreg": (
        f"distreg '{FORMULA}' --sigma '~ x0'",
        f"library(gamlss); summary(gamlss({FORMULA}, ~ x0, data = d), type = 'qr')",
    ),
    "describe": ("describe", "summary(d)"),
    "predict": (
        "predict model.json --interval prediction",
        f"p <- cbind(d, predict(lm({FORMULA}, d[1:100, ]), d, interval = 'prediction')); "
        "if (long) data.table::fwrite(p) else write.csv(p, row.names = FALSE)",
    ),
    "explore": ("explore 'y ~ x0' -o page.html", None),  # R has nothing like it
}


def python(*arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, cwd=FOLDER.name, env=ENVIRONMENT, **quiet)


def rscript(script, path, rows):
    long = rows > 10**5
    reader = "data.table::fread" if long else "read.csv"
    code = f"long <- {str(long).upper()}; d <- {reader}('{path}'); {script}"
    quiet = "stdout = FALSE, stderr = FALSE"
    return R(f"""stopifnot(system2('Rscript', c('-e', shQuote("{code}")), {quiet}) == 0)""")


def table(rows):
    frame = regression(rows, 5).with_columns(pl.all().round(5))
    og.lm(FORMULA, frame[:100]).save(f"{FOLDER.name}/model.json")
    return frame.with_columns(event=(pl.col("y") > 0).cast(int))


def workloads(rows):
    path, data = written(f"process-{rows}.csv", lambda: table(rows))

    def workload(verb, peers, name="", target=1):
        def ours(_):
            python("-m", "ogive", *shlex.split(JOBS[verb][0]), path)

        name = f"ogive {verb}, whole process, {SIZES[rows]}{name}"
        return Workload(name, data, ours, peers, target, inputs=("csv",))

    if rows == 100:
        peers = {"script": lambda _: python("-c", STATSMODELS, path)}
        yield workload("lm", peers, ", beside statsmodels", target=2)
    for verb, (_, script) in JOBS.items():
        yield workload(verb, {"Rscript": rscript(script, path, rows)} if script else {})


WORKLOADS = [workload for rows in SIZES for workload in workloads(rows)]
