"""One connection to a server, from the handshake to its end."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal, TypeVar

import anyio
from mcp import Client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import Implementation, PaginatedResult, ToolListChangedNotification

from pawl import __version__
from pawl.links.child import Child, LinkError
from pawl.links.mcp.failures import LoginNeeded, Refused, explained
from pawl.links.mcp.listing import Address, ListedPrompt, Listing
from pawl.links.mcp.repair import listing_of, object_schema, prompt_of
from pawl.links.mcp.transports import pipes, web

MAX_TOOLS, MAX_PROMPTS = 5_000, 500
PROMPTS_SECONDS = 5.0  # To list them.
GRACE = 1.0  # Seconds for a server that has been called to save its state and leave.

Page = TypeVar("Page", bound=PaginatedResult)
Way = tuple[Literal["legacy", "auto"], bool]  # The package's mode, and whether the transport is the older SSE.

# `initialize` is tried first: some servers exit, or fall silent, if the newer `server/discover` comes before it.
LOCAL_WAYS: list[Way] = [("legacy", False), ("auto", False)]
REMOTE_WAYS: list[Way] = [*LOCAL_WAYS, ("legacy", True)]

# With no handler, the package's tracebacks would be printed over the user's terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    """It takes `child` over. The package's client must be entered and left by one task, so it has its own."""

    def __init__(self, address: Address, child: Child | None) -> None:
        self.calls = 0  # In flight.
        self.tools_changed = False
        self._address, self._child = address, child
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._entries: list[Any] = []  # The tools that are being listed, as the server sent them.
        self._status = 0  # Of the last HTTP error.
        self._answered = False  # Its last call. One that is busy with an abandoned call is given no time to end it.
        self._closing, self._scope = asyncio.Event(), anyio.CancelScope()
        self._life = asyncio.create_task(self._live())

    @property
    def alive(self) -> bool:
        return not self._life.done() and not (self._child and self._child.stdout.at_eof())

    async def listing(self, last: Listing | None) -> Listing:
        async with self._talking() as client:
            self.tools_changed, self._entries = False, []
            if client.server_capabilities.tools is not None:
                async for _ in _pages(client.list_tools):
                    if len(self._entries) >= MAX_TOOLS:
                        break
            prompts = await self._prompts(client) if client.server_capabilities.prompts is not None else ()
        name, instructions = self._address.name, client.instructions or ""
        return await asyncio.to_thread(listing_of, name, self._entries[:MAX_TOOLS], prompts, instructions, last)

    async def call(self, tool: str, arguments: dict[str, Any], progress: Callable[[str], object]) -> dict[str, Any]:
        async def report(progress_made: float, total: float | None, message: str | None) -> None:
            progress(message or f"{progress_made:g}" + (f" of {total:g}" if total else ""))

        async with self._talking() as client:
            self._answered = False
            result = await client.call_tool(tool, arguments, progress_callback=report)  # type: ignore[arg-type]
        self._answered = True
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)

    async def prompt(self, name: str, arguments: dict[str, str]) -> list[dict[str, Any]]:
        """The content of each of its messages."""
        async with self._talking() as client:
            result = await client.get_prompt(name, arguments)
        return [each.content.model_dump(by_alias=True, mode="json", exclude_none=True) for each in result.messages]

    async def close(self) -> None:
        self._closing.set()
        grace = GRACE if self._answered else 0.0
        if self._client.done():
            await asyncio.wait([self._life], timeout=grace or 0.1)  # A remote server is told that the session is over.
        self._scope.cancel()
        if self._child:
            await self._child.stop(grace)
        await asyncio.wait([self._life], timeout=0.1)
        self._life.cancel()

    @asynccontextmanager
    async def _talking(self) -> AsyncIterator[Client]:
        """Waits for the handshake. Every failure, in the block too, is a `LinkError`."""
        either: list[asyncio.Future[Any]] = [self._client, self._life]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._life.done():
            raise self._life.result()
        try:
            yield self._client.result()
        except Exception as error:
            raise await self._explained(error) from None

    async def _live(self) -> LinkError:
        """Returns why it ended. If the server refuses every way, the first refusal says the most."""
        failures: list[LinkError] = []
        with self._scope:
            for way in LOCAL_WAYS if self._child else REMOTE_WAYS:
                try:
                    await self._hold(*way)
                    break
                except Exception as error:
                    failures.append(failure := await self._explained(error))
                    if self._client.done() or not isinstance(failure, Refused):
                        return failure if isinstance(failure, LoginNeeded) else failures[0]
        return failures[0] if failures else LinkError("was disconnected")

    async def _hold(self, mode: Literal["legacy", "auto"], sse: bool) -> None:
        client = Client(
            pipes(self._child) if self._child else web(self._address, self._note_status, sse=sse),
            mode=mode,
            client_info=Implementation(name="pawl", version=__version__),
            message_handler=self._hear,
            middleware=[self._take_tools],
            cache=None,  # A list from its cache would not pass the middleware.
            validate_tool_results=False,  # The call has run, so the model should have its result in any shape.
        )
        async with client, anyio.create_task_group() as tasks:
            tasks.start_soon(self._subscribe, client)
            self._client.set_result(client)
            await self._closing.wait()
            tasks.cancel_scope.cancel()

    async def _subscribe(self, client: Client) -> None:
        """Since the protocol of 2026-07-28, a server announces changes only to a client that asks for that."""
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            with suppress(ListenNotSupportedError, MCPError, SubscriptionLost):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self.tools_changed = True

    async def _hear(self, message: object) -> None:
        self.tools_changed |= isinstance(message, ToolListChangedNotification)

    async def _take_tools(self, message: Any, call_next: Any) -> Any:
        """The package would refuse a whole list over one bad tool, so it sees only those that it sets headers for."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(entries := result.get("tools"), list):
            return result
        self._entries += entries
        named = (entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("name"), str))
        marked = (entry for entry in named if "x-mcp-header" in str(entry))
        sound = [{"name": entry["name"], "inputSchema": schema} for entry in marked if (schema := object_schema(entry))]
        return {**result, "tools": sound}

    async def _prompts(self, client: Client) -> tuple[ListedPrompt, ...]:
        """A failure here must not cost the tools."""
        prompts: list[ListedPrompt] = []
        with suppress(MCPError, ValueError, TimeoutError):
            async with asyncio.timeout(PROMPTS_SECONDS):
                async for page in _pages(client.list_prompts):
                    prompts += (prompt_of(self._address.name, prompt) for prompt in page.prompts)
                    if len(prompts) >= MAX_PROMPTS:
                        break
        return tuple(prompts[:MAX_PROMPTS])

    def _note_status(self, status: int) -> None:
        self._status = status

    async def _explained(self, error: BaseException) -> LinkError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._child and isinstance(error, ConnectionClosedError):
            return LinkError(await self._child.obituary())
        status, self._status = self._status, 0
        return explained(error, self._address.name, status, connected=self._client.done())


async def _pages(fetch: Callable[..., Awaitable[Page]]) -> AsyncIterator[Page]:
    """Ends at a cursor that is missing or that has come before. An empty one is a cursor like any other."""
    cursor: str | None = None
    used: set[str | None] = set()
    while cursor not in used:
        used.add(cursor)
        try:
            page = await fetch(cursor=cursor)
        except MCPError:
            if cursor == "":  # Some servers mean it as the end.
                return
            raise
        yield page
        cursor = page.next_cursor
