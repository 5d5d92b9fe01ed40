"""Run the benchmarks and print a Markdown table. Peers that are not installed are skipped."""

import argparse
import math
import os
import pkgutil
import re
import statistics
import sys
from importlib import import_module

# These must be set before NumPy or polars is imported, and R inherits them.
for variable in ("OGIVE_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ[variable] = "2"

HEADER = "| Workload | Ogive, s | Peers, s | Ratio | Target |\n" + "| --- " * 5 + "|"
SUMMARY = "| Topic | Workloads | Least ratio | Median ratio | Missed by under 1 ms | By more |\n"
SUMMARY += "| --- " * 6 + "|"


def main() -> int:
    from benchmarks import cases, harness

    topics = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of: {', '.join(topics)}; all by default")
    parser.add_argument("-k", default="", help="only workloads whose name matches this pattern")
    parser.add_argument("--peers", nargs="*", help="only these peers; none times Ogive alone")
    parser.add_argument("--seconds", type=float, default=1.0, help="spent on each one's repeats")
    parser.add_argument("--patience", type=float, default=60, help="seconds until R is stopped")
    arguments = parser.parse_args()
    harness.SECONDS, harness.PATIENCE = arguments.seconds, arguments.patience
    print(HEADER)
    results = {topic: [] for topic in arguments.topics or topics}
    for topic, found in results.items():
        for workload in import_module(f"benchmarks.cases.{topic}").WORKLOADS:
            if re.search(arguments.k, workload.name):
                found.append(harness.run(workload, arguments.peers))
                print(found[-1].row(), flush=True)
    summarise(results)
    return int(any(result.disagreements() for found in results.values() for result in found))


def least_ratio(result) -> float:
    return min(result.ratios().values())


def summarise(results) -> None:
    """A line for each topic, and then the workloads that miss their target."""
    print("", SUMMARY, sep="\n")
    missed = []
    for topic, found in results.items():
        if ratios := [ratio for ratio in map(least_ratio, found) if not math.isnan(ratio)]:
            slightly = sum(result.is_missed_slightly() for result in found)
            clearly = [it for it in found if it.is_missed() and not it.is_missed_slightly()]
            spread = f"{min(ratios):.2f}x | {statistics.median(ratios):.1f}x"
            print(f"| {topic} | {len(ratios)} | {spread} | {slightly} | {len(clearly)} |")
            missed += clearly
    if missed:
        rows = (result.row() for result in sorted(missed, key=least_ratio))
        print("\nMissed by over 1 ms, the worst first:\n", HEADER, *rows, sep="\n")


if __name__ == "__main__":
    sys.exit(main())
