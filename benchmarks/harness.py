"""Time Ogive and its peers on the same data, and check that their answers agree."""

import json
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

THREADS = 2
SECONDS = 1.0  # spent on repeats of each contestant


class R(NamedTuple):
    """R code whose value is the answer. It sees the data as `d`; `setup` is not timed."""

    code: str
    setup: str = ""


@dataclass
class Workload:
    """`ours` and the Python `peers` are functions of a frame; each returns the same numbers.

    Python peers get pandas, and import their packages inside. `ours` runs once for each of
    `inputs`: "polars", "pandas", or the path of a "parquet" or "csv" file. `setup`, if given,
    turns the input into the argument of `ours` before the clock starts. An answer of None is not
    compared.
    """

    name: str
    data: Callable[[], pl.DataFrame]
    ours: Callable[[Any], Any]
    peers: dict[str, Callable[[Any], Any] | R]
    target: float | dict[str, float] = 1.0  # the peer's time over ours, maybe for each input
    tolerance: float = 1e-6  # relative to the largest number of the answer
    inputs: tuple[str, ...] = ("polars", "pandas")
    setup: Callable[[Any], Any] = field(default=lambda data: data)


class Timing(NamedTuple):
    seconds: float
    answer: Any


class Unavailable(Exception):
    """A peer that is not installed. Nothing is ever installed from here."""


def best_time(work: Callable[[], Any]) -> Timing:
    """The best of as many runs as fit the time, after a first that may import or compile."""
    start = time.perf_counter()
    answer = work()
    best = time.perf_counter() - start
    deadline, runs = time.perf_counter() + SECONDS, 0
    while best < 20 and (runs < (3 if best < SECONDS else 1) or time.perf_counter() < deadline):
        start = time.perf_counter()
        work()
        best, runs = min(best, time.perf_counter() - start), runs + 1
    return Timing(best, answer)


def time_python(peer: Callable[[Any], Any], frame: Any) -> Timing:
    try:
        with warnings.catch_warnings(action="ignore"):
            return best_time(lambda: peer(frame))
    except ImportError as error:
        raise Unavailable(str(error)) from None


def time_r(peer: R, frame: pl.DataFrame, folder: Path) -> Timing:
    if not shutil.which("Rscript"):
        raise Unavailable("Rscript is not on the PATH")
    job = {"folder": str(folder), "code": peer.code, "setup": peer.setup, "seconds": SECONDS}
    job |= {"threads": THREADS, "rows": frame.height, "columns": _write_columns(frame, folder)}
    (folder / "job.json").write_text(json.dumps(job))
    script = Path(__file__).with_name("peer.R")
    run = subprocess.run(["Rscript", script, folder / "job.json"], capture_output=True, text=True)
    if run.returncode:
        raise Unavailable(" ".join(run.stderr.split())[-300:])
    seconds, *answer = np.fromfile(folder / "result")
    return Timing(seconds, answer or None)


def _write_columns(frame: pl.DataFrame, folder: Path) -> list[dict[str, Any]]:
    """Raw doubles keep every bit. Text stays text in R, and an Enum becomes a factor."""
    columns = []
    for place, series in enumerate(frame):
        column: dict[str, Any] = {"name": series.name, "type": "number"}
        if series.dtype == pl.String:
            column["type"], series = "text", series.cast(pl.Enum(series.drop_nulls().unique()))
        elif series.dtype == pl.Enum:
            column["type"] = "factor"
        if column["type"] != "number":
            column["levels"], series = series.dtype.categories.to_list(), series.to_physical()
        series.cast(pl.Float64).to_numpy().tofile(folder / str(place + 1))
        columns.append(column)
    return columns


def as_input(frame: pl.DataFrame, kind: str, folder: Path) -> Any:
    if kind == "polars":
        return frame
    if kind == "pandas":
        # polars marks an Enum as ordered, which would ask for polynomial contrasts.
        converted = frame.to_pandas()
        factors = converted.select_dtypes("category")
        return converted.assign(**{name: factors[name].cat.as_unordered() for name in factors})
    path = folder / f"data.{kind}"
    getattr(frame, f"write_{kind}")(path)
    return str(path)


def disagreement(ours: Any, theirs: Any) -> float:
    if ours is None or theirs is None:
        return 0.0
    a, b = (np.asarray(answer, float).ravel() for answer in (ours, theirs))
    if a.shape != b.shape or (np.isnan(a) != np.isnan(b)).any():
        return np.inf
    return float(np.nanmax(np.abs(a - b)) / (np.nanmax(np.abs(b)) or 1))


def run(workload: Workload, chosen_peers: list[str] | None = None) -> tuple[list[str], bool]:
    """The rows of the table for one workload, and whether all answers agreed."""
    frame, peers = workload.data(), {}
    with tempfile.TemporaryDirectory() as name:
        folder, ours = Path(name), {}
        for kind in workload.inputs:
            given = workload.setup(as_input(frame, kind, folder))
            ours[kind] = best_time(lambda given=given: workload.ours(given))
        for label, peer in workload.peers.items():
            if chosen_peers is not None and label not in chosen_peers:
                continue
            try:
                if isinstance(peer, R):
                    peers[label] = time_r(peer, frame, folder)
                else:
                    peers[label] = time_python(peer, as_input(frame, "pandas", folder))
            except Unavailable as reason:
                print(f"{workload.name}: {label} was skipped: {reason}")
    rows = [_row(workload, kind, timing, peers) for kind, timing in ours.items()]
    return [text for text, _ in rows], all(agreed for _, agreed in rows)


def _row(workload: Workload, kind: str, ours: Timing, peers: dict[str, Timing]) -> tuple[str, bool]:
    ranked = sorted(peers.items(), key=lambda peer: peer[1].seconds)
    target = workload.target[kind] if isinstance(workload.target, dict) else workload.target
    ratio = ranked[0][1].seconds / ours.seconds if ranked else np.nan
    gaps = {label: disagreement(ours.answer, peer.answer) for label, peer in ranked}
    wrong = [
        f"DIFFERS from {k} by {gap:.1e}" for k, gap in gaps.items() if gap > workload.tolerance
    ]
    times = ", ".join(f"{label} {peer.seconds:.3g}" for label, peer in ranked)
    verdict = " ".join([f"{target:g}x", *(["**missed**"] if ratio < target else []), *wrong])
    cells = [workload.name, kind, f"{ours.seconds:.3g}", times, f"{ratio:.1f}x", verdict]
    return f"| {' | '.join(cells)} |", not wrong
