from contextlib import closing

import pytest

from tests.fleet.cluster import Fleet, Servers


@pytest.fixture(scope="session")
def servers():
    with closing(Servers()) as servers:
        yield servers


@pytest.fixture
def fleet(tmp_path, servers):
    with closing(Fleet(tmp_path, servers)) as fleet:
        yield fleet
