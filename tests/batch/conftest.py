from contextlib import closing

import pytest

from tests.batch.harness import Batch


@pytest.fixture
def batch(tmp_path):
    with closing(Batch(tmp_path)) as batch:
        yield batch
