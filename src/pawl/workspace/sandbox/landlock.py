"""The sandbox as a Landlock domain, which needs no install and no namespace. `restrict` puts it into effect."""

import os
import sys

from pawl.workspace.sandbox import restrict
from pawl.workspace.sandbox.sandbox import Sandbox

# Of /dev, only these: root could read any file from the disk's own device.
DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "dri", "kfd", "dxg")


class Landlock(Sandbox):
    def wrap(self, argv: list[str]) -> list[str]:
        self._split = list(restrict.split_folders(dict(self.layout)))
        self._stamp = self._take_stamp()
        devices = [name for name in os.listdir("/dev") if name in DEVICES or name.startswith("nvidia")]
        rules = {**self.layout, "/dev": "none", **{f"/dev/{name}": "write" for name in devices}}
        network = "open" if self.confinement.network else "closed"
        words = [f"{access}:{path}" for path, access in rules.items()]
        return [sys.executable, "-I", "-S", restrict.__file__, network, *words, "--", *argv]

    def outdated(self, *, busy: bool) -> bool:
        # An old domain only grants too little, and a new one could not signal the jobs in the old.
        return not busy and self._take_stamp() != self._stamp

    def needs_scratch(self) -> bool:
        temporary = {os.path.realpath(path) for path in ("/tmp", self.environment.get("TMPDIR") or "/tmp")}
        return super().needs_scratch() or not temporary.isdisjoint(restrict.split_folders(dict(self.layout)))

    def _take_stamp(self) -> object:
        """A new entry of a split folder has no grant."""
        return [os.stat(folder).st_mtime_ns for folder in self._split if os.path.exists(folder)]


def works() -> bool:
    """Before version 3 (Linux 6.2), Landlock lets any file be emptied."""
    return restrict.version() >= 3 and os.uname().machine in restrict.MACHINES
