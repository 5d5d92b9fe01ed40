"""Files, folders, globs and LazyFrames that are read again in every pass."""

import _thread
import io
import threading
import tracemalloc

import numpy as np
import polars as pl
import pytest
from scale_support import JOBS, assert_same, awkward_frame

import ogive as og
from ogive.data import progress
from ogive.data.files import Scan
from ogive.data.sources import as_source

FRAME = awkward_frame()
BOUNDS = [0, 0, 3000, 3001, 7000, 7000, 11_960, 12_000]
KINDS = ["parquet", "csv", "parquet folder", "csv glob", "query"]


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    monkeypatch.setattr("ogive.data.files.scans.SMALL_BYTES", 0)
    monkeypatch.setattr("ogive.data.files.scans.SMALL_VALUES", 0)
    monkeypatch.setattr("ogive.data.files.scans.BATCH_VALUES", 2**13)
    monkeypatch.setattr("ogive.data.files.chunks.CHUNK_BYTES", 2**18)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    (folder / "parts").mkdir()
    FRAME.write_parquet(folder / "all.parquet", row_group_size=2500)
    FRAME.write_csv(folder / "all.csv")
    for number in range(len(BOUNDS) - 1):
        part = FRAME[BOUNDS[number] : BOUNDS[number + 1]]
        part.write_parquet(folder / "parts" / f"{number}.parquet")
        part.write_csv(folder / f"part{number}.csv")
    query = pl.scan_parquet(folder / "parts").filter(pl.col("w") > 0).with_columns(pl.col("y") * 1)
    paths = folder / "all.parquet", str(folder / "all.csv"), folder / "parts", folder / "part*.csv"
    return dict(zip(KINDS, [*paths, query], strict=True))


@pytest.fixture(scope="module")
def expected():
    return {name: job(FRAME) for name, job in JOBS.items()}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("kind", KINDS)
def test_results_equal_those_in_memory(kind, job, inputs, expected):
    assert not as_source(inputs[kind]).in_memory
    assert_same(JOBS[job](inputs[kind]), expected[job])


@pytest.mark.parametrize("kind", ["csv", "parquet folder"])
def test_per_row_results_and_summaries(kind, inputs):
    weights = FRAME["w"].to_numpy()
    fit, plain = (og.lm("y ~ x + z + g", d, weights=weights) for d in (inputs[kind], FRAME))
    assert str(fit.summary()) == str(plain.summary())
    assert_same(fit.augment(), plain.augment())
    assert_same(
        plain.predict(inputs[kind], interval="confidence"),
        plain.predict(FRAME, interval="confidence"),
    )


@pytest.fixture
def reads(monkeypatch):
    """The columns of each batch that is read."""
    found, batches = [], Scan.batches

    def counted(self, columns=None):
        for batch in batches(self, columns):
            found.append((batch.columns, batch.height))
            yield batch

    monkeypatch.setattr(Scan, "batches", counted)
    return found


def test_lm_reads_only_its_columns_and_only_once(inputs, reads):
    og.lm("y ~ x + z", inputs["parquet"]).tidy()
    assert {name for names, _ in reads for name in names} == {"y", "x", "z"}
    assert FRAME.height < sum(rows for _, rows in reads) < 1.3 * FRAME.height


def test_memory_does_not_grow_with_the_rows(tmp_path):
    peaks = []
    for rows in (200_000, 800_000):
        x = np.random.default_rng(0).normal(size=(2, rows))
        pl.DataFrame({"x": x[0], "y": x[1]}).write_parquet(path := tmp_path / f"{rows}.parquet")
        og.glm("y > 0 ~ x", path, "binomial", subset="x > 4")  # imports what it needs
        tracemalloc.start()
        og.glm("y > 0 ~ x", path, "binomial", vcov="HC1").tidy()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 600_000 * 8 / 2


LATE = {
    "lm": lambda d: og.lm("y ~ factor(code)", d).tidy(),
    "glm": lambda d: og.glm("y > 0 ~ factor(code)", d, "binomial").tidy(),
    "distreg": lambda d: og.distreg("y ~ factor(code)", d).tidy(),
    "by": lambda d: og.lm("y ~ x", d, by="code").tidy(),
    "describe": lambda d: og.describe(d, columns=["code", "y"]),
}


