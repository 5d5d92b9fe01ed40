import pytest

import ogive as og


@pytest.fixture(autouse=True)
def default_threads():
    yield
    og.set_threads(None)
