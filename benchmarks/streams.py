"""Time and peak memory of fits from large files: `python -m benchmarks.streams`.

The files have 10 predictors and a response. Each job runs in a process of its own, whose peak
resident memory counts everything, Python and its libraries included. Times leave imports out.
"read" is polars summing each column with its streaming engine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.synthetic import terms

COLUMNS, PIECE_ROWS = 10, 500_000
# polars compresses Parquet with zstd by default, and pandas and pyarrow with snappy.
FORMATS = ["zstd.parquet", "snappy.parquet", "csv"]


def write(path, rows):
    """Piece by piece, in bounded memory."""
    import pyarrow.parquet as pq

    rng, writer = np.random.default_rng(1), None
    slopes = np.linspace(-0.5, 0.5, COLUMNS)
    with open(path, "wb") as file:
        for start in range(0, rows, PIECE_ROWS):
            x = rng.standard_normal((COLUMNS, min(PIECE_ROWS, rows - start)))
            y = slopes @ x + rng.logistic(size=x.shape[1])
            piece = pl.DataFrame({"y": y} | {f"x{j}": values for j, values in enumerate(x)})
            if path.suffix == ".csv":
                piece.write_csv(file, include_header=not start, float_precision=6)
            else:
                writer = writer or pq.ParquetWriter(
                    file, piece.to_arrow().schema, compression=path.suffixes[0][1:]
                )
                writer.write_table(piece.to_arrow())
        if writer is not None:
            writer.close()


def jobs(path):
    import pyarrow.parquet  # noqa: F401

    import ogive as og

    lm, glm, rq, distreg, describe = og.lm, og.glm, og.rq, og.distreg, og.describe
    scan, right = pl.scan_csv if path.endswith(".csv") else pl.scan_parquet, terms(COLUMNS)
    return {
        "read": lambda: scan(path).sum().collect(engine="streaming"),
        "lm": lambda: lm(f"y ~ {right}", path).tidy(),
        "logistic": lambda: glm(f"y > 0 ~ {right}", path, "binomial").tidy(),
        "lm, LazyFrame": lambda: lm(f"y ~ {right}", scan(path)).tidy(),
        "lm, HC3": lambda: lm(f"y ~ {right}", path, vcov="HC3").tidy(),
        "distreg": lambda: distreg(f"y ~ {right}", path, sigma="~ x0 + x1").tidy(),
        "rq": lambda: rq(f"y ~ {right}", path).coef,
        "describe": lambda: describe(path),
        "evaluate": lambda: og.evaluate(lm(f"y ~ {right}", scan(path).head(999).collect()), path),
    }


def measure(job, path):
    """In the child process: seconds, and peak megabytes as Linux counts them."""
    work = jobs(path)[job]
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(json.dumps([seconds, int(peak) * 1024 / 1e6]))


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.streams", description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000_000, 50_000_000])
    parser.add_argument("--formats", nargs="+", default=FORMATS, choices=FORMATS)
    parser.add_argument("--jobs", nargs="*", default=["read", "lm", "logistic"])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the files")
    options = parser.parse_args()
    print("| File | Rows | Job | Seconds | Peak, MB |\n" + "| --- " * 5 + "|")
    for kind in options.formats:
        for rows in options.rows:
            with tempfile.TemporaryDirectory() as scratch:
                path = (options.keep or Path(scratch)) / f"{rows}.{kind}"
                if not path.exists():
                    write(path, rows)
                for job in options.jobs:
                    code = (
                        f"from benchmarks.streams import measure; measure({job!r}, {str(path)!r})"
                    )
                    seconds, peak = json.loads(
                        subprocess.check_output([sys.executable, "-c", code])
                    )
                    print(f"| {kind} | {rows:,} | {job} | {seconds:.2f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
