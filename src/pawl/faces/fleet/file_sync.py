"""Saves a working copy's changes in Postgres, so that a successor never believes in changes that it does not have.

A call's changes reach Postgres before the call returns, and so before its result reaches the journal. If the worker
dies between the two, the successor has the changes, and reports the call's outcome as unknown. If they cannot be sent,
the lease is given up, so the result is never recorded.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.core.errors import PawlError
from pawl.faces.batch.working_copy import WorkingCopy
from pawl.faces.fleet.database import FleetDatabase
from pawl.journal.postgres import Lease
from pawl.links.wrapping import Wrapper
from pawl.ports import Context, Intent, Output, Tool

MAX_NAMED = 40


class FileSync:
    def __init__(self, database: FleetDatabase, lease: Lease, session: str, copy: WorkingCopy) -> None:
        self._save, self._lease, self._copy = partial(database.save_files, lease, session), lease, copy
        self._tree, self._left_behind = "", list[str]()  # As Postgres has them.
        self._lock = asyncio.Lock()
        self._sending: set[asyncio.Task[None]] = set()

    async def begin(self) -> None:
        """The copy has just been made from what Postgres has. Whatever was left behind is gone now."""
        self._tree = await self._copy.stage()

    async def send(self) -> None:
        """Goes on to its end if the caller is interrupted: each patch builds on the last, so none may be in doubt."""
        self._sending.add(task := asyncio.create_task(self._send()))
        task.add_done_callback(self._sending.discard)
        await asyncio.shield(task)

    async def idle(self) -> None:
        if self._sending:
            await asyncio.wait(self._sending)

    async def _send(self) -> None:
        copy = self._copy
        async with self._lock:
            try:
                tree = await copy.stage()
                left_behind = _some_of([*copy.left_out, *await copy.ignored()])
                if (tree, left_behind) != (self._tree, self._left_behind):
                    patch = await copy.diff(self._tree, tree) if tree != self._tree else b""
                    await self._save(copy.base, patch, left_behind)
                    self._tree, self._left_behind = tree, left_behind
            except (PawlError, OSError) as error:
                self._lease.lose(f"Its files could not be saved. {error}")


class SyncAfterCalls(Feature):
    """Saves the working copy after each call that may have changed a file."""

    outermost = True

    def __init__(self, session: AgentSession, sync: FileSync) -> None:
        super().__init__(session)
        self._sync = sync

    def tools(self, tools: list[Tool]) -> list[Tool]:
        return [_SyncedTool(tool, self._after) for tool in tools]

    async def _after(self, intent: Intent) -> None:
        if intent.effect != "read" or self.session.shell.jobs.list():  # A read may have seen what a job wrote.
            await self._sync.send()


class _SyncedTool(Wrapper):
    def __init__(self, inner: Tool, after: Callable[[Intent], Awaitable[None]]) -> None:
        super().__init__(inner)
        self._after = after

    def parse(self, arguments: dict[str, Any]) -> tuple[Any, Intent]:
        args = self.inner.parse(arguments)
        return args, self.inner.intent(args)

    def intent(self, args: tuple[Any, Intent]) -> Intent:
        return args[1]

    async def run(self, args: tuple[Any, Intent], context: Context) -> Output:
        try:
            output = await self.inner.run(args[0], context)
        except Exception:  # A call that fails may have changed something. One that is cancelled is "unknown" anyway.
            await self._after(args[1])
            raise
        await self._after(args[1])
        return output


def news_of_move(folder: object, left_behind: list[str]) -> str:
    names = f" (there were: {', '.join(left_behind)})" if left_behind else ""
    return (
        f"This task was interrupted, and goes on in a new working copy, perhaps on another machine: {folder}\n"
        "It has the changes of every call that finished, as changes that are not committed. These did not come along: "
        f"ignored and very large files, such as build output and installed packages{names}; empty folders; your Git "
        "commits, branches and stashes; background jobs; saved output of long commands; and all files outside the "
        "working copy. Make again what you still need. What your commands did elsewhere still stands: do not repeat it."
    )


def _some_of(paths: list[str]) -> list[str]:
    """The shallowest first, since folders of caches lie deep and are many."""
    named = sorted(paths, key=lambda path: (path.rstrip("/").count("/"), path))[:MAX_NAMED]
    return named + [f"and {len(paths) - len(named)} more"] * (len(paths) > len(named))
