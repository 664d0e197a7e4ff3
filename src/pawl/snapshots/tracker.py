"""Finds what a call changed anywhere in a project. One tracker, on one thread, serves all of a process's sessions."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock

from pawl.core.entries import Changed
from pawl.snapshots import git
from pawl.snapshots.attribution import attribute
from pawl.snapshots.copies import Copies
from pawl.snapshots.log import Log
from pawl.snapshots.states import Looks, compare
from pawl.snapshots.store import Store
from pawl.snapshots.tree import Tree

BLIND = "blind"  # The mark of a project that could not be seen.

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
        self._unanswered: set[str] = set()  # Marks that a later process may ask about.

    def prepare(self) -> None:
        self._thread.submit(self._refresh)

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
            return BLIND
        mark = f"{self._log.save(tree.seen)}@{time.time_ns()}"
        self._marks[mark] = {}
        self._unanswered.add(mark)
        return mark

    def _changes(self, key: str, mark: str) -> Changed:
        name, _, when = mark.partition("@")
        tree = self._refresh() if mark != BLIND else None
        before = self._marks.pop(mark, None)
        if tree and before is None:
            before = self._recall(name, tree)
        if tree is None or before is None:
            return compare(key, {}, {}, [self._root])
        self._unanswered.discard(mark)
        return attribute(key, before, int(when), tree, self._copies)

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

    def _close(self) -> None:
        if self._tree:
            self._tree.close()
        if not self._unanswered:
            self._log.remove()
