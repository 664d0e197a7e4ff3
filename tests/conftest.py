import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gauntlet.agents import Pawl
from gauntlet.model import Model
from gauntlet.trial import Trial

settings.register_profile(
    "pawl", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("pawl")

os.environ.setdefault("PAWL", str(Path(sys.executable).with_name("pawl")))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder, and none of the settings or keys of whoever runs the tests."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("PAWL_", "OPENCODE_", "XDG_", "ANTHROPIC_", "OPENAI_", "GIT_")) or name.endswith(
            "_API_KEY"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def server():
    """The gauntlet's scripted model, on loopback."""
    model = Model(Pawl().translate)
    yield model
    model.close()


@pytest.fixture
def trial():
    """The installed command, a scripted model, a scratch repository and a scratch home folder."""
    with Trial(Pawl()) as trial:
        yield trial
