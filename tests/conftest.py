import gc
import signal

import pytest

import ogive as og
from ogive.data import threads

# A shell starts background jobs deaf to Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def default_threads():
    yield
    og.set_threads(None)
    if threads._thread.blas.is_held:  # by the traceback of a command that has failed
        gc.collect()
    assert not threads._thread.blas.is_held, "an unfinished pass still limits BLAS"
