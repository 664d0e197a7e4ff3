"""Finds what a call changed anywhere in a project. One tracker, on one thread, serves all of a process's sessions."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from stat import S_ISDIR
from threading import Event, Lock

from pawl.core.entries import Changed
from pawl.snapshots import git
from pawl.snapshots.copies import Copies
from pawl.snapshots.log import Log
from pawl.snapshots.states import Looks, Seen, compare, is_direct, keep, look, parents, same
from pawl.snapshots.store import Store
from pawl.snapshots.tree import Tree

MAX_NAMED = 8  # More crowded folders than this are named by the one that holds them all.

_trackers: dict[tuple[bytes, str], "Tracker"] = {}
_lock = Lock()


class Tracker:
    @staticmethod
    def share(root: bytes, store: Store) -> "Tracker":
        """Each user calls `release` once."""
        with _lock:
            key = root, str(store.folder)
            tracker = _trackers[key] = _trackers.get(key) or Tracker(root, store)
            tracker._users += 1
            return tracker

    def __init__(self, root: bytes, store: Store) -> None:
        self._root, self._store = root, store
        self._holds_home = os.path.commonpath([root, os.path.realpath(os.path.expanduser(b"~"))]) == root
        self._users = 0
        self._thread = ThreadPoolExecutor(1, "pawl-snapshots")
        self._closing = Event()
        self._copies, self._log = Copies(store, self._closing), Log(store)
        self._tree: Tree | None = None
        self._pruned = store.last_pruned()
        self._marks: dict[str, Looks] = {}  # For each running call, what was there wherever something has changed.
        self._unanswered: set[str] = set()

    async def mark(self) -> str:
        return await asyncio.wrap_future(self._thread.submit(self._mark))

    async def changes(self, key: str, mark: str) -> Changed:
        return await asyncio.wrap_future(self._thread.submit(self._changes, key, mark))

    async def release(self) -> None:
        with _lock:
            self._users -= 1
            if self._users:
                return
            del _trackers[self._root, str(self._store.folder)]
        self._closing.set()
        closed = self._thread.submit(self._close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))

    def _mark(self) -> str:
        tree = self._refresh()
        if tree is None:
            return ":0@0"
        mark = f"{self._log.save(tree.seen)}@{time.time_ns()}"
        self._marks[mark] = {}
        self._unanswered.add(mark)
        return mark

    def _changes(self, key: str, mark: str) -> Changed:
        name, _, when = mark.partition("@")
        tree = self._refresh() if int(when) else None
        before = self._marks.pop(mark, None)
        if tree and before is None:
            before = self._recall(name, tree)
        if tree is None or before is None:
            return compare(key, {}, {}, [self._root])
        self._unanswered.discard(mark)
        return self._compare(key, before, tree, int(when))

    def _refresh(self) -> Tree | None:
        """None if the project cannot be seen. Then the next call starts afresh."""
        if self._holds_home:
            return None
        for _ in range(2):  # Git's process may just have been killed.
            tree = self._tree = self._tree or Tree(self._root, self._store, self._copies, self._closing)
            try:
                changed = tree.refresh(self._lost_to_pruning(tree))
            except git.Error:
                tree.close()
                self._tree, self._marks, self._log = None, {}, Log(self._store)
                continue
            self._log.unsaved.update(changed)
            for mark, before in self._marks.items():
                self._marks[mark] = changed | before if changed else before
            return tree
        return None

    def _lost_to_pruning(self, tree: Tree) -> set[bytes]:
        if self._pruned == (pruned := self._store.last_pruned()):
            return set()
        self._pruned = pruned
        kept = ((path, seen) for path, seen in tree.seen.items() if seen.blob and seen.cover == "kept")
        return {path for path, seen in kept if not self._store.holds(seen.blob, seen.size)}

    def _recall(self, name: str, tree: Tree) -> Looks | None:
        old = self._log.load(name)
        if self._root not in old:
            return None
        return {path: old.get(path) for path in old.keys() | tree.seen.keys() if old.get(path) != tree.seen.get(path)}

    def _compare(self, key: str, before: Looks, tree: Tree, when: int) -> Changed:
        """A path that comes into view or leaves it, as when the ignore rules change, was not created or deleted."""

        def was(path: bytes) -> Seen | None:
            return before[path] if path in before else tree.seen.get(path)

        unknown = tree.crowded | {path for path, old in before.items() if old and old.cover == "crowded"}
        if len(unknown) > MAX_NAMED:
            unknown = {os.path.commonpath(list(unknown))}
        olds: Looks = {}
        news: Looks = {}
        for path, old in before.items():
            new = tree.seen.get(path)
            if old is None:
                folder = next(filter(None, map(was, parents(path))), None)
                hidden = folder and S_ISDIR(folder.mode) and not folder.restorable
                if hidden or (new and new.cover == "ignored"):
                    continue
            elif old.cover == "ignored":
                continue
            elif new is None or new.cover == "ignored":
                new = self._look_again(path, old)
            if not same(old, new):
                olds[path], news[path] = old, new
        news = self._copies.secure(news)  # First, because a file that was moved holds its own earlier bytes.
        olds = self._copies.secure(olds)
        return compare(key, olds, news, unknown | _only_copies(before | olds, news, tree, when))

    def _look_again(self, path: bytes, old: Seen) -> Seen | None:
        new = look(path)
        if new is None or not is_direct(path):
            return None
        return new if same(old, new) else keep(self._store, path, new)

    def _close(self) -> None:
        if self._tree:
            self._tree.close()
        if not self._unanswered:
            self._log.remove()


def _only_copies(before: Looks, after: Looks, tree: Tree, when: int) -> set[bytes]:
    """Files that were moved from where they cannot be put back. An undo that removed them would lose them."""
    uncovered = {old.inode for old in before.values() if old and not old.restorable}
    if not uncovered:
        return set()
    # An inode that was freed is soon used again, but then for something newer than the mark.
    return {
        path
        for path, new in after.items()
        if new and new.mtime < when
        if any(up in after and up in tree.seen and tree.seen[up].inode in uncovered for up in (path, *parents(path)))
    }
