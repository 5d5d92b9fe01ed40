"""Dask frames on a real cluster of worker processes, which these tests start on loopback."""

import os
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scale_support import JOBS, assert_same, awkward_frame

import ogive as og
from ogive.solvers.scoring.survey import Offer, survey

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")

FRAME = awkward_frame().to_pandas()
BOUNDS = [0, 0, 3000, 3001, 7000, 7000, 11_960, 12_000]


@cache
def expected(job):
    return JOBS[job](FRAME)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "silence_logs": 50}
    addresses = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Even without a dashboard, the scheduler serves some pages, by default on a fixed port.
    pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options, **addresses, scheduler_kwargs=pages) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Uneven partitions on disk, the first and another of them empty."""
    folder = tmp_path_factory.mktemp("parts")
    for number in range(len(BOUNDS) - 1):
        FRAME[BOUNDS[number] : BOUNDS[number + 1]].to_parquet(folder / f"{number}.parquet")
    return dd.read_parquet(folder)


@pytest.mark.parametrize("job", JOBS)
def test_results_equal_those_in_memory(client, data, job):
    assert_same(JOBS[job](data), expected(job))


def sent_by_workers(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def long_table():
    def part(seed):
        values = np.random.default_rng(seed).normal(size=(500_000, 3))
        return pd.DataFrame(values, columns=["y", "x", "z"])

    return dd.from_map(part, range(8))


def test_only_a_small_sample_travels_for_a_glm(client):
    fit = og.glm("y > 0 ~ x + z", long_table(), "binomial")
    drawn = survey(fit.training.rows.map(Offer.of), fit.family).sample
    assert 0 < drawn.reduce(lambda rows: rows.x.size) < 4_000_000 / 100


def test_the_table_never_travels(client):
    data, before = long_table(), sent_by_workers(client)
    fit = og.lm("y ~ x + z", data, vcov="HC1")
    assert abs(fit.residuals().mean().compute()) < 1e-12
    assert len(fit.augment().columns) == 9
    assert sent_by_workers(client) - before < 4_000_000 * 3 * 8 / 200


def test_a_frame_from_the_clients_memory_is_sent_once(client, monkeypatch):
    import cloudpickle

    sizes, get = [], client.get

    def measured(self, graph, keys, **options):
        sizes.append(len(cloudpickle.dumps(graph)))
        return get(graph, keys, **options)

    monkeypatch.setattr(distributed.Client, "get", measured)
    assert_same(JOBS["glm"](dd.from_pandas(FRAME, npartitions=3)), expected("glm"))
    assert len(sizes) > 5 and max(sizes[1:]) < sizes[0] / 10


def test_the_first_bad_row_is_named_as_in_memory(client, data):
    messages = []
    for given in (data, FRAME):
        with pytest.raises(og.OgiveError, match="not a number in row") as error:
            og.lm("y ~ log(-x)", given)
        messages.append(str(error.value))
    assert messages[0] == messages[1]


def test_results_stay_beside_their_rows_after_a_shuffle(client, data):
    fit = og.lm("y ~ x", FRAME)
    table = fit.augment(data.shuffle("firm")).compute()
    assert_same(table[".fitted"].to_numpy(), fit.predict(table))


class Killer(distributed.SchedulerPlugin):
    """Kills the next worker to finish a task, which then holds a result and has more to do."""

    def __init__(self, cluster):
        self.pids = {nanny.worker_address: nanny.pid for nanny in cluster.workers.values()}
        self.killed = None

    def transition(self, key, start, finish, *arguments, worker=None, **options):
        if finish == "memory" and self.killed is None:
            self.killed = worker
            os.kill(self.pids[worker], getattr(signal, "SIGKILL", signal.SIGTERM))


def test_results_are_the_same_when_a_worker_is_killed_in_mid_fit(client, data, monkeypatch):
    scheduler, killer = client.cluster.scheduler, Killer(client.cluster)
    # All jobs run at once, and wait for each other before their fourth trip to the cluster.
    midway = threading.Barrier(len(JOBS), lambda: scheduler.add_plugin(killer), timeout=60)
    trips, get = Counter(), distributed.Client.get

    def counted(*arguments, **options):
        trips[threading.get_ident()] += 1
        if trips[threading.get_ident()] == 4:
            midway.wait()
        return get(*arguments, **options)

    monkeypatch.setattr(distributed.Client, "get", counted)
    with ThreadPoolExecutor(len(JOBS)) as pool:
        found = list(pool.map(lambda job: job(data), JOBS.values()))
    assert killer.killed is not None and killer.killed not in scheduler.workers
    for job, table in zip(JOBS, found, strict=True):
        assert_same(table, expected(job))
