"""Time Ogive and its peers on the same data, and check that their answers agree."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

THREADS = 2
SECONDS = 1.0  # spent on repeats of each contestant
PATIENCE = 60.0  # an R peer is stopped after so many seconds, which are then a lower bound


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
    limit: float = np.nan  # in seconds, for a workload that has no peer


class Timing(NamedTuple):
    seconds: float
    answer: Any
    was_stopped: bool = False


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
    for name in ("started", "result"):
        (folder / name).unlink(missing_ok=True)
    with (folder / "log").open("w") as log:
        command = ["Rscript", script, folder / "job.json"]
        run = subprocess.Popen(command, stdout=log, stderr=log, process_group=0)
        try:
            # Setting up, the first run and the repeats each have their own allowance.
            is_patient = all(_waited(run, folder / name) for name in ("started", "result", "never"))
        finally:
            with suppress(ProcessLookupError):  # a child left running would slow all that follows
                os.killpg(run.pid, signal.SIGKILL)
    if is_patient and run.returncode:
        raise Unavailable(" ".join((folder / "log").read_text().split())[-300:])
    if not (folder / "started").exists():
        raise Unavailable("setting up took too long")
    if not (folder / "result").exists():
        return Timing(PATIENCE, None, was_stopped=True)
    seconds, *answer = np.fromfile(folder / "result")
    return Timing(seconds, answer or None)


def _waited(run: subprocess.Popen, sign: Path) -> bool:
    """Whether the process ended, or wrote that file, in time."""
    deadline = time.perf_counter() + PATIENCE * (1 if sign.name == "result" else 2)
    while run.poll() is None and not sign.exists():
        if time.perf_counter() > deadline:
            return False
        time.sleep(0.05)
    return True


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
    finite = np.isfinite(b)
    if (a != b)[np.isinf(b)].any():
        return np.inf
    return float(np.abs(a[finite] - b[finite]).max(initial=0) / (np.abs(b[finite]).max() or 1))


class Result(NamedTuple):
    """One workload, timed."""

    workload: Workload
    ours: dict[str, Timing]  # by input
    peers: dict[str, Timing]

    def ratios(self) -> dict[str, float]:
        """For each input, the time of the fastest peer, or else the limit, over ours."""
        best = min((peer.seconds for peer in self.peers.values()), default=self.workload.limit)
        return {kind: best / timing.seconds for kind, timing in self.ours.items()}

    def target(self, kind: str) -> float:
        target = self.workload.target
        return target[kind] if isinstance(target, dict) else target

    def is_missed(self) -> bool:
        return any(ratio < self.target(kind) for kind, ratio in self.ratios().items())

    def is_missed_slightly(self) -> bool:
        """By less than a millisecond: the fixed cost of a call in Python."""
        ratios = self.ratios()
        losses = (it.seconds * (1 - ratios[k] / self.target(k)) for k, it in self.ours.items())
        return self.is_missed() and max(losses) < 1e-3

    def disagreements(self) -> list[str]:
        gaps = {
            label: max(disagreement(own.answer, peer.answer) for own in self.ours.values())
            for label, peer in self.peers.items()
        }
        tolerance = self.workload.tolerance
        return [f"DIFFERS from {k} by {gap:.1e}" for k, gap in gaps.items() if gap > tolerance]

    def row(self) -> str:
        ranked = sorted(self.peers.items(), key=lambda peer: peer[1].seconds)
        targets = dict.fromkeys(f"{self.target(kind):g}x" for kind in self.ours)
        verdict = [", ".join(targets), *["**missed**"] * self.is_missed(), *self.disagreements()]
        over = ">" if ranked and ranked[0][1].was_stopped else ""
        cells = [
            self.workload.name,
            ", ".join(f"{kind} {timing.seconds:.3g}" for kind, timing in self.ours.items()),
            ", ".join(f"{k} {'>' * peer.was_stopped}{peer.seconds:.3g}" for k, peer in ranked)
            or ("" if np.isnan(self.workload.limit) else f"limit {self.workload.limit:g}"),
            ", ".join(f"{over}{r:.{1 if r > 2 else 2}f}x" for r in self.ratios().values() if r > 0),
            " ".join(verdict),
        ]
        return f"| {' | '.join(cells)} |"


def run(workload: Workload, chosen_peers: list[str] | None = None) -> Result:
    frame, ours, peers = workload.data(), {}, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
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
    return Result(workload, ours, peers)
