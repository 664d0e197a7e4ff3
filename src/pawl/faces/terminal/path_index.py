"""The files that an `@` could mean."""

import asyncio
import os
import re
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from pawl.core.errors import ToolFailure

MOST = 50


class PathIndex:
    def __init__(self) -> None:
        self._paths: list[
            tuple[str, str, str]
        ] = []  # Each path, it in lower case, and the last part of that. Shortest first.

    async def scan(self, directory: Path, root: Path) -> None:
        """Only a repository is listed whole. Another folder could be the user's home."""
        from pawl.workspace.finders import Scope, best_finder

        found: list[str] = []
        if (root / ".git").exists():
            with suppress(ToolFailure, OSError):
                found = await best_finder().files(Scope(str(root), os.path.relpath(directory, root), ignoring=True))
        prefix = "" if directory == root else f"{directory.relative_to(root)}/"
        self._paths = await asyncio.to_thread(_index, found, prefix)

    def matching(self, typed: str, directory: Path) -> list[str]:
        wanted = typed.lower()
        scattered = re.compile("".join(f"[^{re.escape(char)}]*+{re.escape(char)}" for char in wanted))
        ranked = chain(
            _listed(typed, directory),
            (path for path, _, name in self._paths if name.startswith(wanted)),
            (path for path, lower, _ in self._paths if wanted in lower),
            (path for path, lower, _ in self._paths if scattered.match(lower)),
        )
        return list(dict.fromkeys(islice(ranked, MOST)))


def _index(found: list[str], prefix: str) -> list[tuple[str, str, str]]:
    paths = (path.removeprefix("./") for path in found)
    inside = sorted((path[len(prefix) :] for path in paths if path.startswith(prefix)), key=lambda p: (len(p), p))
    return [(path, lower := path.lower(), lower.rpartition("/")[2]) for path in inside]


def _listed(typed: str, directory: Path) -> list[str]:
    """What a shell would offer."""
    folder, slash, start = typed.rpartition("/")
    with suppress(OSError, ValueError), os.scandir(directory / os.path.expanduser(folder + slash)) as entries:
        fitting = (entry for entry in entries if entry.name.startswith(start) and (start or entry.name[0] != "."))
        return sorted(f"{folder}{slash}{entry.name}{'/' if entry.is_dir() else ''}" for entry in islice(fitting, 1_000))
    return []
