"""Passes and bytes sent for each model on a Dask cluster: `python -m benchmarks.cluster`.

It starts two worker processes on loopback. Bytes are those written to any of the cluster's
connections, Dask's own messages included, so whatever goes through the scheduler counts twice.
"""

import argparse
import warnings
from collections import Counter
from functools import cache

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster
from distributed.comm.tcp import TCP

import ogive as og
from benchmarks.synthetic import regression, terms

COLUMNS = 10
RIGHT = terms(COLUMNS)
JOBS = {
    "lm": lambda d: og.lm(f"y ~ {RIGHT}", d),
    "lm with a factor": lambda d: og.lm(f"y ~ {RIGHT} + f0", d),
    "lm with poly(x, 3)": lambda d: og.lm(f"y ~ {RIGHT} - x0 + poly(x0, 3)", d),
    "lm with ns(x, 4)": lambda d: og.lm(f"y ~ {RIGHT} - x0 + ns(x0, 4)", d),
    "lm, HC3": lambda d: og.lm(f"y ~ {RIGHT}", d, vcov="HC3"),
    "lm, 1,000 clusters": lambda d: og.lm(f"y ~ {RIGHT}", d, cluster="firm"),
    "logistic": lambda d: og.glm(f"y > 0 ~ {RIGHT}", d, "binomial"),
    "distreg": lambda d: og.distreg(f"y ~ {RIGHT}", d, sigma="~ x0 + x1"),
    "rq, coefficients": lambda d: og.rq(f"y ~ {RIGHT}", d).coef,
    "rq, with errors": lambda d: og.rq(f"y ~ {RIGHT}", d).tidy(),
    "describe": lambda d: og.describe(d, columns=["y", *RIGHT.split(" + ")]),
    "evaluate": lambda d: og.evaluate(og.lm(f"y ~ {RIGHT}", partition(0, 1000)), d),
}


counts = Counter()  # of this process


def count_bytes():
    write = TCP.write

    async def counted(self, *arguments, **options):
        size = await write(self, *arguments, **options)
        counts["bytes"] += size
        return size

    TCP.write = counted


def tally():
    return counts.copy()


@cache
def predictors(rows):
    frame = regression(rows, COLUMNS, levels=[20]).to_pandas()
    firms = np.random.default_rng(0).integers(1000, size=rows)
    return frame.assign(f0=frame["f0"].cat.as_unordered(), firm=firms)


def partition(number, rows):
    """Partitions share most predictors, so that making them is quick."""
    counts["partitions"] += 1
    frame, noise = predictors(rows), np.random.default_rng(number).normal(size=(2, rows))
    return frame.assign(y=frame["y"] + noise[0], x0=frame["x0"] + noise[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--partitions", type=int, default=16)
    parser.add_argument("--rows", type=int, default=500_000, help="in each partition")
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=list(JOBS))
    options = parser.parse_args()
    data = dd.from_map(
        partition, range(options.partitions), rows=options.rows, meta=partition(0, 9)[:0]
    )
    size = options.partitions * options.rows
    print(f"{size:,} rows, {size * (COLUMNS + 1) * 8 / 1e6:,.0f} MB in the 11 numeric columns\n")
    print("| Job | Passes | MB sent |\n| --- | --- | --- |")
    pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=pages,
    )
    with cluster, Client(cluster) as client, warnings.catch_warnings(action="ignore"):
        count_bytes()
        client.run(count_bytes)

        def total():
            return sum(client.run(tally).values(), tally())

        for name in options.jobs:
            before = total()
            JOBS[name](data)
            spent = total() - before
            passes = spent["partitions"] // options.partitions
            print(f"| {name} | {passes} | {spent['bytes'] / 1e6:.2f} |", flush=True)


if __name__ == "__main__":
    from benchmarks import cluster  # by its name, which is how the workers find it

    cluster.main()