@pytest.mark.filterwarnings("ignore:Column 'code'")
@pytest.mark.parametrize("job", LATE)
def test_text_that_comes_late_in_a_column_of_numbers(job, tmp_path):
    code = pl.Series("code", [str(k % 3) for k in range(11_900)] + ["3b"] * 100)
    frame = FRAME.select("y", "x", code)
    frame.write_csv(tmp_path / "late.csv")
    assert_same(LATE[job](tmp_path / "late.csv"), LATE[job](frame))


def test_a_column_that_is_empty_at_first(tmp_path):
    frame = FRAME.with_columns(pl.when(pl.col("x") > 0.5).then(pl.col("g", "z")))
    frame.write_csv(tmp_path / "gaps.csv")
    frame.write_parquet(tmp_path / "gaps.parquet")
    for name in ("gaps.csv", "gaps.parquet"):
        assert_same(JOBS["lm"](tmp_path / name), JOBS["lm"](frame))


CANNOT_STREAM = {
    "loess": lambda d: og.loess("y ~ x", d).fitted,
    "local_quantile": lambda d: og.local_quantile("y ~ x", d, 0.5, radius=1).fitted,
    "by=": lambda d: og.lm("y ~ x", d, by="g").augment(),
}


@pytest.mark.parametrize("name", CANNOT_STREAM)
def test_what_cannot_stream_loads_or_says_so_at_once(name, inputs, monkeypatch, reads):
    assert_same(CANNOT_STREAM[name](inputs["parquet"]), CANNOT_STREAM[name](FRAME))
    monkeypatch.setattr("ogive.data.sources.base.MOST_LOADED_VALUES", 1000)
    reads.clear()
    with pytest.raises(og.OgiveError, match=f"{name}.* cannot stream.*og.read"):
        CANNOT_STREAM[name](inputs["parquet"])
    assert sum(rows for _, rows in reads) < FRAME.height


def test_a_file_that_has_changed_gives_no_per_row_results(tmp_path):
    FRAME.write_parquet(path := tmp_path / "a.parquet")
    fit = og.lm("y ~ x", path)
    FRAME[:100].write_parquet(path)
    with pytest.raises(og.OgiveError, match="changed since"):
        fit.residuals()
    assert fit.nobs == FRAME.height


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_pass_within_a_few_blocks(threads, inputs, monkeypatch):
    monkeypatch.setattr("ogive.data.files.scans.BATCH_VALUES", 1)
    FRAME.write_parquet(folder := inputs["parquet"].with_name("long.parquet"))
    query, calls = pl.concat([pl.scan_parquet(folder)] * 20), []

    def interrupting(x):
        calls.append(len(x))
        if len(calls) == 10:
            _thread.interrupt_main()
        return x

    og.set_threads(threads)
    with pytest.raises(KeyboardInterrupt):
        og.lm("y ~ interrupting(x)", query, env={"interrupting": interrupting})
    assert sum(calls) < 2 * FRAME.height
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("ogive")]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("screen", "quiet", "is_shown"),
    [(Terminal, 0, True), (Terminal, 60, False), (io.StringIO, 0, False)],
)
def test_progress_shows_on_a_terminal_after_a_while(screen, quiet, is_shown, inputs, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    monkeypatch.setattr(progress, "_work", progress._Work())
    monkeypatch.setattr("sys.stderr", stderr := screen())
    og.glm("event ~ x", inputs["parquet"], "binomial")
    assert ("Rows, pass 3" in stderr.getvalue()) == is_shown == bool(stderr.getvalue())


@pytest.mark.parametrize(
    ("unit", "counts"), [("D", "day"), ("M", "day"), ("m", "second"), ("ns", "second")]
)
def test_the_unit_of_a_time_column(unit, counts):
    times = np.array(["2020-01-01T00:01"]).astype("M8[m]").astype(f"M8[{unit}]")
    source = as_source({"t": times, "listed": list(times), "x": [1]})
    assert [source.time_unit(name) for name in source.names] == [counts, counts, None]
    if unit != "M":
        frame = pl.DataFrame({"t": times.astype("M8[D]" if unit == "D" else "M8[us]")})
        for data in (frame, frame.to_arrow(), frame.lazy()):
            assert as_source(data).time_unit("t") == counts
