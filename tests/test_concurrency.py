"""Fits in many threads and processes, and what they do to the caller's settings."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.linalg  # noqa: F401 (it brings a second BLAS)
from scale_support import JOBS, assert_same, awkward_frame
from threadpoolctl import threadpool_info, threadpool_limits

import ogive as og
from ogive.data import cpus, threads

can_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")

FRAME = awkward_frame(6000)
ALL_JOBS = JOBS | {
    "loess": lambda d: og.loess("y ~ x", d, span=0.3).fitted,
    "local_quantile": lambda d: og.local_quantile("y ~ x", d, 0.3, radius=0.5).fitted,
    "groups": lambda d: og.glm("count ~ x", d, "poisson", by="year").tidy(),
}


@cache
def expected(job):
    return ALL_JOBS[job](FRAME)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr("ogive.data.sources.base.MOST_BLOCK_ROWS", 2048)


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def test_many_threads_at_once_agree_and_leave_blas_as_it_was():
    jobs = [*ALL_JOBS] * 3
    og.set_threads(2)
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(8) as pool:
        before = blas_threads()
        found = list(pool.map(lambda job: ALL_JOBS[job](FRAME), jobs, timeout=300))
        assert blas_threads() == before
    for job, result in zip(jobs, found, strict=True):
        assert_same(result, expected(job), 1e-11)


def test_blas_is_restored_when_the_last_thread_out_was_not_the_first_in():
    before, limit = blas_threads(), threads.single_blas_thread
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as last:
        for thread, move in ((first, limit.__enter__), (last, limit.__enter__)):
            thread.submit(move).result()
        first.submit(limit.__exit__).result()
        assert last.submit(blas_threads).result() == {1}
        last.submit(limit.__exit__).result()
        assert blas_threads() == before
        with threadpool_limits(3, "blas"):  # the caller can still change it
            assert blas_threads() == {3}


def test_a_blas_with_a_setting_for_each_thread(monkeypatch):
    class PerThread(threading.local):
        filepath, num_threads = "mkl", 8

        def set_num_threads(self, count):
            self.num_threads = count

    library = PerThread()
    monkeypatch.setattr(threads, "_blas_libraries", lambda _: ([], [library]))
    og.set_threads(2)
    assert set(threads.parallel_map(lambda _: library.num_threads, range(9))) == {1}
    assert library.num_threads == 8


def test_one_fit_serves_many_threads():
    fit = og.glm("count ~ x + g", FRAME, "poisson")
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda _: (str(fit.summary()), fit.fitted.sum()), range(12)))
    assert len(set(found)) == 1


def forked(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(timeout=120)


def all_jobs(data):
    by_group = og.lm("y ~ x", data, by=["g", "event"])
    tables = {"augment": og.lm("y ~ x + g", data).augment(), "by": by_group.augment()}
    return {job: run(data) for job, run in ALL_JOBS.items()} | tables


@can_fork
@pytest.mark.parametrize("kind", ["polars", "pandas", "dict"])
def test_a_child_forked_after_fits_gives_the_same_answers(kind):
    text = FRAME.with_columns(pl.when(pl.col("w") > 0.51).then(pl.col("year", "event")))
    data = {"pandas": text.to_pandas(), "dict": text.to_dict(as_series=False)}.get(kind, text)
    wanted = all_jobs(data)
    for job, result in forked(all_jobs, data).items():
        assert_same(result, wanted[job])


@can_fork
def test_a_forked_child_codes_long_text_columns():
    long = pl.concat([FRAME] * 40).with_columns(pl.col("year").cast(pl.Categorical))
    wanted = og.lm("y ~ g + year", long).tidy()
    assert_same(forked(og.lm, "y ~ g + year", long).tidy(), wanted)


def from_files(small, large):
    fits = [og.lm("y ~ x + g", small), og.lm("y ~ x + g", large)]
    assert [fit.training.source.in_memory for fit in fits] == [True, False]
    with pytest.raises(og.OgiveError, match="absent.csv"):
        og.read(small.with_name("absent.csv"))
    return [*(fit.tidy() for fit in fits), og.datasets.load("cars")]


@can_fork
def test_a_forked_child_reads_files_though_polars_has_lost_its_threads(tmp_path, monkeypatch):
    FRAME.write_csv(tmp_path / "small.csv")
    FRAME.write_parquet(tmp_path / "large.parquet")
    with monkeypatch.context() as patch:
        patch.setattr("ogive.data.files.scans.SMALL_VALUES", 0)
        given = tmp_path / "small.csv", og.scan(tmp_path / "large.parquet")
    for found, wanted in zip(forked(from_files, *given), from_files(*given), strict=True):
        assert_same(found, wanted)


@can_fork
def test_a_child_forked_in_the_middle_of_a_pass_gets_its_blas_back():
    inside, done = threading.Event(), threading.Event()

    def waiting(x):
        if threading.current_thread().name.startswith("ogive"):
            inside.set()
            done.wait(60)
        return x

    og.set_threads(2)
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(1) as background:
        fit = background.submit(og.lm, "y ~ waiting(x)", FRAME, env={"waiting": waiting})
        try:
            assert inside.wait(60) and blas_threads() == {1}
            assert forked(blas_threads) == {3}
            coef = forked(og.lm, "y ~ x", FRAME["y", "x"]).coef
        finally:
            done.set()
        assert list(fit.result().coef.values()) == pytest.approx(list(coef.values()))


def test_a_spawned_process_gives_the_same_answers(monkeypatch):
    import scale_support

    monkeypatch.syspath_prepend(Path(scale_support.__file__).parent)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found = pool.starmap_async(scale_support.run_job, [(job, FRAME) for job in JOBS]).get(120)
    for job, result in zip(JOBS, found, strict=True):
        assert_same(result, expected(job))


def watched_fit(rows):
    """The threads that worked on a fit, and the BLAS settings that they saw."""
    seen = []

    def watch(x):
        if len(x):
            seen.append((threading.get_ident(), max(blas_threads())))
        return x

    fit = og.lm("y ~ watch(x)", FRAME[:rows], env={"watch": watch})
    fit.predict(FRAME[:rows])
    return {thread for thread, _ in seen}, max(blas for _, blas in seen)


@pytest.mark.parametrize("rows", [100, 6000])
@pytest.mark.parametrize("how", ["function", "variable"])
def test_the_cap_holds_for_our_threads_and_for_blas(rows, how, monkeypatch):
    og.set_threads(1) if how == "function" else monkeypatch.setenv("OGIVE_THREADS", "1")
    with threadpool_limits(4, "blas"):
        assert watched_fit(rows) == ({threading.get_ident()}, 1)
        assert blas_threads() == {4}


def test_a_kept_traceback_does_not_hold_blas():
    def cut_short():
        squares = threads.parallel_map(np.square, range(10))
        raise KeyError(next(squares))

    with threadpool_limits(4, "blas"):
        with pytest.raises(KeyError) as kept:
            threads.capped(cut_short)
        assert kept.tb is not None
        assert blas_threads() == {4}


def test_the_cap_never_raises_the_callers_own_limit(monkeypatch):
    monkeypatch.setattr(threads, "_CPUS", 4)  # a cap of all the CPUs or more leaves BLAS alone
    og.set_threads(3)
    for own, allowed in ((2, 2), (4, 3)):
        with threadpool_limits(own, "blas"):
            assert watched_fit(100)[1] == allowed


def test_blas_is_restored_and_threads_end_after_a_refusal():
    gc.collect()  # the tracebacks of earlier tests keep their passes, and those their idle threads
    og.set_threads(2)
    with threadpool_limits(3, "blas"):
        with pytest.raises(og.OgiveError, match="not a number"):
            og.lm("y ~ log(1 - x)", FRAME)
        assert blas_threads() == {3}
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("ogive")]


def test_the_thread_count_does_not_change_a_single_bit():
    found = []
    for count in (1, 2, 5):
        og.set_threads(count)
        found.append(JOBS["cluster"](FRAME))
    assert found[0].equals(found[1]) and found[0].equals(found[2])


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_a_bad_cap_is_refused(count, monkeypatch):
    with pytest.raises(og.OgiveError, match="whole number"):
        og.set_threads(count)
    og.set_threads(np.int64(2))
    og.set_threads(None)
    monkeypatch.setenv("OGIVE_THREADS", f"{count}.")
    with pytest.raises(og.OgiveError, match="OGIVE_THREADS"):
        og.get_threads()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_the_default_follows_affinity(monkeypatch):
    monkeypatch.delenv("OGIVE_THREADS", raising=False)
    code = "import os, ogive; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert (
        subprocess.check_output([sys.executable, "-c", code + "print(ogive.get_threads())"])
        == b"1\n"
    )


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("0::/hidden", {"cpu.max": "20000 100000"}, 1),
        (
            "5:memory:/x\n4:cpu,cpuacct:/x",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("", {}, None),
    ],
)
def test_a_containers_quota_is_read(groups, files, quota, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n" * bool(text))
    assert cpus.cpu_quota(tmp_path) == quota


def test_the_default_follows_the_quota(monkeypatch):
    monkeypatch.delenv("OGIVE_THREADS", raising=False)
    monkeypatch.setattr(cpus, "cpu_quota", lambda: 1)
    with threadpool_limits(4, "blas"):
        assert og.get_threads() == watched_fit(100)[1] == 1
