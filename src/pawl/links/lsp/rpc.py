"""JSON-RPC in the framing of the Language Server Protocol.

pygls would take a quarter of a second to import, and would still need this much code to talk to a `Child`.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec

from pawl.links.child import MAX_MESSAGE, Child, LinkError


class Error(msgspec.Struct):
    code: int = 0
    message: str = ""


class Message(msgspec.Struct):
    id: int | str | None = None
    method: str = ""
    params: Any = None
    result: Any = None
    error: Error | None = None


class Peer:
    """`hear` gets the server's notifications and requests, and gives the result of a request."""

    def __init__(self, child: Child, hear: Callable[[str, Any], Any]) -> None:
        self._child, self._hear = child, hear
        self._waiting: dict[int | str | None, Callable[[Message], None]] = {}
        self._sent = 0

    def notify(self, method: str, params: Any) -> None:
        self._send(method=method, params=params)

    def request(self, method: str, params: Any, then: Callable[[Message], None]) -> None:
        """`then` gets the answer, however late it comes."""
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
                    then(message)
        except asyncio.IncompleteReadError:
            raise LinkError(await self._child.obituary()) from None
        except (ValueError, LookupError, TypeError, RecursionError, asyncio.LimitOverrunError) as error:
            raise LinkError(f"does not keep to the protocol: {error}") from None

    def _send(self, **fields: Any) -> None:
        if fields.get("params", ()) is None:  # JSON-RPC allows no null there.
            del fields["params"]
        body = msgspec.json.encode({"jsonrpc": "2.0", **fields})
        self._child.send(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _receive(self) -> Message:
        head = await self._child.stdout.readuntil(b"\r\n\r\n")
        length = int(head.lower().rpartition(b"content-length:")[2].split()[0])
        if length > MAX_MESSAGE:
            raise ValueError(f"a message has {length:,} bytes")
        return msgspec.json.decode(await self._child.stdout.readexactly(length), type=Message)
