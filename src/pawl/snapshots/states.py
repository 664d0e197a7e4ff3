"""What is at a path, and how two looks at it differ.

The journal holds a state: the mode in octal, a colon, and the blob of a file's bytes or a link's target. A folder's
state has no blob.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pawl.core.entries import Changed, FileChange
from pawl.snapshots.names import to_text
from pawl.snapshots.store import Store, blob_id

MAX_FILE = 64 << 20

Cover = Literal[
    "kept",  # The store has a copy, or it is a folder.
    "lent",  # A repository has the same bytes.
    "unkept",  # Changes are noticed, but there is no copy.
    "ignored",  # Left out on purpose. In such a folder only tracked files are followed.
    "crowded",  # A folder with too much in it. Here too only tracked files are followed.
]


class Seen(Struct, frozen=True, array_like=True, gc=False):
    mode: int
    inode: int
    size: int = 0
    mtime: int = 0
    ctime: int = 0
    cover: Cover = "kept"
    blob: str = ""

    @property
    def state(self) -> str:
        return f"{self.mode:o}:{self.blob}"

    @property
    def restorable(self) -> bool:
        return self.cover in ("kept", "lent")

    @property
    def copyable(self) -> bool:
        return (S_ISREG(self.mode) or S_ISLNK(self.mode)) and self.size <= MAX_FILE

    @property
    def stamp(self) -> tuple[int, ...]:
        return self.mode, self.inode, self.size, self.mtime, self.ctime


Looks = dict[bytes, Seen | None]


def parse(state: str | None) -> tuple[int, str]:
    """The mode and the blob. Where there is nothing, the mode is 0."""
    mode, _, blob = (state or "0").partition(":")
    return int(mode, 8), blob


def seen_as(status: os.stat_result) -> Seen:
    if S_ISDIR(status.st_mode):
        return Seen(status.st_mode, status.st_ino)
    return Seen(status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, "unkept")


def look(path: bytes) -> Seen | None:
    """Reads no content, and follows no link at the end of the path."""
    try:
        return seen_as(os.lstat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:  # Something may be there, behind a folder that is closed to us.
        return Seen(0, 0, cover="unkept")


def is_direct(path: bytes) -> bool:
    """Whether no link leads to the path. Behind one, it names some other file."""
    return not any(map(os.path.islink, parents(path)))


def read(path: bytes, seen: Seen) -> bytes | None:
    """None for what cannot be copied, or has changed size since it was seen."""
    if not seen.copyable:
        return None
    try:
        if S_ISLNK(seen.mode):
            return os.readlink(path)
        # It may have become a pipe or a link meanwhile.
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(seen.size + 1)
    except OSError:
        return None
    return data if data is not None and len(data) == seen.size else None


def keep(store: Store, path: bytes, seen: Seen | None) -> Seen | None:
    """Copies a file to the store, if it can."""
    if seen is None or (data := read(path, seen)) is None:
        return seen
    blob = blob_id(data)
    return replace(seen, blob=blob, cover="kept" if store.put(blob, data) else "unkept")


def same(old: Seen | None, new: Seen | None) -> bool:
    if old is None or new is None:
        return old is new
    if (old.blob and new.blob) or S_ISDIR(old.mode):
        return old.state == new.state
    return old.stamp == new.stamp


def compare(key: str, before: Looks, after: Mapping[bytes, Seen | None], unknown: Iterable[bytes] = ()) -> Changed:
    files, skipped = [], set(unknown)
    for path, old in sorted(before.items()):
        new = after[path]
        if path in skipped or same(old, new):
            continue
        if all(seen is None or seen.restorable for seen in (old, new)):
            files.append(FileChange(to_text(path), old.state if old else None, new.state if new else None))
        else:
            skipped.add(path)
    return Changed(key, tuple(files), tuple(map(to_text, sorted(skipped))))


def runs(changes: Iterable[FileChange]) -> dict[str, list[FileChange]]:
    """Each file's changes, oldest first. Those with nobody else's in between are joined into one."""
    found: dict[str, list[FileChange]] = {}
    for change in changes:
        earlier = found.setdefault(change.path, [])
        if earlier and earlier[-1].after == change.before:
            earlier[-1] = replace(earlier[-1], after=change.after)
        else:
            earlier.append(change)
    return found


def parents(path: bytes) -> Iterator[bytes]:
    """Nearest first, and without `/`."""
    while path := path.rpartition(b"/")[0]:
        yield path
