"""Many servers leave it to their client to watch the disk."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pawl.core.entries import FileChange

CREATED, CHANGED, DELETED = 1, 2, 3


class Watchers:
    """The files that a server has asked to hear of. gleam takes news of any other for a change of its config."""

    def __init__(self) -> None:
        self._names: set[str] = set()  # Globs for a file's name. Its folder is not compared.

    def register(self, registrations: list[dict[str, Any]]) -> None:
        for registration in registrations:
            for watcher in (registration.get("registerOptions") or {}).get("watchers", ()):
                glob = watcher["globPattern"]
                self._names.update(map(os.path.basename, _choices(glob if isinstance(glob, str) else glob["pattern"])))

    def events(self, changes: Sequence[FileChange]) -> list[dict[str, Any]]:
        """A server that has asked for nothing hears of everything."""
        return [
            {"uri": Path(change.path).as_uri(), "type": _type(change)}
            for change in changes
            if any(fnmatchcase(os.path.basename(change.path), name) for name in self._names or ("*",))
        ]


def _choices(glob: str) -> list[str]:
    """`*.{ts,js}` is `*.ts` and `*.js`."""
    if not (group := re.search(r"\{([^{}]*)\}", glob)):
        return [glob]
    before, after = glob[: group.start()], glob[group.end() :]
    return [choice for option in group[1].split(",") for choice in _choices(before + option + after)]


def _type(change: FileChange) -> int:
    if change.before is None:
        return CREATED
    return CHANGED if change.after else DELETED
