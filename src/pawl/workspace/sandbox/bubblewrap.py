"""The sandbox as Linux namespaces: its own view of the files, and its own processes."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from shutil import which

from pawl.realpath import realpath
from pawl.workspace.sandbox import project
from pawl.workspace.sandbox.confinement import Confinement
from pawl.workspace.sandbox.layout import Layout
from pawl.workspace.sandbox.sandbox import Sandbox, graphics_devices, succeeds

# As process 1 the keeper cannot be killed from inside, and its end is the end of all.
ISOLATION = ("--unshare-pid", "--as-pid-1", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL")
SYSTEM = ("--dev", "/dev", "--proc", "/proc")


class Bubblewrap(Sandbox):
    dies_with_parent = True

    def __init__(self, confinement: Confinement, environment: Mapping[str, str]) -> None:
        super().__init__(confinement, environment)
        pointers = (path for path in project.powers(self.root) if path.endswith("/commondir"))
        self._forbidden = [path for path in pointers if not os.path.lexists(path)]
        self._watched: list[str] = []

    def wrap(self, argv: list[str]) -> list[str]:
        powers = project.powers(self.root)
        for path in powers:
            if path.endswith("/.git/hooks") and not self.confinement.read_only and realpath(path) == path:
                with suppress(OSError):
                    os.mkdir(path)  # Only what exists can be guarded.
        self._find_secrets()
        self._watched = [*self.layout, *powers, *self._all_secrets]
        self._stamp = self._take_stamp()
        mounts = _mounts(self._with_project_files())
        devices = [word for path in graphics_devices() for word in ("--dev-bind", path, path)]
        network = [] if self.confinement.network else ["--unshare-net"]
        # A hard link cannot cross mounts, and uv would warn of that at every install.
        uv = ["--setenv", "UV_LINK_MODE", self.environment.get("UV_LINK_MODE", "copy")]
        return [_program(), *ISOLATION, *network, *mounts, *devices, *uv, "--", *argv]

    def outdated(self, *, busy: bool) -> bool:
        return self._take_stamp() != self._stamp

    def sweep(self) -> list[str]:
        """Git takes hooks and config from where a `commondir` points. No mount can forbid a file that is not there."""
        return [_remove_pointer(path) for path in self._forbidden if os.access(path, os.F_OK, follow_symlinks=False)]

    def _take_stamp(self) -> object:
        """A mount covers only a file that exists, and falls off when the file is replaced from outside."""
        return list(map(_identity, self._watched)), set(project.secrets(self.root, depth=0))


def works() -> bool:
    """Containers and some distributions forbid the namespaces, so only a trial tells. `--perms` needs version 0.5."""
    trial = [_program(), *ISOLATION, "--ro-bind", "/", "/", *SYSTEM, "--perms", "0", "--tmpfs", "/dev/shm"]
    return succeeds([*trial, "/bin/sh", "-c", ""])


@cache
def _program() -> str:
    # The system's comes first: PATH may lead into a project.
    return which("bwrap", path=os.defpath) or which("bwrap") or "bwrap"


def _mounts(layout: Layout) -> Iterator[str]:
    # A path that has become a link since it was resolved would put its rule somewhere else.
    present = {path: layout[path] for path in layout if os.path.exists(path) and realpath(path) == path}
    sealed = []
    for path, access in sorted(present.items()):
        if access != "none":
            yield from ("--bind" if access == "write" else "--ro-bind", path, path)
        elif os.path.isdir(path):
            passable = any(other.startswith(f"{path}/") for other in present)
            yield from ("--perms", "0111" if passable else "0", "--tmpfs", path)
            sealed.append(path)
        else:
            # The mount allows no device, so opening it fails. To a dotenv loader it is no file, and is skipped.
            yield from ("--ro-bind", os.devnull, path)
        if path == "/":
            yield from SYSTEM
    for path in sealed:
        yield from ("--remount-ro", path)


def _remove_pointer(path: str) -> str:
    """Gives a note for the model."""
    try:
        folder = os.open(os.path.dirname(path), os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            os.unlink(os.path.basename(path), dir_fd=folder)
        finally:
            os.close(folder)
    except OSError:
        return "There is now a .git/commondir, which can point Git at other hooks. Tell the user."
    return "The sandbox removed .git/commondir, which would point Git at other hooks and config."


def _identity(path: str) -> object:
    if not os.access(path, os.F_OK):  # Most are missing, and this is quicker than an exception.
        return None
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, 0 if stat.S_ISDIR(found.st_mode) else found.st_ctime_ns  # Inode numbers are used again.
