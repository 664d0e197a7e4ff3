"""What is in a project now. The first look walks it; later ones go only where the watcher points."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from stat import S_ISDIR, S_ISLNK, S_ISREG
from threading import Event

from msgspec.structs import replace

from pawl.snapshots import git
from pawl.snapshots.copies import Copies
from pawl.snapshots.ignores import Ignores
from pawl.snapshots.states import Cover, Looks, Seen, look, parents, seen_as
from pawl.snapshots.store import Store
from pawl.snapshots.watcher import Watcher

MAX_UNTRACKED = 30_000
MAX_UNTRACKED_IN_FOLDER = 10_000
TICK = 20 * 10**6  # Nanoseconds for which the clock behind a file's times may stand still.
COARSE_TICK = 2 * 10**9  # The same, on a file system whose times are whole seconds.


class Tree:
    def __init__(self, root: bytes, store: Store, copies: Copies, closing: Event) -> None:
        self.seen: dict[bytes, Seen] = {}
        self.crowded: set[bytes] = set()
        self._root, self._copies, self._closing = root, copies, closing
        # pawl's own data may lie in the project, and an undo must not reach the journal.
        self._own = {os.path.realpath(bytes(folder)) for folder in (store.folder, store.folder.parent)} - {root}
        self._ignores, self._watcher = Ignores(root, store), Watcher()
        self._children: dict[bytes, set[bytes]] = {}  # Of each folder that is listed and watched.
        self._repositories: set[bytes] = set()
        self._tracked: set[bytes] = set()  # With the folders that lead to them.
        self._untracked: set[bytes] = set()
        self._doubted: set[bytes] = set()  # Files whose times cannot show that they are unchanged.
        self._linked: set[bytes] = set()  # Files that can be changed under another name, with no event here.
        self._before: Looks = {}
        self._unread: dict[bytes, Seen] = {}

    def refresh(self, stale: set[bytes]) -> Looks:
        """Catches up, reading `stale` files anew. Returns what was there before, wherever that has changed."""
        first, started = not self.seen, time.time_ns()
        self._before, self._unread = {}, {}
        touched = self._watcher.drain()
        self._doubted |= stale | (touched or set())
        if self._ignores.renew() or touched is None or self._root_moved():
            touched = {self._root}
        linked = set(self._linked)
        self._walk(touched | stale | linked)
        if self._linked - linked and self._root not in touched:  # A file gets no event for its new name.
            self._walk({self._root})
        for path, seen in self._copies.take(self._unread, first):
            self._set(path, seen)
            tick = TICK if seen.ctime % 10**9 else COARSE_TICK
            if seen.blob and seen.ctime + tick > started:  # Another write in the same tick would leave no trace.
                self._doubted.add(path)
        return self._before

    def close(self) -> None:
        self._ignores.close()
        self._watcher.close()

    def _root_moved(self) -> bool:
        old, new = self.seen.get(self._root), look(self._root)
        return old is None or new is None or old.inode != new.inode

    def _walk(self, touched: set[bytes]) -> None:
        """Visits each path, and all that is below it: breadth first, so that the limits cut the deepest parts."""
        rules = {os.path.dirname(path) for path in touched if path.endswith((b"/.gitignore", b"/.git"))}
        listed: set[bytes] = set()
        for start in sorted(touched | rules):
            folder = os.path.dirname(start)
            if folder in listed or not (start == self._root or self._follows(folder, start)):
                self._doubted.discard(start)
                continue
            if start != self._root:
                self._children[folder].add(start)
            queue = deque(self._visit([start]))
            while queue:
                if self._closing.is_set():
                    raise InterruptedError
                listed.add(folder := queue.popleft())
                queue.extend(self._visit(self._list(folder)))

    def _follows(self, folder: bytes, path: bytes) -> bool:
        """Whether listing the folder would lead to the path."""
        if folder not in self._children or path.endswith(b"/.git"):
            return False
        return self.seen[folder].cover == "kept" or path in self._tracked

    def _visit(self, paths: Iterable[bytes]) -> Iterator[bytes]:
        """Notes the files among these paths, and gives the folders. A scan spends most of its time in this loop."""
        for path in paths:
            try:
                status = os.lstat(path)
            except OSError:
                self._drop(path)
                continue
            old = self.seen.get(path)
            lent = old and old.cover == "lent" and (old.inode, old.mtime, old.ctime)
            if lent == (status.st_ino, status.st_mtime_ns, status.st_ctime_ns) and path not in self._doubted:
                continue
            if S_ISDIR(status.st_mode):
                yield path
            elif old is None and (borrowed := self._copies.borrow(path, status)):
                self._before.setdefault(path, None)
                self.seen[path] = borrowed
                if status.st_nlink > 1:
                    self._linked.add(path)
            else:
                self._note_file(path, status)

    def _note_file(self, path: bytes, status: os.stat_result) -> None:
        old, new, doubted = self.seen.get(path), seen_as(status), path in self._doubted
        self._doubted.discard(path)
        if path in self._children:  # It was a folder.
            self._forget(path)
        if not (S_ISREG(new.mode) or S_ISLNK(new.mode)) or self._is_ignored(path, is_folder=False):
            self._set(path, replace(new, cover="ignored"))
            return
        if borrowed := self._copies.borrow(path, status):
            self._set(path, borrowed)
        elif doubted or old is None or old.cover == "ignored" or old.stamp != new.stamp:
            self._unread[path] = new
        if status.st_nlink > 1:
            self._linked.add(path)

    def _list(self, folder: bytes) -> set[bytes]:
        """Notes a folder, drops what has left it, and returns what is to be followed in it."""
        seen = look(folder)
        if seen is None or not S_ISDIR(seen.mode):
            self._drop(folder)
            return set()
        cover: Cover = "ignored" if self._is_ignored(folder, is_folder=True) else "kept"
        paths: set[bytes] = set()
        if cover == "kept" or folder in self._tracked:
            try:
                cover, paths = self._open(folder, cover)
            except (PermissionError, FileNotFoundError, NotADirectoryError):
                cover = "ignored"
        self._set(folder, replace(seen, cover=cover))
        for path in self._children.get(folder, set()) - paths:
            self._drop(path)
        if cover == "kept" or paths:
            self._children[folder] = set(paths)
        else:
            self._children.pop(folder, None)
            self._watcher.unwatch(folder)
        return paths

    def _open(self, folder: bytes, cover: Cover) -> tuple[Cover, set[bytes]]:
        """Lists a folder. If it turns out to be crowded, or is ignored, only what is tracked is given."""
        self._watcher.watch(folder)
        self._ignores.enter(folder)
        if folder not in self._repositories and os.path.lexists(folder + b"/.git"):
            self._add_repository(folder)
        with os.scandir(folder) as entries:
            most = None if folder in self._tracked else MAX_UNTRACKED_IN_FOLDER + 2
            paths = {entry.path for entry in islice(entries, most)} - {folder + b"/.git"}
        untracked = paths - self._tracked
        was_open = folder in self._children and folder not in self.crowded
        full = len(self._untracked) + len(untracked) > MAX_UNTRACKED and not was_open
        if cover == "kept" and untracked and (full or len(untracked) > MAX_UNTRACKED_IN_FOLDER):
            cover = "crowded"
        return cover, paths if cover == "kept" else paths - untracked

    def _add_repository(self, folder: bytes) -> None:
        with suppress(*git.Error):  # Then its files count as untracked.
            files = self._copies.borrow_from(folder)
            self._repositories.add(folder)
            self._tracked.update(files, *map(parents, {path.rpartition(b"/")[0] + b"/" for path in files}))

    def _is_ignored(self, path: bytes, is_folder: bool) -> bool:
        """Also keeps count of the untracked paths that are followed."""
        if path in self._tracked or path == self._root:
            return False
        if path in self._own or self._ignores.ignored(path, is_folder):
            self._untracked.discard(path)
            return True
        self._untracked.add(path)
        return False

    def _set(self, path: bytes, seen: Seen) -> None:
        old = self.seen.get(path)
        if old == seen:
            return
        self._before.setdefault(path, old)
        self.seen[path] = seen
        (self.crowded.add if seen.cover == "crowded" else self.crowded.discard)(path)

    def _drop(self, top: bytes) -> None:
        """For a path that is gone, or is no longer followed."""
        self._children.get(os.path.dirname(top), set()).discard(top)
        self._forget(top)

    def _forget(self, top: bytes) -> None:
        """Forgets a path and all below it, but leaves it among its folder's children."""
        paths = [top]
        for path in paths:
            paths.extend(self._children.pop(path, ()))
            if path in self.seen:
                self._before.setdefault(path, self.seen.pop(path))
            self._watcher.unwatch(path)
            self._unread.pop(path, None)
            for group in (self.crowded, self._repositories, self._untracked, self._doubted, self._linked):
                group.discard(path)
