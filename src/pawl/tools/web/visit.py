"""One fetch. Each request goes only to addresses that were looked up and judged here, so a name cannot change them."""

import asyncio
from contextlib import aclosing, closing, suppress
from functools import partial
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import pycurl

from pawl.core.errors import ToolFailure
from pawl.core.permissions import Need
from pawl.models.http import Exchange, TransportError, prepare
from pawl.models.urls import is_loopback
from pawl.ports import Intent, Output
from pawl.tools.function import in_thread
from pawl.tools.web.addresses import Target, bracketed, is_private, look_up, target_of
from pawl.tools.web.content import Response, output_of
from pawl.tools.webfetch import Format, Judge

MAX_BYTES = 10_000_000  # After decompression.
MAX_REDIRECTS = 10
FIRST_LOOK = 5.0
REDIRECTS = (301, 302, 303, 307, 308)
ACCEPT = {
    "markdown": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "text": "text/plain, text/markdown;q=0.9, text/html;q=0.8, */*;q=0.7",
    "html": "text/html, */*;q=0.8",
}


class Visit:
    def __init__(self, url: str, form: Format, seconds: float, judge: Judge, private: set[str]) -> None:
        """`private` holds the names that earlier visits found to be private."""
        self._first, self._form, self._seconds = target_of(url), form, seconds
        self._judge, self._private = judge, private
        self._asks = is_private(self._first.host) or self._first.host in private

    def intent(self) -> Intent:
        page = Need("webfetch", self._first.url)
        if self._asks:
            return Intent("read", page.subject, (page, Need("network", self._first.host)), timeout=None)
        # Even a look-up tells someone of the name, so none is made for a URL that is not allowed yet.
        revise = self._look_first if self._judge([page]).action == "allow" else None
        return Intent("read", page.subject, (page,), timeout=None, revise=revise)

    async def run(self) -> Output:
        try:
            async with asyncio.timeout(self._seconds):
                response = await self._follow()
                output: Output = await in_thread(partial(output_of, response, self._form, self._first.url))
                return output
        except TimeoutError:
            raise ToolFailure(f"{self._first.url} did not come within {self._seconds:g} s.") from None

    async def _look_first(self, key: str) -> Intent:
        with suppress(TimeoutError):
            async with asyncio.timeout(FIRST_LOOK):
                self._asks = any(map(is_private, await in_thread(partial(look_up, self._first.host))))
        return self.intent()

    async def _follow(self) -> Response:
        target = self._first
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._get(target, await self._admit(target))
            if response.status not in REDIRECTS or not response.location:
                return response
            target = target_of(response.location, target.url)
        raise ToolFailure(f"{self._first.url} redirects more than {MAX_REDIRECTS} times. Look for another source.")

    async def _admit(self, target: Target) -> list[str]:
        """The addresses to use. Leave that was given for the first URL holds for its host, unless a rule denies."""
        at_home = target.host == self._first.host
        way = f"{self._first.url} redirects to {target.url}, which" if target != self._first else target.url
        ruling = self._judge([Need("webfetch", target.url)])
        if ruling.action == "deny":
            raise ToolFailure(f"{way} is denied. {ruling.reason}")
        if ruling.action == "ask" and not at_home:
            raise ToolFailure(f"{way} needs the user's approval. To ask for it, fetch that URL now.")
        addresses: list[str] = await in_thread(partial(look_up, target.host))
        approved = (at_home and self._asks) or self._judge([Need("network", target.host)]).action == "allow"
        if not approved and any(map(is_private, addresses)):
            self._private.add(target.host)
            raise ToolFailure(f"{way} is on this machine or a private network. To ask for leave, fetch that URL now.")
        return addresses

    async def _get(self, target: Target, addresses: list[str]) -> Response:
        proxy = _proxy_for(target)
        if not addresses and not proxy:
            raise ToolFailure(f"The host {target.host} was not found. Check its spelling, or the network may be down.")
        curl = prepare(target.url, {"accept": ACCEPT[self._form]})
        curl.setopt(pycurl.ACCEPT_ENCODING, "")  # All that libcurl can unpack.
        curl.setopt(pycurl.MAXFILESIZE, 2 * MAX_BYTES)  # For a burst that unpacks faster than `_receive` counts it.
        curl.setopt(pycurl.PROXY, proxy)
        curl.setopt(pycurl.NOPROXY, "")
        if not proxy:
            curl.setopt(pycurl.RESOLVE, [f"*:{target.port}:{','.join(map(bracketed, addresses))}"])
        # A pool of its own, because a pool shares its addresses and connections among all of its requests.
        async with aclosing(pycurl.AsyncCurlMulti()) as pool:
            with closing(Exchange(pool, curl)) as exchange:
                try:
                    return await self._receive(target, exchange)
                except TransportError as error:
                    raise ToolFailure(f"Cannot fetch {target.url}: {error}.") from None

    async def _receive(self, target: Target, exchange: Exchange) -> Response:
        deadline = asyncio.get_running_loop().time() + self._seconds
        await exchange.begin(deadline)
        location, body = exchange.headers.get("location", "").encode("latin-1").decode(errors="replace"), bytearray()
        while not (exchange.status in REDIRECTS and location) and (data := await exchange.read(deadline)):
            body += data
            if len(body) > MAX_BYTES:
                raise ToolFailure(f"{target.url} is over {MAX_BYTES // 10**6} MB. Download it in the shell instead.")
        return Response(target.url, exchange.status, exchange.headers.get("content-type", ""), location, bytes(body))


def _proxy_for(target: Target) -> str:
    """Decided here and not by libcurl, so that it is certain whether the addresses will be used."""
    proxies = getproxies_environment()
    if is_loopback(target.url) or target.host.endswith(".localhost") or proxy_bypass_environment(target.host, proxies):
        return ""
    return proxies.get(target.scheme) or proxies.get("all", "")
