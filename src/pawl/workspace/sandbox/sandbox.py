"""A confinement, put into effect by one kind of sandbox."""

import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping

from pawl.workspace.sandbox import project
from pawl.workspace.sandbox.confinement import Confinement, sandbox_kind
from pawl.workspace.sandbox.layout import Layout, lay_out
from pawl.workspace.sandbox.refusals import explain_refusal


class Sandbox(ABC):
    dies_with_parent = False  # Whether the sandbox itself ends all that is in it when pawl dies.
    hides_secrets = True

    def __init__(self, confinement: Confinement, environment: Mapping[str, str]) -> None:
        self.confinement, self.environment = confinement, environment
        self.root = os.path.realpath(confinement.root)
        self.home = os.path.realpath(environment.get("HOME") or os.path.expanduser("~"))
        # Resolved once: a command could later put a link where a writable folder was.
        self.layout = lay_out(confinement, self.root, self.home, environment)
        self.variables: dict[str, str] = {}
        self.secrets: list[str] = []  # The project's files that are kept from commands, as of `wrap`.
        self._untracked: list[str] = []  # With those that a rule opens.
        self._all_secrets: list[str] = []  # And with those that Git tracks.
        self._stamp: object = None  # What `outdated` compares.
        if not confinement.read_only and "UV_TOOL_DIR" not in environment:
            # `uvx` must write there, and the user's own folder holds programs that are on PATH.
            self.variables["UV_TOOL_DIR"] = f"{self.home}/.cache/uv-tools"
        if self._needs_scratch():
            import tempfile

            scratch = self.variables["TMPDIR"] = os.path.realpath(tempfile.mkdtemp(prefix="pawl-"))
            self.layout[scratch] = "write"

    @abstractmethod
    def wrap(self, argv: list[str]) -> list[str]:
        """A command line that runs `argv` in the sandbox, as the files are now."""

    @abstractmethod
    def outdated(self, *, busy: bool) -> bool:
        """Whether files have changed since `wrap` so that it must be done again. `busy`: jobs run in the old one."""

    def _needs_scratch(self) -> bool:
        """Whether commands cannot make files in the usual temporary folder."""
        return self.confinement.read_only

    def close(self) -> None:
        self.sweep()
        if scratch := self.variables.get("TMPDIR"):
            shutil.rmtree(scratch, ignore_errors=True)

    def censored(self, output: str) -> str:
        """Less the lines of secret files, for a kind that cannot hide those."""
        return output

    def sweep(self) -> list[str]:
        """Removes what commands should not have been able to make, and says so."""
        return []

    def notes(self, command: str, output: str, code: int | None, told_of: set[str]) -> list[str]:
        """What the model should know of the sandbox's part in an outcome. A hidden file is named once a session."""
        notes = [*self.sweep(), *explain_refusal(command, output, code, self.confinement)]
        # A program that loads `.env` skips one that it cannot open, and then fails for want of a variable.
        if code and self.hides_secrets and not told_of.issuperset(self.secrets):
            told_of.update(self.secrets)
            names = ", ".join(os.path.relpath(path, self.root) for path in self.secrets[:5])
            notes.append(
                f"The sandbox hides {names} from commands. If this one needs that, tell the user that the rule "
                '`"permission": {"read": {"*.env*": "allow"}}` opens it.'
            )
        return notes

    def has_new_secrets(self) -> bool:
        """Slower than `outdated`, which looks for them only in the project's top folder."""
        return not set(project.secrets(self.root)) <= set(self._all_secrets)

    def _find_secrets(self) -> None:
        self._all_secrets, opens = project.secrets(self.root), self.confinement.opens
        self._untracked = project.untracked(self.root, self._all_secrets, self.environment)
        self.secrets = [path for path in self._untracked if not (opens and opens(path))]

    def _with_project_files(self) -> Layout:
        layout = Layout(self.layout)
        layout.guard(project.powers(self.root))
        layout.pin()  # Not above secrets: `git mv` cannot move a file into a folder that is a mount.
        layout.guard(self._untracked)  # Leave to read one is not leave to change it.
        layout.hide(self.secrets)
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
