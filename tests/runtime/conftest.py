import pytest

from pawl import Agent


@pytest.fixture
def agent(tmp_path):
    """Makes agents that have only the tools which a test gives them."""

    def make(model, *tools, **options):
        return Agent(model, tools=tools, **{"builtin_tools": (), "directory": tmp_path, **options})

    return make
