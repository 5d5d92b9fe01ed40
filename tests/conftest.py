import signal

import pytest

import ogive as og

# A shell starts background jobs deaf to Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def default_threads():
    yield
    og.set_threads(None)
