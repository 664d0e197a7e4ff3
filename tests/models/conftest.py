import pytest

from pawl.models import attempt, discovery, http, remote
from tests.models.support import Site


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    """Ports are used again, so one test must not inherit what another learnt about an address."""
    monkeypatch.setattr(attempt, "_answered", set())
    monkeypatch.setattr(remote, "_found", {})


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A test's server shares a busy machine with it. Tests of deadlines set their own."""
    monkeypatch.setattr(attempt, "ERROR_SECONDS", 60)
    monkeypatch.setattr(discovery, "PATIENCE", 60)
    monkeypatch.setattr(http, "CONNECT_SECONDS", 60)


@pytest.fixture
def sites():
    opened = []
    yield lambda *args: opened.append(Site(*args)) or opened[-1]
    for site in opened:
        site.close()


@pytest.fixture
def site(sites):
    return sites()
