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
    all_agreed, summary, missed = True, [], []
    for topic in arguments.topics or topics:
        ratios, before = [], len(missed)
        for workload in import_module(f"benchmarks.cases.{topic}").WORKLOADS:
            if re.search(arguments.k, workload.name):
                result = harness.run(workload, arguments.peers)
                print(result.row(), flush=True)
                all_agreed &= not result.disagreements()
                ratios.append(min(result.ratios().values()))
                missed += [(ratios[-1], result.row())] * result.is_missed()
        if known := [ratio for ratio in ratios if not math.isnan(ratio)]:
            spread = f"{min(known):.2f}x | {statistics.median(known):.1f}x"
            summary.append(f"| {topic} | {len(known)} | {spread} | {len(missed) - before} |")
    print("\n| Topic | Workloads | Least ratio | Median ratio | Missed |\n" + "| --- " * 5 + "|")
    print(*summary, sep="\n")
    if missed:
        print("\nMissed, the worst first:\n", HEADER, *(row for _, row in sorted(missed)), sep="\n")
    return 0 if all_agreed else 1


if __name__ == "__main__":
    sys.exit(main())
