"""One process's view of a project, on disk for the process that comes after a crash.

It is a file of frames: the whole tree, and then what changed. So any state is named by the file and a length.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from pawl.snapshots.states import Looks, Seen
from pawl.snapshots.store import Store, private


class Log:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._path: Path | None = None
        self._length = 0
        self.unsaved: set[bytes] = set()

    def save(self, tree: dict[bytes, Seen]) -> str:
        """Names the tree's present state. If it cannot be written, the name is one that will not load."""
        unsaved, self.unsaved = self.unsaved, set()
        try:
            if self._path is None or not self._path.exists():
                self._path, self._length = self._store.subfolder("marks") / os.urandom(8).hex(), 0
                self._append(self._path, tree)
            elif unsaved:
                self._append(self._path, {path: tree.get(path) for path in unsaved})
        except (OSError, OverflowError):  # A file's time can be centuries off.
            self._path = None
            return ":0"
        return f"{self._path.name}:{self._length}"

    def load(self, name: str) -> Looks:
        """Empty if the state was pruned, or never reached the disk."""
        file, length = name.split(":")
        tree: Looks = {}
        try:
            data, at = (self._store.folder / "marks" / file).read_bytes(), 0
            while at < int(length):
                size = int.from_bytes(data[at : at + 8])
                tree |= msgspec.msgpack.decode(data[at + 8 : at + 8 + size], type=Looks)
                at += 8 + size
        except (OSError, msgspec.DecodeError):
            return {}
        return tree

    def remove(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink()

    def _append(self, path: Path, looks: Looks | dict[bytes, Seen]) -> None:
        frame = msgspec.msgpack.encode(looks)
        with open(path, "ab", opener=private) as file:
            file.write(len(frame).to_bytes(8) + frame)
        self._length += 8 + len(frame)
