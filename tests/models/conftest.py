import pytest

from pawl.models import attempt, remote
from tests.models.support import Site


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    """Ports are used again, so one test must not inherit what another learnt about an address."""
    monkeypatch.setattr(attempt, "_answered", set())
    monkeypatch.setattr(remote, "_found", {})


@pytest.fixture
def sites():
    opened = []
    yield lambda *args: opened.append(Site(*args)) or opened[-1]
    for site in opened:
        site.close()


@pytest.fixture
def site(sites):
    return sites()
