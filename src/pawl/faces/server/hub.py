"""All that the server holds: its folders, its open sessions, and those who listen."""

import asyncio
import json
import os
import sys
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pawl.app.agent import Agent
from pawl.core.errors import ConfigError, PawlError, SessionBusy
from pawl.core.secrets import Secrets
from pawl.faces.opencode import shapes
from pawl.faces.opencode.projection import Projection
from pawl.faces.opencode.shapes import Json
from pawl.faces.server import choices
from pawl.faces.server.asks import Asks
from pawl.faces.server.bus import Bus
from pawl.faces.server.folder import Folder
from pawl.faces.server.leases import Leases
from pawl.faces.server.live import Live
from pawl.faces.text import printable
from pawl.ports import SessionInfo, Store

T = TypeVar("T")
MAX_FOLDERS = 64
MAX_TOTALS = 1000


class Hub:
    def __init__(self, store: Store, directory: Path) -> None:
        self.store = store
        self.live: dict[str, Live] = {}
        self.bus = Bus(self.encode)
        self.asks, self.leases = Asks(self.bus, self.live), Leases(self.live, self.spawn)
        self._folders: dict[str, Folder] = {}  # The one that was used last is last.
        self._totals: dict[str, Json] = {}  # What only a fold can tell of a session, kept for lists of them.
        self._readings: dict[SessionInfo, asyncio.Task[Projection]] = {}
        self._secrets = Secrets()  # Of every folder, as JSON spells them.
        self._tasks: set[asyncio.Task[Any]] = set()
        self.directory = self.folder(str(directory)).directory

    def encode(self, value: object) -> bytes:
        """All that the server sends passes through here, and loses any key that it holds."""
        try:
            text = msgspec.json.encode(value).decode()
        except UnicodeEncodeError:  # A file's name need not be UTF-8.
            text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
        return self._secrets.mask(text).encode()

    def spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        return self.watch(asyncio.create_task(work))

    def watch(self, task: "asyncio.Task[T]") -> "asyncio.Task[T]":
        """The server waits for the task before it exits, and reports its failure: no client may be there to see it."""
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(_report_failure)
        return task

    def folder(self, directory: str) -> Folder:
        if directory not in self._folders:
            if "\0" in directory or not os.path.isdir(directory):
                raise ConfigError(f"{directory} is not a folder on the server's machine. Name one that is.")
            directory = os.path.realpath(directory)
        self._folders[directory] = found = self._folders.pop(directory, None) or self._load(directory)
        if len(self._folders) > MAX_FOLDERS:
            used = {directory, *(live.folder.directory for live in self.live.values())}
            if unused := [name for name in self._folders if name not in used]:
                del self._folders[unused[0]]
        return found

    def home_of(self, info: SessionInfo) -> Folder:
        """A session goes on in its own folder, if that is still there."""
        return self.folder(info.directory if os.path.isdir(info.directory) else self.directory)

    async def reload(self, folder: Folder) -> None:
        """Closes the folder's sessions, so that its config is read anew."""
        self._folders.pop(folder.directory, None)
        await asyncio.gather(*(self.leases.end(id) for id, live in self.live.items() if live.folder is folder))

    def use(self, id: str) -> AbstractAsyncContextManager[Live]:
        """Opens a session, to change it."""
        return self.leases.use(id, self.home_of(self.store.info(id)).agent)

    async def view(self, id: str) -> Projection:
        """Reads a session, whoever owns it."""
        if id not in self.live:
            stored = await self._read(self.store.info(id))
            if stored.unfinished:
                with suppress(SessionBusy):  # If no process owns it, one has died. Opening it closes what that left.
                    async with self.use(id) as opened:
                        stored = opened.projection
            if id not in self.live:  # That, or a prompt, may have opened it meanwhile.
                return stored
        live = self.live[id]
        # While it works, events bring the cost. A late answer would overwrite, in a client, what came meanwhile.
        if live.projection.unpriced and not live.driver.busy:
            await live.folder.load_prices(live.projection)
            live.projection.reprice()
        return live.projection

    def describe(self, projection: Projection) -> Json:
        """A session in full. Its totals are remembered for `outline`."""
        info = self.store.info(projection.id)
        self._totals.pop(info.id, None)
        self._totals[info.id] = projection.totals()
        if len(self._totals) > MAX_TOTALS:
            del self._totals[next(iter(self._totals))]
        return self.outline(info)

    def outline(self, info: SessionInfo) -> Json:
        """A session as far as is known without reading its entries."""
        return choices.load(info.id).added_to(shapes.session(info) | self._totals.get(info.id, {}))

    async def close(self) -> None:
        await self.leases.close()
        if self._tasks:
            await asyncio.wait(self._tasks)
        self.bus.close()

    async def _read(self, info: SessionInfo) -> Projection:
        """A client asks for four parts of a session at once. They share one reading of its entries."""

        async def read() -> Projection:
            try:
                folder = self.home_of(info)
                projection = await folder.fold(self.store, info)
                if projection.unpriced:
                    await folder.load_prices(projection)
                    await asyncio.to_thread(projection.reprice)
                return projection
            finally:
                del self._readings[info]

        if info not in self._readings:
            self._readings[info] = asyncio.create_task(read())
        return await asyncio.shield(self._readings[info])

    def _load(self, directory: str) -> Folder:
        agent = Agent(
            directory=directory,
            approver=self.asks.approve,
            asker=self.asks.enquire,
            features=[partial(Live, self)],
            store=self.store,
        )
        keys = (msgspec.json.encode(key).decode()[1:-1] for key in agent.project.secrets.keys)
        self._secrets = Secrets([*self._secrets.keys, *keys])
        for notice in (folder := Folder(agent)).notices:
            print(printable(notice), file=sys.stderr)
        return folder


def _report_failure(task: "asyncio.Task[Any]") -> None:
    error = None if task.cancelled() else task.exception()
    if isinstance(error, PawlError):
        print(printable(f"Error: {error}"), file=sys.stderr)
    elif error:
        task.get_loop().call_exception_handler({"message": "A task of the server failed", "exception": error})
