import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pawl.realpath import realpath

LINKS = {"up": "..", "dangling": "missing/x", "loop": "loop", "deep": "folder/inner", "root": "/"}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    top = tmp_path_factory.mktemp("links")
    (top / "folder/inner").mkdir(parents=True)
    (top / "file (deleted)").touch()
    os.mkfifo(top / "pipe")
    for name, target in LINKS.items():
        (top / name).symlink_to(target)
    return top


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*LINKS, "folder", "inner", "file (deleted)", "pipe", "missing", "\udcff", "..", ".", ""]))
)
def test_it_agrees_with_the_standard_library(tree, names):
    path = "/".join([str(tree), *names])
    assert realpath(path) == os.path.realpath(path)
    assert realpath(os.fsencode(path)) == os.path.realpath(os.fsencode(path))
