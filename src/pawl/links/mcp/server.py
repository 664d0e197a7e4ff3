"""One server, for all the sessions that share it. It runs only once it is needed, and again after a failure."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pawl.core.errors import ToolFailure
from pawl.links.child import Child, Launch, LinkError
from pawl.links.mcp.listing import Address, ListedPrompt, Listing, Memory
from pawl.workspace.executables import installed

if TYPE_CHECKING:
    from pawl.links.mcp.connection import Connection

START_SECONDS = 30.0
CALL_SECONDS = 300.0  # With no answer and no sign of progress.


class Server:
    def __init__(self, address: Address, env: Mapping[str, str]) -> None:
        self.name, self.address, self._env = address.name, address, {**env, **address.environment}
        self._memory = Memory(address)
        self.listing, self.due = self._memory.recall()
        self._connection: Connection | None = None
        self._reaching: asyncio.Task[Connection | LinkError] | None = None
        self._closing: set[asyncio.Task[None]] = set()

    def reach(self) -> "asyncio.Task[Connection | LinkError]":
        """Connects if need be, and brings `listing` up to date. Await it shielded, since others may wait for it too."""
        if self._reaching is None or self._reaching.done():
            self.due, self._reaching = False, asyncio.create_task(self._reach())
        return self._reaching

    @property
    def changed(self) -> bool:
        """Whether the server has said that its tools are no longer those in `listing`."""
        return self._connection is not None and self._connection.tools_changed

    async def call(self, tool: str, arguments: dict[str, Any], progress: Callable[[str], object]) -> dict[str, Any]:
        """Sends the call once, whatever happens."""
        try:
            connection = await self._reached()
        except LinkError as error:
            raise ToolFailure(f"Not run: the MCP server {self.name} {error}.") from None
        from pawl.links.mcp.failures import LoginNeeded, Refused

        seconds = self.address.timeout or CALL_SECONDS

        def report(text: str) -> None:
            if not silence.expired():
                silence.reschedule(asyncio.get_running_loop().time() + seconds)
            progress(text)

        with self._using(connection):
            try:
                async with asyncio.timeout(seconds) as silence:
                    return await connection.call(tool, arguments, report)
            except (Refused, LoginNeeded) as error:
                raise ToolFailure(f"The MCP server {self.name} {error}") from None
            except (LinkError, TimeoutError) as error:
                self._drop(connection)
                raise ToolFailure(
                    f"The MCP server {self.name} {str(error) or f'gave no answer within {seconds:g} s'}. The call was "
                    "not sent again, and its outcome is unknown: check before you repeat it. The next call reconnects."
                ) from None

    async def prompts(self) -> tuple[ListedPrompt, ...]:
        """Raises `LinkError`."""
        await self._reached()
        return self.listing.prompts if self.listing else ()

    async def prompt(self, name: str, arguments: dict[str, str]) -> list[dict[str, Any]]:
        """Raises `LinkError`."""
        connection, seconds = await self._reached(), self.address.timeout or START_SECONDS
        with self._using(connection):
            try:
                return await asyncio.wait_for(connection.prompt(name, arguments), seconds)
            except TimeoutError:
                raise LinkError(f"gave no answer within {seconds:g} s") from None

    async def close(self) -> None:
        if self._reaching:
            self._reaching.cancel()
            await asyncio.wait([self._reaching])
        self._drop(self._connection)
        await asyncio.gather(*self._closing)

    async def _reached(self) -> "Connection":
        if isinstance(outcome := await asyncio.shield(self.reach()), LinkError):
            raise outcome
        return outcome

    @contextmanager
    def _using(self, connection: "Connection") -> Iterator[None]:
        connection.calls += 1
        try:
            yield
        finally:
            connection.calls -= 1
            self._retire(connection)

    def _drop(self, connection: "Connection | None") -> None:
        if connection is self._connection:
            self._connection = None
            self._retire(connection)

    def _retire(self, connection: "Connection | None") -> None:
        """Closes a connection that is out of use, once other sessions' calls on it have ended."""
        if connection and connection is not self._connection and not connection.calls:
            self._closing.add(task := asyncio.create_task(connection.close()))
            task.add_done_callback(self._closing.discard)

    async def _reach(self) -> "Connection | LinkError":
        connection, seconds = self._connection, self.address.timeout or START_SECONDS
        if connection and connection.alive and not connection.tools_changed:
            return connection
        try:
            if not connection or not connection.alive:
                self._drop(connection)
                connection = self._connection = await self._connect()
            async with asyncio.timeout(seconds):
                listing = await connection.listing(self.listing)
        except TimeoutError:
            return self._fail(LinkError(f"gave no answer within {seconds:g} s. If it needs longer, set its `timeout`"))
        except LinkError as error:
            # A command that fails does so quickly, and may be mended before the next run.
            return self._fail(error, remember=not self.address.command)
        await asyncio.to_thread(self._memory.keep, listing)
        self.listing = listing
        return connection

    def _fail(self, error: LinkError, *, remember: bool = True) -> LinkError:
        """Tools that are known stay on offer: the server may be back by the next call."""
        self._drop(self._connection)
        if self.listing is None or self.listing.problem:
            self.listing = Listing(problem=str(error))
            if remember:
                self._memory.keep(self.listing)
        return error

    async def _start(self, command: list[str], directory: str) -> Child:
        if not os.path.isdir(directory):
            raise LinkError(f"cannot start, because there is no folder {directory}. Correct its `cwd`")
        if not installed(os.path.join(directory, command[0]) if "/" in command[0] else command[0], self._env):
            raise LinkError(
                f"cannot start, because `{command[0]}` is not installed. Install it, or correct its `command`"
            )
        return await Child.start(Launch(command, Path(directory), self._env))

    async def _connect(self) -> "Connection":
        address = self.address
        child = await self._start(address.command, address.directory) if address.command else None
        try:
            await asyncio.wrap_future(_import_package())
            from pawl.links.mcp.connection import Connection
        except BaseException:
            if child:
                await child.stop()
            raise
        return Connection(address, child)


@cache
def _import_package() -> "Future[None]":
    """In a daemon thread, so that neither the event loop nor pawl's exit waits for it."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def work() -> None:
        try:
            import_module("pawl.links.mcp.connection")
        finally:
            done.set_result(None)

    threading.Thread(target=work, daemon=True).start()
    return done
