"""The sandbox as a Landlock domain, which needs no install and no namespace. `restrict` puts it into effect."""

import os
import sys
from functools import cached_property
from pathlib import Path

from pawl.workspace.sandbox import project, restrict
from pawl.workspace.sandbox.censor import censor
from pawl.workspace.sandbox.sandbox import Sandbox, graphics_devices

# Of /dev, only these: root could read any file from the disk's own device.
DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


class Landlock(Sandbox):
    hides_secrets = False

    def wrap(self, argv: list[str]) -> list[str]:
        self._stamp = self._take_stamp()
        self._find_secrets()
        devices = [*(f"/dev/{name}" for name in DEVICES), *graphics_devices()]
        rules = {**self._rules(), "/dev": "none", **dict.fromkeys(devices, "write")}
        network = "open" if self.confinement.network else "closed"
        attributes = "frozen" if self.confinement.read_only else "thawed"
        words = [f"{access}:{path}" for path, access in rules.items()]
        return [sys.executable, "-I", "-S", restrict.__file__, network, attributes, *words, "--", *argv]

    def outdated(self, *, busy: bool) -> bool:
        # A new domain could not signal the jobs in the old one, so only a new secret file is worth that.
        is_new = not set(project.secrets(self.root, depth=0)) <= set(self._all_secrets)
        return is_new or (not busy and self._take_stamp() != self._stamp)

    def censored(self, output: str) -> str:
        return censor(output, self.secrets)

    def _needs_scratch(self) -> bool:
        temporary = os.path.realpath(self.environment.get("TMPDIR") or "/tmp")
        return super()._needs_scratch() or temporary in self._split

    @cached_property
    def _split(self) -> list[str]:
        return list(restrict.split_folders(self._rules()))

    def _take_stamp(self) -> object:
        """A new entry of a split folder has no grant."""
        return [os.stat(folder).st_mtime_ns for folder in self._split if os.access(folder, os.F_OK)]

    def _rules(self) -> dict[str, str]:
        return {path: access for path, access in self.layout.items() if not self._costs_too_much(Path(path))}

    def _costs_too_much(self, path: Path) -> bool:
        """Nothing new can be made in a split folder, so a writable one is split only for what needs it."""
        access = self.layout[str(path)]
        if access == "read" and path.parent.is_relative_to(self.root):
            return not Path(self.home).is_relative_to(self.root)
        if access != "none" or self.layout.access(str(path.parent)) != "write":
            return False
        return path.is_socket() or (path.is_relative_to(f"{self.home}/.cache") and not os.path.exists(path))


def works() -> bool:
    """Before version 3 (Linux 6.2), Landlock lets any file be emptied."""
    return restrict.version() >= 3 and os.uname().machine in restrict.MACHINES
