"""Sends events to those who listen. Each is encoded once, and nobody waits for a listener."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable

from pawl.faces.opencode.shapes import Json

MAX_BACKLOG = 32 * 1024 * 1024  # Bytes. A listener that falls further behind is dropped, so that it knows of the gap.
MAX_WRITE = 256 * 1024
HEARTBEAT = 10.0

News = tuple[str, str, Json]
"""An event's folder, type and properties."""


class _Listener:
    """It hears of one folder or, with none, of all. Then each event comes wrapped, with the name of its folder."""

    def __init__(self, directory: str | None) -> None:
        self.directory = directory
        self.ended = False
        self.wake = asyncio.Event()
        self._backlog: deque[bytes] = deque()
        self._size = 0

    def add(self, frame: bytes) -> None:
        if self._size > MAX_BACKLOG:
            self._backlog.clear()
            self.ended = True
        else:
            self._backlog.append(frame)
            self._size += len(frame)
        self.wake.set()

    def take(self) -> bytes:
        chunk = bytearray()
        while self._backlog and len(chunk) < MAX_WRITE:
            chunk += self._backlog.popleft()
        self._size -= len(chunk)
        return bytes(chunk)


class Bus:
    def __init__(self, encode: Callable[[object], bytes]) -> None:
        self._encode = encode
        self._listeners: set[_Listener] = set()
        self._numbers = itertools.count(time.time_ns())  # So that ids still rise after a restart.

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers):026x}"

    def publish(self, directory: str, type: str, properties: Json) -> None:
        self._send(self._listeners, directory, type, properties)

    async def listen(self, directory: str | None, pending: Callable[[], Iterable[News]]) -> AsyncIterator[bytes]:
        """Server-sent events. They begin with those that are `pending`, which a new listener must not miss."""
        listener = _Listener(directory)
        for news in ((directory or "global", "server.connected", Json()), *pending()):
            self._send([listener], *news)
        self._listeners.add(listener)
        try:
            while True:
                while chunk := listener.take():
                    yield chunk
                if listener.ended:
                    return
                listener.wake.clear()
                try:
                    async with asyncio.timeout(HEARTBEAT):
                        await listener.wake.wait()
                except TimeoutError:
                    self._send([listener], directory or "global", "server.heartbeat", {})
        finally:
            self._listeners.discard(listener)

    def close(self) -> None:
        for listener in self._listeners:
            listener.ended = True
            listener.wake.set()

    def _send(self, listeners: Iterable[_Listener], directory: str, type: str, properties: Json) -> None:
        if hearing := [each for each in listeners if each.directory in (None, directory) and not each.ended]:
            event = self._encode({"id": self.new_id("evt"), "type": type, "properties": properties})
            bare = b"data: %b\n\n" % event
            wrapped = b'data: {"directory":%b,"payload":%b}\n\n' % (self._encode(directory), event)
            for listener in hearing:
                listener.add(wrapped if listener.directory is None else bare)
