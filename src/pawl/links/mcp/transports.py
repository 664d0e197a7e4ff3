"""The ways to a server, as the `mcp` package's transports."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpcore2  # noqa: F401  httpx2 would import it at the first request, on the event loop.
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from pawl.links.child import MAX_MESSAGE, Child
from pawl.links.mcp.listing import Address
from pawl.links.mcp.oauth import stored_login
from pawl.models.urls import is_loopback

Streams = tuple[Any, Any]


@asynccontextmanager
async def pipes(child: Child) -> AsyncIterator[Streams]:
    """The package's own would start the process too late to overlap its import, and take seconds to end it."""
    heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with heard, suppress(anyio.BrokenResourceError):
            try:
                while line := await child.stdout.readline():
                    await anyio.lowlevel.checkpoint()  # A flood of lines must not hold the event loop.
                    with suppress(ValueError, RecursionError):  # Many servers print a banner or a log here.
                        await heard.send(_parsed(line))
            except ValueError:
                await child.stop(because=f"sent a message of over {MAX_MESSAGE // 2**20} MiB")

    async def write() -> None:
        async for each in to_say:
            child.send(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    with incoming, outgoing, to_say:
        async with anyio.create_task_group() as pumps:
            pumps.start_soon(read)
            pumps.start_soon(write)
            yield incoming, outgoing
            pumps.cancel_scope.cancel()


def _parsed(line: bytes) -> SessionMessage:
    """A server in JavaScript that cuts a string short can leave half a character, which the package would refuse."""
    sound = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False).encode(errors="replace")
    return SessionMessage(jsonrpc_message_adapter.validate_json(sound, by_name=False))


@asynccontextmanager
async def web(address: Address, refused: Callable[[int], None], *, sse: bool) -> AsyncIterator[Streams]:
    """`refused` is told each HTTP error, whose status the package keeps to itself."""

    async def watch(response: httpx2.Response) -> None:
        if response.is_error and (sse or response.request.method == "POST"):  # A server may refuse the rest.
            refused(response.status_code)

    http = httpx2.AsyncClient(
        # HTTP allows no space at a value's end, which is what `Bearer {env:KEY}` leaves if the variable is not set.
        headers={name: value.strip() for name, value in address.headers.items()},
        transport=httpx2.AsyncHTTPTransport() if is_loopback(address.url) else None,  # Its own has no proxy.
        auth=stored_login(address) if address.login else None,
        timeout=httpx2.Timeout(30, read=None),  # Each request has a deadline of its own.
        event_hooks={"response": [watch]},
    )
    if sse:
        async with sse_client(
            address.url,
            httpx_client_factory=lambda headers=None, timeout=None, auth=None: http,
            max_sse_event_size=MAX_MESSAGE,
        ) as streams:
            yield streams
    else:
        async with (
            http,
            streamable_http_client(address.url, http_client=http, max_sse_event_size=MAX_MESSAGE) as streams,
        ):
            yield streams
