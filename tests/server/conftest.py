import pytest

from tests.server.served import Served

MODEL = "anthropic/claude-sonnet-4-5"


@pytest.fixture
def serve(pawl):
    """Starts the server with these settings."""
    started = []

    def serve(*args, **settings):
        pawl.configure(model=MODEL, **settings)
        started.append(Served(pawl, *args))
        return started[-1]

    yield serve
    for served in started:
        served.stop()
