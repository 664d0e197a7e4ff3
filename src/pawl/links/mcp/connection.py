"""One connection to a server, from the handshake to its end."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, Literal

import anyio
import httpx2
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import Implementation, ToolListChangedNotification

from pawl import __version__
from pawl.links.child import Child, LinkError
from pawl.links.mcp.listing import Address, Listing
from pawl.links.mcp.repair import listing_of, object_schema
from pawl.links.mcp.transports import pipes, web

MAX_TOOLS = 5_000
GRACE = 1.0  # Seconds for a server that has been called to save its state and leave.

# With no handler, the package's tracebacks would be printed over the user's terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Refused(LinkError):
    """The server has answered, and the connection is sound."""


class LoginNeeded(LinkError):
    def __init__(self, name: str, challenge: Challenge | None) -> None:
        super().__init__(f"needs a login. Run `pawl mcp auth {name}`")
        self.challenge = challenge


class Connection:
    """It takes `child` over. The package's client must be entered and left by one task, so it has its own."""

    def __init__(self, address: Address, child: Child | None) -> None:
        self.calls = 0  # In flight.
        self.tools_changed = False
        self._address, self._child = address, child
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._entries: list[Any] = []
        self._status = 0  # Of the last HTTP error.
        self._answered = False  # Its last call. One that is busy with an abandoned call is given no time to end it.
        self._closing, self._scope = asyncio.Event(), anyio.CancelScope()
        self._life = asyncio.create_task(self._live())

    @property
    def alive(self) -> bool:
        return not self._life.done() and not (self._child and self._child.stdout.at_eof())

    async def list_tools(self, last: Listing | None) -> Listing:
        client = await self._connected()
        self.tools_changed, self._entries, cursors = False, [], list[str | None]([None])
        try:
            while client.server_capabilities.tools is not None and len(self._entries) < MAX_TOOLS:
                if not (cursor := (await client.list_tools(cursor=cursors[-1])).next_cursor) or cursor in cursors:
                    break
                cursors.append(cursor)
        except Exception as error:
            raise await self._explained(error) from None
        return await asyncio.to_thread(
            listing_of, self._address.name, self._entries[:MAX_TOOLS], client.instructions or "", last
        )

    async def call(self, tool: str, arguments: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
        async def report(progress_made: float, total: float | None, message: str | None) -> None:
            progress(message or f"{progress_made:g}" + (f" of {total:g}" if total else ""))

        client, self._answered = await self._connected(), False
        try:
            result = await client.call_tool(tool, arguments, progress_callback=report)  # type: ignore[arg-type]
        except Exception as error:
            raise await self._explained(error) from None
        self._answered = True
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)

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

    async def _connected(self) -> Client:
        either: list[asyncio.Future[Any]] = [self._client, self._life]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._life.done():
            raise self._life.result()
        return self._client.result()

    async def _live(self) -> LinkError:
        """Tries the usual handshake first: some servers exit, or fall silent, if anything else comes before it."""
        failures: list[LinkError] = []
        ways: list[tuple[Literal["legacy", "auto"], bool]] = [("legacy", False), ("auto", False), ("legacy", True)]
        with self._scope:
            for mode, sse in ways[: 2 if self._child else 3]:
                try:
                    async with self._make_client(mode, sse) as client:
                        self._client.set_result(client)
                        await self._closing.wait()
                    break
                except Exception as error:
                    failures.append(failure := await self._explained(error))
                    if self._client.done() or not isinstance(failure, Refused):
                        return failure if isinstance(failure, LoginNeeded) else failures[0]
        return failures[0] if failures else LinkError("was disconnected")

    def _make_client(self, mode: Literal["legacy", "auto"], sse: bool) -> Client:
        return Client(
            pipes(self._child) if self._child else web(self._address, self._refused, sse=sse),
            mode=mode,
            client_info=Implementation(name="pawl", version=__version__),
            message_handler=self._hear,
            middleware=[self._take_tools],
            validate_tool_results=False,  # The call has run, so the model should have its result in any shape.
        )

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

    async def _hear(self, message: object) -> None:
        self.tools_changed |= isinstance(message, ToolListChangedNotification)

    def _refused(self, status: int) -> None:
        self._status = status

    async def _explained(self, error: BaseException) -> LinkError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        status, self._status = self._status, 0
        match error:
            case AuthorizationRequiredError():
                return LoginNeeded(self._address.name, error.challenge)
            case ConnectionClosedError():
                return LinkError(await self._child.obituary() if self._child else "closed the connection")
            case SessionNotFoundError():
                return LinkError("has forgotten its session")
            case MCPError() | httpx2.HTTPStatusError() if status in (401, 403):
                return Refused(f"answered HTTP {status}. Check the key in its `headers`")
            case MCPError() | httpx2.HTTPStatusError() if status and not self._client.done():
                return Refused(f"answered HTTP {status}. Check its `url`")
            case MCPError() if status >= 500:  # From a gateway, perhaps, behind which the call goes on.
                return LinkError(f"answered HTTP {status}")
            case MCPError():
                return Refused(f"answered {f'HTTP {status}' if status else 'with an error'}: {error.message[:2_000]}")
            case httpx2.TransportError() | OAuthError():
                return LinkError(
                    f"cannot be reached: {str(error).rstrip('.') or type(error).__name__}. Check its `url`"
                )
            case _:
                return LinkError(f"does not keep to the protocol: {' '.join(str(error).split())[:300]}")
