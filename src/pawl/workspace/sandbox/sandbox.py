"""A confinement, put into effect by one kind of sandbox."""

import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from pawl.workspace.sandbox import project
from pawl.workspace.sandbox.confinement import Confinement, sandbox_kind
from pawl.workspace.sandbox.layout import Layout, lay_out


class Sandbox(ABC):
    dies_with_parent = False  # Whether the sandbox itself ends all that is in it when pawl dies.

    def __init__(self, confinement: Confinement, environment: Mapping[str, str]) -> None:
        self.confinement, self.environment = confinement, environment
        self.root = os.path.realpath(confinement.root)
        self.home = os.path.realpath(environment.get("HOME") or os.path.expanduser("~"))
        # Resolved once: a command could later put a link where a writable folder was.
        self.layout = lay_out(confinement, self.root, self.home, environment)
        self.variables: dict[str, str] = {}
        if self.needs_scratch():
            import tempfile

            scratch = self.variables["TMPDIR"] = os.path.realpath(tempfile.mkdtemp(prefix="pawl-"))
            self.layout[scratch] = "write"

    @abstractmethod
    def wrap(self, argv: list[str]) -> list[str]:
        """A command line that runs `argv` in the sandbox, as the files are now."""

    @abstractmethod
    def outdated(self, *, busy: bool) -> bool:
        """Whether files have changed since `wrap` so that it must be done again. `busy`: jobs run in the old one."""

    def needs_scratch(self) -> bool:
        """Whether commands cannot make files in the usual temporary folder."""
        return self.confinement.read_only

    def close(self) -> None:
        if scratch := self.variables.get("TMPDIR"):
            shutil.rmtree(scratch, ignore_errors=True)

    def with_project_files(self, secrets: Iterable[str]) -> Layout:
        layout = Layout(self.layout)
        layout.guard(project.powers(self.root))
        layout.pin()  # Not above secrets: `git mv` cannot move a file into a folder that is a mount.
        layout.hide(project.untracked(self.root, secrets, self.environment))
        return layout


def open_sandbox(confinement: Confinement, environment: Mapping[str, str]) -> Sandbox | None:
    match sandbox_kind(confinement.kind):
        case "bubblewrap":
            from pawl.workspace.sandbox.bubblewrap import Bubblewrap

            return Bubblewrap(confinement, environment)
        case "landlock":
            from pawl.workspace.sandbox.landlock import Landlock

            return Landlock(confinement, environment)
        case "seatbelt":
            from pawl.workspace.sandbox.seatbelt import Seatbelt

            return Seatbelt(confinement, environment)
        case None:
            return None


def graphics_devices() -> list[str]:
    return [f"/dev/{name}" for name in os.listdir("/dev") if name.startswith(("nvidia", "dri", "kfd", "dxg"))]


def succeeds(trial: list[str]) -> bool:
    try:
        return subprocess.run(trial, env={}, input=b"", capture_output=True, timeout=10).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
