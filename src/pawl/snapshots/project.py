"""The snapshots of one project. Many runs never write, so each part is imported when it is first needed."""

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pawl.core.entries import Changed, FileChange
from pawl.ports import FileDiff, Restored
from pawl.snapshots.store import Store, prune_if_due

if TYPE_CHECKING:
    from pawl.snapshots.tracker import Tracker


class ProjectSnapshots:
    """`store` is shared by all projects and processes. The paths in a `Changed` have their links resolved."""

    def __init__(self, root: Path, store: Path, mask: Callable[[str], str] = str) -> None:
        self._root, self._store, self._mask = os.path.realpath(bytes(root)), Store(store), mask
        self._tracker: Tracker | None = None
        self._used = False

    def prepare(self) -> None:
        """Begins the first walk of the project, which the first `mark` of all of it would wait for."""
        if self._tracker is None:
            self._shared().prepare()

    async def mark(self, paths: Sequence[str] | None) -> str:
        self._used = True
        if paths is None:
            return await self._shared().mark()
        from pawl.snapshots import files

        return await files.mark(self._store, paths)

    async def changes(self, key: str, mark: str) -> Changed:
        if not mark.startswith("{"):  # The mark of named files is a JSON object.
            return await self._shared().changes(key, mark)
        from pawl.snapshots import files

        return await files.changes(self._store, key, mark)

    async def restore(self, changes: Sequence[FileChange]) -> Restored:
        from pawl.snapshots.restore import restore

        return await asyncio.to_thread(restore, self._store, changes)

    async def diff(self, changes: Sequence[FileChange]) -> list[FileDiff]:
        from pawl.snapshots.diff import diff
        from pawl.snapshots.names import to_text

        return await asyncio.to_thread(diff, self._store, to_text(self._root), changes, self._mask)

    async def close(self) -> None:
        tracker, self._tracker = self._tracker, None
        if tracker:
            await tracker.release()
        if self._used:
            await asyncio.to_thread(prune_if_due, self._store.folder)

    def _shared(self) -> "Tracker":
        if self._tracker is None:
            from pawl.snapshots.tracker import Tracker

            self._tracker = Tracker.share(self._root, self._store)
        return self._tracker
