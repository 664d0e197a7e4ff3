"""Holds a session open only while it is needed: no other process can have it meanwhile, and it takes memory."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from pawl.app.agent import Agent
from pawl.core.errors import SessionBusy
from pawl.faces.server.live import Live

LINGER = 2.0  # Seconds. A client's requests come in bursts.
LINGER_WITH_SERVERS = 600.0  # MCP and language servers are slow to start, and may hold state.
MAX_IDLE = 8
CHECK_EVERY = 0.5


class _Lease:
    def __init__(self) -> None:
        self.opened: asyncio.Future[Live] = asyncio.get_running_loop().create_future()
        self.ending, self.ended = asyncio.Event(), asyncio.Event()
        self.users, self.used = 0, time.monotonic()


class Leases:
    def __init__(self, live: dict[str, Live], spawn: Callable[[Coroutine[Any, Any, None]], object]) -> None:
        self._live, self._spawn = live, spawn
        self._leases: dict[str, _Lease] = {}
        self._closed = False

    @asynccontextmanager
    async def use(self, id: str, agent: Agent) -> AsyncIterator[Live]:
        while (lease := self._leases.get(id)) and lease.ending.is_set():
            await lease.ended.wait()
        if self._closed:
            raise SessionBusy("The server is shutting down. Send it again when the server is back.")
        if lease is None and id in self._live:  # A subagent's, which its parent holds.
            yield self._live[id]
            return
        if lease is None:
            lease = self._leases[id] = _Lease()
            self._spawn(self._hold(id, agent, lease))
        lease.users += 1
        try:
            yield await asyncio.shield(lease.opened)
        finally:
            lease.users, lease.used = lease.users - 1, time.monotonic()
            self._sweep()

    async def end(self, id: str) -> None:
        """Interrupts the session's run, if it has one, and closes it."""
        if lease := self._leases.get(id):
            lease.ending.set()
            await lease.ended.wait()

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*map(self.end, list(self._leases)))

    async def keep_tidy(self) -> None:
        while not self._closed:
            await asyncio.sleep(CHECK_EVERY)
            self._sweep()

    async def _hold(self, id: str, agent: Agent, lease: _Lease) -> None:
        """A task of its own, because the session outlives the request that opens it."""
        try:
            async with agent.session(id):
                lease.opened.set_result(live := self._live[id])
                await lease.ending.wait()
                await live.stop()
        except Exception as error:
            if lease.opened.done():
                raise
            lease.opened.set_exception(error)
        finally:
            del self._leases[id]
            lease.ended.set()

    def _sweep(self) -> None:
        now, deadlines = time.monotonic(), {}
        for id, lease in self._leases.items():
            if lease.users or (live := self._live.get(id)) is None or _has_work(live):
                lease.used = now
            elif not lease.ending.is_set():
                deadlines[lease] = lease.used + _linger(live)
        for rank, lease in enumerate(sorted(deadlines, key=deadlines.__getitem__, reverse=True)):
            if rank >= MAX_IDLE or deadlines[lease] <= now:
                lease.ending.set()


def _linger(live: Live) -> float:
    if live.session.loop is None:  # It has not run, as when it was opened only to be mended after a crash.
        return 0.0
    config = live.folder.project.config
    return LINGER_WITH_SERVERS if config.mcp or config.lsp else LINGER


def _has_work(live: Live) -> bool:
    return live.driver.busy or any(job.state == "running" for job in live.session.shell.jobs.list())
