"""Calls a server, for `pawl run --attach`."""

import asyncio
import os
from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from pawl.core.errors import PawlError
from pawl.faces.opencode.shapes import Json
from pawl.faces.server import USERNAME, credential
from pawl.models import http
from pawl.models.sse import EventReader

SILENCE = 45.0  # Seconds. A server sends a heartbeat every ten.


class Client:
    """For use inside `http.connections`. `directory` is on the server's machine."""

    def __init__(self, url: str, username: str | None, password: str | None, directory: Path | None) -> None:
        self._url = url.rstrip("/")
        self._headers = {"x-opencode-directory": quote(os.fsencode(directory or ""))}
        if password := password or credential("PASSWORD"):
            login = f"{username or credential('USERNAME') or USERNAME}:{password}"
            self._headers["authorization"] = f"Basic {b64encode(os.fsencode(login)).decode()}"

    async def get(self, path: str) -> Any:
        return await self._call("GET", path, None)

    async def post(self, path: str, body: Json, patience: float = SILENCE) -> Any:
        return await self._call("POST", path, msgspec.json.encode(body), patience)

    async def patch(self, path: str, body: Json) -> Any:
        return await self._call("PATCH", path, msgspec.json.encode(body))

    async def events(self) -> AsyncGenerator[Json, None]:
        """Of every folder, since a stored session goes on in its own. They end only with an error."""
        reader = EventReader()
        async for chunk in self._read("GET", "/global/event", None, SILENCE):
            for payload in reader.feed(chunk):
                yield self._decode(payload)["payload"]
        raise PawlError(f"{self._url} stopped sending events. Its journal has what was done.")

    async def _call(self, method: str, path: str, body: bytes | None, patience: float = SILENCE) -> Any:
        return self._decode(b"".join([chunk async for chunk in self._read(method, path, body, patience)]))

    def _decode(self, data: bytes) -> Any:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError:
            raise PawlError(f"{self._url} does not answer as `pawl serve` does. Check the URL.") from None

    async def _read(self, method: str, path: str, body: bytes | None, patience: float) -> AsyncIterator[bytes]:
        now = asyncio.get_running_loop().time
        try:
            with closing(http.send(self._url + path, self._headers, body, method)) as exchange:
                await exchange.begin(now() + patience)
                if exchange.status >= 300:
                    raise PawlError(_refusal(exchange.status, await exchange.document(now() + SILENCE)))
                while chunk := await exchange.read(now() + patience):
                    yield chunk
        except (http.TransportError, TimeoutError) as error:
            cause = str(error) or "it is silent"
            raise PawlError(f"Cannot reach {self._url}: {cause}. Check that `pawl serve` runs there.") from None


def _refusal(status: int, body: bytes) -> str:
    if status == 401:
        return "The server wants its password. Give it with --password, or in PAWL_SERVER_PASSWORD."
    with suppress(msgspec.DecodeError):
        match msgspec.json.decode(body):
            case {"data": {"message": str(message)}} | {"message": str(message)}:
                return message
    return f"The server answered with the status {status}. Check the URL."
