import pytest
from helpers.lazy_sources import use_batches_of


@pytest.fixture(autouse=True)
def _short_batches(monkeypatch):
    use_batches_of(200, monkeypatch)
