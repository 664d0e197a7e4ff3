"""Sorts the file system into the project, temporary folders, the system, and what belongs to the user."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from pawl.core import places
from pawl.core.places import within
from pawl.realpath import realpath

Zone = Literal["project", "lent", "shelf", "temporary", "system", "private"]
"""The user "lent" a folder in the config. The "shelf" is what pawl itself sends the model to read."""


class Zones:
    """Every path that it is asked about is absolute, with its links resolved."""

    def __init__(
        self,
        project: Sequence[Path],
        readable: Sequence[Path],
        writable: Sequence[Path],
        closed: Sequence[Path],
        powers: Sequence[Path],
    ) -> None:
        self.root = realpath(project[0])
        self.home = realpath(Path.home())
        self.temporary = os.environ.get("TMPDIR") or "/tmp"
        self._readable, self._writable, self._config = readable, writable, powers
        self._project = [realpath(folder) for folder in project]
        self._closed = _prefixes(closed)
        self._credentials = _prefixes(self._at_home(places.HOME_CREDENTIALS + places.HOME_REGISTRY_SETTINGS))

    @cached_property
    def _zones(self) -> dict[str, Zone]:
        layers: list[tuple[Zone, Iterable[str | Path]]] = [
            ("system", [*places.SYSTEM_FOLDERS, sys.base_prefix, *self._at_home(places.HOME_TOOLCHAINS)]),
            ("private", [self.home, *_main_checkout(self.root)]),
            ("temporary", [*places.TEMPORARY_FOLDERS, self.temporary]),
            ("shelf", self._readable),
            ("lent", self._writable),
        ]
        return {realpath(folder): zone for zone, folders in layers for folder in folders}

    @cached_property
    def _powers(self) -> tuple[str, ...]:
        return _prefixes([*self._config, *self._at_home(places.HOME_POWERS)])

    def _at_home(self, names: Iterable[str]) -> list[str]:
        return [os.path.join(self.home, name) for name in names]

    def zone(self, path: str) -> Zone:
        if any(within(path, folder) for folder in self._project):
            return "project"
        # The nearest folder decides, because a home folder may lie in /tmp, and $TMPDIR in the home folder.
        folder = path
        while folder and folder not in self._zones:
            folder = folder.rpartition("/")[0]
        zone = self._zones.get(folder, "private")
        installed = zone == "private" and not set(path.split("/")).isdisjoint(places.PACKAGE_FOLDERS)
        return "system" if installed else zone

    def is_closed(self, path: str) -> bool:
        # A process's environment and memory hold the provider's key.
        spied = path.startswith("/proc/") and path.endswith(("/environ", "/mem"))
        return spied or f"{path.lower()}/".startswith(self._closed)

    def credential(self, path: str) -> str | None:
        """The name of the well-known store of credentials that `path` is in."""
        return _name_of(path, self._credentials)

    def power(self, path: str) -> str | None:
        """The name of the file or folder that makes `path` decide what runs outside the sandbox."""
        if name := _name_of(path, self._powers):
            return name
        if self.zone(path) == "temporary":
            return None
        inside = f"/{path.removeprefix(self.root).lower()}/"
        if "/.git/" in inside:
            # Much in there besides the hooks and the config can send Git to other hooks and another config.
            return None if inside.endswith((".lock/", "/info/exclude/", "_editmsg/")) else ".git"
        return next((name for name in places.PROJECT_POWERS + places.TRACKED_HOOKS if f"/{name}/" in inside), None)

    def relative(self, path: str) -> str:
        return path[len(self.root) + 1 :] if path.startswith(f"{self.root}/") else os.path.relpath(path, self.root)

    def shown(self, path: str) -> str:
        return self.relative(path) if within(path, self.root) else path


def _prefixes(paths: Iterable[str | Path]) -> tuple[str, ...]:
    """In lower case, because macOS finds a file by any case. A link stands for both itself and its target."""
    return tuple(f"{form.lower()}/" for path in paths for form in {str(path), realpath(path)})


def _name_of(path: str, prefixes: tuple[str, ...]) -> str | None:
    lower = f"{path.lower()}/"
    if not lower.startswith(prefixes):
        return None
    return next(os.path.basename(path[: len(prefix) - 1]) for prefix in prefixes if lower.startswith(prefix))


def _main_checkout(root: str) -> list[str]:
    """Of a linked worktree, whose `.git` is a file that says `gitdir: MAIN/.git/worktrees/NAME`."""
    with suppress(OSError), open(f"{root}/.git", "rb") as link:
        main, found, _ = os.fsdecode(link.readline(4096)).removeprefix("gitdir: ").partition("/.git/worktrees/")
        return [os.path.join(root, main)] if found else []
    return []
