"""HTTP on libcurl: one pool of kept connections for each event loop, and responses that are read as they come."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import pycurl

from pawl import __version__
from pawl.models.urls import is_loopback

CONNECT_SECONDS = 5
LINGER_SECONDS = 2.0
MAX_STREAM = 1 << 30
MAX_DOCUMENT = 16 << 20
BUFFER = 128 << 10
# libcurl reads neither variable by itself, and trusts servers and proxies apart.
TRUST = {"SSL_CERT_FILE": (pycurl.CAINFO, pycurl.PROXY_CAINFO), "SSL_CERT_DIR": (pycurl.CAPATH, pycurl.PROXY_CAPATH)}

_pools: dict[asyncio.AbstractEventLoop, pycurl.AsyncCurlMulti] = {}
_holders: Counter[asyncio.AbstractEventLoop] = Counter()


class TransportError(Exception):
    """The response did not arrive whole."""

    def __init__(self, message: str, *, untrusted: bool = False) -> None:
        super().__init__(message)
        self.untrusted = untrusted  # The server's certificate could not be checked.


@asynccontextmanager
async def connections() -> AsyncIterator[None]:
    """Keeps connections open between requests. Holders on one loop share a pool, and the last to leave closes it."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        _pools[loop] = pycurl.AsyncCurlMulti()
        _pools[loop].setopt(pycurl.M_MAXCONNECTS, 256)  # The default shrinks with the number of requests in flight.
    _holders[loop] += 1
    try:
        yield
    finally:
        _holders[loop] -= 1
        if not _holders[loop]:
            del _holders[loop]
            await _pools.pop(loop).aclose()


def send(url: str, headers: Mapping[str, str], body: bytes | None = None, method: str = "") -> "Exchange":
    """Starts a request, inside `connections`."""
    curl = prepare(url, headers, body)
    if method:
        curl.setopt(pycurl.CUSTOMREQUEST, method)
    return Exchange(_pools[asyncio.get_running_loop()], curl)


def prepare(url: str, headers: Mapping[str, str], body: bytes | None = None) -> pycurl.Curl:
    """A GET, or a POST of JSON. Redirects are not followed, so a key goes only where the user sent it."""
    curl = pycurl.Curl()
    # Empty values take libcurl's own headers out. "Expect: 100-continue" would cost a round trip.
    fields = {"user-agent": f"pawl/{__version__}", "expect": ""}
    if body is not None:
        fields["content-type"] = "application/json"
        curl.setopt(pycurl.POSTFIELDS, body)
    curl.setopt(pycurl.URL, url.encode())
    curl.setopt(pycurl.HTTPHEADER, [f"{name}: {value}".encode() for name, value in {**fields, **headers}.items()])
    curl.setopt(pycurl.CONNECTTIMEOUT, CONNECT_SECONDS)
    curl.setopt(pycurl.NOSIGNAL, True)
    curl.setopt(pycurl.TCP_KEEPALIVE, True)
    curl.setopt(pycurl.BUFFERSIZE, BUFFER)
    curl.setopt(pycurl.UPLOAD_BUFFERSIZE, BUFFER)
    if is_loopback(url):
        curl.setopt(pycurl.PROXY, "")  # A proxy's loopback is not ours.
    for variable, options in TRUST.items():
        if path := os.environ.get(variable):
            for option in options:
                curl.setopt(option, os.fsencode(path))
    return curl


class Exchange:
    """One request in flight. Deadlines are in the loop's time, and passing one raises `TimeoutError`."""

    def __init__(self, pool: pycurl.AsyncCurlMulti, curl: pycurl.Curl) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        self._headed = False
        self._chunks: list[bytes] = []
        self._size = 0
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._error: TransportError | None = None
        self._over = False
        self._curl = curl
        curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        curl.setopt(pycurl.WRITEFUNCTION, self._on_data)
        self._transfer = pool.add_handle(curl)
        self._transfer.add_done_callback(self._on_done)

    async def begin(self, deadline: float) -> None:
        """Waits for the status and the headers."""
        while not self._learn_status():
            if self._over:
                raise self._error or TransportError("the server sent no response")
            await self._wait(deadline)

    async def read(self, deadline: float) -> bytes:
        """All of the body that has come since the last read. Empty at its end."""
        while not self._chunks:
            if self._error:
                raise self._error
            if self._over:
                return b""
            await self._wait(deadline)
        data = b"".join(self._chunks)
        self._chunks.clear()
        self._size += len(data)
        if self._size > MAX_STREAM:
            raise TransportError(f"the response is longer than {MAX_STREAM >> 20} MB")
        return data

    async def document(self, deadline: float) -> bytes:
        """The whole of a body that is no stream, or as much as could be had."""
        body = bytearray()
        try:
            while len(body) < MAX_DOCUMENT and (data := await self.read(deadline)):
                body += data
        except (TransportError, TimeoutError):
            pass  # The status says enough to go on with.
        return bytes(body)

    def close(self, *, linger: bool = False) -> None:
        """Ends the request. To linger lets the last bytes of a finished reply come, which keeps the connection."""
        if linger and not self._over:
            timer = self._loop.call_later(LINGER_SECONDS, self._transfer.cancel)
            self._transfer.add_done_callback(lambda _: timer.cancel())
        else:
            self._transfer.cancel()

    def _learn_status(self) -> int:
        """libcurl is asked, because the headers of a proxy's tunnel look like the server's."""
        if self._headed and not self._over and (status := self._curl.getinfo(pycurl.RESPONSE_CODE)) >= 200:
            self.status = status
        return self.status

    async def _wait(self, deadline: float) -> None:
        if self._loop.time() >= deadline:
            raise TimeoutError
        self._waiter = waiter = self._loop.create_future()
        timer = self._loop.call_at(deadline, self._wake)
        try:
            await waiter
        finally:
            timer.cancel()

    def _wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter and not waiter.done():
            waiter.set_result(None)

    def _on_header(self, data: bytes) -> None:
        line = data.decode("latin-1").strip()
        if line.startswith("HTTP/"):
            self._headed, self.headers = False, {}
        elif line:
            name, _, value = line.partition(":")
            self.headers[name.lower()] = value.strip()
        else:
            self._headed = True
            self._wake()

    def _on_data(self, data: bytes) -> None:
        self._chunks.append(data)
        if self._waiter is not None:
            self._wake()

    def _on_done(self, transfer: "asyncio.Future[pycurl.Curl]") -> None:
        if transfer.cancelled():
            self._error = TransportError("the connection was closed here")
        elif error := transfer.exception():
            untrusted = error.args[0] in (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE)
            self._error = TransportError(str(error.args[-1]), untrusted=untrusted)
        self._learn_status()
        self._over = True
        self._curl.close()
        self._wake()
