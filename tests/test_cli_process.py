"""What only a real process shows: pipes, signals, the status and what is imported."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

import ogive as og

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    og.datasets.load("cars").write_csv("cars.csv")
    og.lm("dist ~ speed", "cars.csv").save("m.json")


def start(*arguments, python=(), **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, *python, "-m", "ogive", *arguments], **pipes | options)


def test_a_small_fit_imports_nothing_heavy():
    process = start("lm", "dist ~ speed", "-", python=["-X", "importtime"])
    out, imports = process.communicate(og.datasets.load("cars").write_csv().encode())
    assert process.returncode == 0 and b"3.9324" in out
    names = {line.rpartition("|")[2].strip() for line in imports.decode().splitlines()}
    heavy = {"pandas", "numba", "matplotlib", "scipy.stats", "pyarrow", "numpy.f2py.rules"}
    assert "polars" in names and not names & heavy


def test_standard_input_is_protected_like_any_other():
    with open("cars.csv") as stream:
        process = start("lm", "dist ~ speed", "-", "--save", "cars.csv", stdin=stream)
        out, error = process.communicate()
    assert (process.returncode, out, error.count(b"\n")) == (1, b"", 1)
    assert b"is an input" in error


@pytest.mark.parametrize(
    "arguments", [("predict", "m.json", "cars"), ("lm", "dist ~ speed", "cars", "--save", "a.json")]
)
def test_a_closed_pipe_is_quiet_and_costs_no_file(arguments):
    with start(*arguments) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert os.path.exists("a.json") == ("--save" in arguments)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_quiet_and_leaves_no_file(number):
    pl.DataFrame({"speed": np.arange(5 * 10**6) % 25}).write_parquet("new.parquet")
    before = set(os.listdir())
    process = start("predict", "m.json", "new.parquet", "--quantiles", ".1,.9", "-o", "out.json")
    while set(os.listdir()) == before and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(number)
    assert (process.communicate(), process.returncode) == ((b"", b""), 128 + number)
    assert set(os.listdir()) == before


def test_long_work_shows_progress_on_a_terminal():
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    code = "import ogive.cli, ogive.data.progress as p; p.QUIET_SECONDS = 0; ogive.cli.main()"
    arguments = [sys.executable, "-c", code, "predict", "m.json", "cars"]
    done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=terminal, check=True)
    os.write(terminal, b"end")
    assert b"Rows" in os.read(screen, 1000) and done.stdout.startswith(b"speed,dist,fit")
    os.close(screen), os.close(terminal)


def test_a_terminal_that_knows_only_ascii():
    process = start("lm", "dist ~ speed", "cars", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"0 '***' 0.001" in process.communicate()[0]
