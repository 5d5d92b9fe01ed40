"""Whole processes, from a CSV file to printed output, beside scripts that do the same."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace

import polars as pl

import ogive as og
from benchmarks.cases.read import FOLDER, written
from benchmarks.harness import Workload
from benchmarks.synthetic import SIZES, regression, terms

FORMULA = f"y ~ {terms(5)}"
BINARY = FORMULA.replace("y", "event")
PREAMBLE = (
    "import sys, pandas as pd, statsmodels.formula.api as smf; d = pd.read_csv(sys.argv[1]); "
)
# Without cached bytecode, a process would mostly time the compiler.
ENVIRONMENT = {name: it for name, it in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

# The arguments of ogive, and the script.
JOBS = {
    "lm": (f"lm '{FORMULA}'", PREAMBLE + f"print(smf.ols('{FORMULA}', d).fit().summary())"),
    "glm": (
        f"glm '{BINARY}' --family binomial",
        PREAMBLE + f"print(smf.logit('{BINARY}', d).fit().summary())",
    ),
    "rq": (f"rq '{FORMULA}'", PREAMBLE + f"print(smf.quantreg('{FORMULA}', d).fit().summary())"),
    "loess": (
        "loess 'y ~ x0'",
        PREAMBLE + "from statsmodels.nonparametric.api import lowess; "
        "print(lowess(d.y, d.x0, frac=0.75, it=0, delta=0.1))",
    ),
    "distreg": (f"distreg '{FORMULA}' --sigma '~ x0'", None),
    "describe": (
        "describe",
        "import sys, pandas as pd; print(pd.read_csv(sys.argv[1]).describe())",
    ),
    "predict": (
        "predict model.json --interval prediction",
        PREAMBLE + f"p = smf.ols('{FORMULA}', d[:100]).fit().get_prediction(d).summary_frame(); "
        "d.join(p.iloc[:, [0, 1, 4, 5]]).to_csv(sys.stdout, index=False)",
    ),
}


def python(*arguments):
    options = {"stdout": subprocess.DEVNULL, "cwd": FOLDER.name, "env": ENVIRONMENT}
    subprocess.run([sys.executable, *arguments], check=True, **options)


def table(rows):
    frame = regression(rows, 5).with_columns(pl.all().round(5))
    og.lm(FORMULA, frame[:100]).save(f"{FOLDER.name}/model.json")
    return frame.with_columns(event=(pl.col("y") > 0).cast(int))


def workloads(rows):
    path, data = written(f"process-{rows}", lambda: table(rows))
    for verb, (line, script) in JOBS.items():
        workload = Workload(
            f"ogive {verb}, whole process, {SIZES[rows]}",
            data,
            lambda _, line=line: python("-m", "ogive", *shlex.split(line), path),
            {"script": lambda _, script=script: python("-c", script, path)} if script else {},
            inputs=("csv",),
        )
        yield replace(workload, target=2) if verb == "lm" else workload


WORKLOADS = [workload for rows in SIZES for workload in workloads(rows)]
