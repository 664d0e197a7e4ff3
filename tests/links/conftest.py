import contextlib
import json
import os
import sys
import time
from pathlib import Path

import pytest

from pawl import Agent
from pawl.core.stream import Notice
from pawl.testing import ScriptedModel, says

SERVERS = Path(__file__).with_name("servers")
KEY = "sk-dummy-0123456789abcdef"


class Bench:
    """A project, the user's config, and runs of the library in them."""

    key = KEY

    def __init__(self, folder):
        self.folder, self.notices, self.events = folder, [], []

    def configure(self, **settings):
        self.write(Path.home() / ".config/pawl/pawl.json", json.dumps(settings))

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def text(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def logged(self, word):
        return [line.split()[1] for line in self.text("log").splitlines() if line.startswith(word)]

    def command(self, server, *arguments):
        return [
            sys.executable,
            "-I",
            "-S",
            str(self.write(f"{server}.srv", (SERVERS / f"{server}.py").read_text())),
            *arguments,
        ]

    def agent(self, *replies, **options):
        self.model = ScriptedModel(*replies, then=iter(lambda: says("Done."), None))
        env = {**os.environ, "ANTHROPIC_API_KEY": KEY}
        return Agent(self.model, directory=self.folder, env=env, **options)

    @contextlib.asynccontextmanager
    async def session(self, *replies, latest=False, **options):
        async with self.agent(*replies, **options).session(latest=latest) as session:
            session.listen(self.events.append)
            session.listen(lambda event: isinstance(event, Notice) and self.notices.append(event.text))
            yield session

    async def run(self, *replies, **options):
        """Returns the text of each result."""
        async with self.session(*replies, **options) as session:
            self.stopped = await session.run("Go.")
        return [result.output for result in self.model.results] if self.model.requests else []

    @property
    def offered(self):
        return {spec.name: spec for spec in self.model.requests[0].tools}

    def processes(self):
        """Those that work in the project."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (entry / "cwd").readlink().is_relative_to(self.folder):
                    found.append(int(entry.name))
        return found

    def until(self, condition):
        while not condition():
            time.sleep(0.02)


@pytest.fixture
def bench(pawl, monkeypatch):
    """It shares its project and home with the `pawl` fixture."""
    monkeypatch.setattr("pawl.app.features.mcp.UNEXPLAINED_WAIT", 60)  # Or a busy machine would add a notice.
    return Bench(pawl.project)
