"""Decides which of a project's files are copied, which are borrowed from a repository, and which go without."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from threading import Event

from msgspec.structs import replace

from pawl.snapshots import git
from pawl.snapshots.repository import Indexed, Repository
from pawl.snapshots.states import Looks, Seen, read
from pawl.snapshots.store import BLOCK, Store, blob_id

MAX_AHEAD = 64 << 20  # For files that nothing has changed yet.
MAX_CHANGED = 256 << 20  # For each side of one call's changes.
BATCH = 16 << 20


class Copies:
    """Small files come first: where there is not room for all, they are the likeliest to be somebody's work."""

    def __init__(self, store: Store, closing: Event) -> None:
        self._store, self._closing = store, closing
        self._repositories: dict[bytes, Repository] = {}
        self._index: dict[bytes, Indexed | None] = {}

    def borrow_from(self, folder: bytes) -> Collection[bytes]:
        """Returns the repository's tracked files. Its objects are on offer until the end of the next `take`."""
        repository = Repository(folder)
        index = repository.index()
        self._repositories[folder] = repository
        self._index |= index
        return index.keys()

    def borrow(self, path: bytes, status: os.stat_result) -> Seen | None:
        """The file with its blob, if the index shows that without a read."""
        known, mtime, ctime = self._index.get(path), status.st_mtime_ns, status.st_ctime_ns
        if known and known.times == (mtime, ctime) and known.size == status.st_size:
            return Seen(status.st_mode, status.st_ino, known.size, mtime, ctime, "lent", known.blob)
        return None

    def take(self, files: dict[bytes, Seen], first: bool = False) -> Iterator[tuple[bytes, Seen]]:
        """Reads files, and gives each back with its blob if there is room for it."""
        index, self._index = self._index, {}
        if not files:
            return
        to_read, to_copy = MAX_CHANGED, self._store.allowance(MAX_AHEAD if first else MAX_CHANGED)
        for size, path in sorted((seen.size, path) for path, seen in files.items()):
            if self._closing.is_set():
                raise InterruptedError
            seen, known, cost = files[path], index.get(path), max(size, BLOCK)
            worth_reading = cost <= to_copy or (known and known.size == size <= to_read)
            if worth_reading and (data := read(path, seen)) is not None:
                to_read -= size
                seen = replace(seen, blob=blob_id(data))
                if known and known.blob == seen.blob:
                    seen = replace(seen, cover="lent")
                elif cost <= to_copy and self._store.put(seen.blob, data):
                    to_copy -= cost
                    seen = replace(seen, cover="kept")
            yield path, seen

    def secure(self, looks: Looks) -> Looks:
        """Copies what was borrowed, so that no `git gc` can take it away. What cannot be had becomes "unkept"."""
        files = {path: seen for path, seen in looks.items() if seen and seen.blob}
        missing = {path: seen for path, seen in files.items() if not self._store.holds(seen.blob, seen.size)}
        room = self._store.allowance(MAX_CHANGED) if missing else 0
        wanted = {}
        for path, seen in sorted(missing.items(), key=lambda item: item[1].size):
            room -= max(seen.size, BLOCK)
            if room >= 0 and seen.copyable:
                wanted[path] = seen
        for folder, repository in self._repositories.items():
            self._fetch(repository, [seen for path, seen in wanted.items() if path.startswith(folder + b"/")])
        lost = {path for path, seen in missing.items() if not self._store.holds(seen.blob, seen.size)}
        return looks | {path: replace(seen, cover="unkept" if path in lost else "kept") for path, seen in files.items()}

    def _fetch(self, repository: Repository, files: list[Seen]) -> None:
        batches: dict[int, set[str]] = {}
        total = 0
        for seen in files:
            total += seen.size
            batches.setdefault(total // BATCH, set()).add(seen.blob)
        with suppress(*git.Error):
            for batch in batches.values():
                for data in repository.blobs(batch):
                    self._store.put(blob_id(data), data)
