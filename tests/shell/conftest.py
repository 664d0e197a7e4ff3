import asyncio
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from pawl.ports import Context
from pawl.tools.bash import Bash
from pawl.tools.job import Job
from pawl.workspace.sandbox import Confinement, sandbox_kind
from pawl.workspace.shelf import FolderShelf
from pawl.workspace.shell import Shell


class Bench:
    """A shell in a scratch project, used through its two tools."""

    def __init__(self, root, shelf, kind):
        self.root, self.kind = root, kind
        self.environment = {name: os.environ[name] for name in ("HOME", "PATH")}
        self.shell = Shell(root, FolderShelf(shelf), self.environment, Confinement(root, kind))

    def sibling(self, **variables):
        """The shell of another session in the same project."""
        return Shell(self.root, self.shell.shelf, self.environment | variables, self.shell.confinement)

    def confine(self, **changes):
        self.shell.confinement = replace(self.shell.confinement, **changes)

    async def call(self, command, context=None, **arguments):
        tool = Bash(self.shell)
        return await tool.run(tool.parse({"command": command, **arguments}), context or Context())

    async def run(self, command, context=None, **arguments):
        return (await self.call(command, context, **arguments)).text

    async def succeeds(self, command):
        return (await self.call(command)).details["exit"] == 0

    async def job(self, action, **arguments):
        tool = Job(self.shell)
        return (await tool.run(tool.parse({"action": action, **arguments}), Context())).text

    def git(self, *arguments):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def sleepers(self):
        """The `sleep` processes that work in this project."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").readlink() == self.root and (process / "comm").read_text() == "sleep\n":
                    found.append(int(process.name))
        return found

    async def until(self, holds):
        async with asyncio.timeout(30):
            while not holds():
                await asyncio.sleep(0.02)


@pytest.fixture
def kind():
    return "off"


@pytest.fixture
async def bench(kind, tmp_path):
    if kind != "off" and not sandbox_kind(kind):
        pytest.skip(f"{kind} does not work on this machine")
    root = tmp_path.resolve() / "my app é"
    root.mkdir()
    bench = Bench(root, tmp_path / "shelf", kind)
    yield bench
    await bench.shell.close()
