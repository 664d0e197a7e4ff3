"""JSON-RPC in the framing of the Language Server Protocol."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec

from pawl.links.child import MAX_MESSAGE, Child, LinkError


class _Message(msgspec.Struct):
    id: int | str | None = None
    method: str = ""
    params: Any = None
    result: Any = None
    error: dict[str, Any] | None = None


class Peer:
    """`hear` gets the server's notifications and requests, and gives the result of a request."""

    def __init__(self, child: Child, hear: Callable[[str, Any], Any]) -> None:
        self._child, self._hear = child, hear
        self._waiting: dict[int | str | None, Callable[[Any], None]] = {}
        self._sent = 0

    def notify(self, method: str, params: Any) -> None:
        self._send(method=method, params=params)

    def request(self, method: str, params: Any, then: Callable[[Any], None]) -> None:
        """`then` gets the result, or None for an error."""
        self._sent += 1
        self._waiting[self._sent] = then
        self._send(id=self._sent, method=method, params=params)

    async def listen(self) -> None:
        """Ends only by raising `LinkError`."""
        try:
            while True:
                message = await self._receive()
                if message.method:
                    result = self._hear(message.method, message.params)
                    if message.id is not None:
                        self._send(id=message.id, result=result)
                elif then := self._waiting.pop(message.id, None):
                    then(message.result)
        except asyncio.IncompleteReadError:
            raise LinkError(await self._child.obituary()) from None
        except (ValueError, LookupError, TypeError, RecursionError, asyncio.LimitOverrunError) as error:
            raise LinkError(f"does not keep to the protocol: {error}") from None

    def _send(self, **fields: Any) -> None:
        body = msgspec.json.encode({"jsonrpc": "2.0", **fields})
        self._child.send(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _receive(self) -> _Message:
        head = await self._child.stdout.readuntil(b"\r\n\r\n")
        length = int(head.lower().rpartition(b"content-length:")[2].split()[0])
        if length > MAX_MESSAGE:
            raise ValueError(f"a message has {length:,} bytes")
        return msgspec.json.decode(await self._child.stdout.readexactly(length), type=_Message)
