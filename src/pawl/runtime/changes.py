"""Records which files each write changed."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from pawl.ports import Snapshots
from pawl.runtime.recorder import Recorder

# Seconds for the next request to leave before named files are copied on the loop. A whole project has its own thread.
HEAD_START = 0.001


class ChangeLog:
    def __init__(self, recorder: Recorder, snapshots: Snapshots | None = None) -> None:
        self._recorder, self._snapshots = recorder, snapshots
        self._scan: asyncio.Task[None] | None = None
        self._due, self._delay = asyncio.Event(), 0.0

    async def mark(self, paths: Sequence[str] | None) -> str | None:
        await self.flush()
        self._delay = 0 if paths is None else HEAD_START
        return await self._snapshots.mark(paths) if self._snapshots and paths != () else None

    def scan(self, key: str, mark: str | None) -> None:
        """Looks for a finished write's changes while the next request is made."""
        if mark is not None:
            self._due = asyncio.Event()
            asyncio.get_running_loop().call_later(self._delay, self._due.set)
            self._scan = asyncio.create_task(self._record_when_due(key, mark))

    async def flush(self) -> None:
        if scan := self._scan:
            self._due.set()
            await asyncio.wait([scan])  # Unlike awaiting the task, this leaves it running if we are interrupted.
            self._scan = None
            scan.result()

    async def recover(self) -> None:
        """Finds the changes of writes that a crash cut short."""
        for write in self._recorder.transcript.facts.unscanned:
            await self._record(write.key, write.mark or "", certain=False)

    async def _record_when_due(self, key: str, mark: str) -> None:
        await self._due.wait()
        await self._record(key, mark)

    async def _record(self, key: str, mark: str, certain: bool = True) -> None:
        if self._snapshots:
            self._recorder.record(replace(await self._snapshots.changes(key, mark), certain=certain))
