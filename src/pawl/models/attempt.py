"""One request to one URL: its deadlines, its events, and how it ended."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pawl.core import stream as s
from pawl.core.parts import Failure
from pawl.models import http
from pawl.models.decoding import Decoder
from pawl.models.endpoint import Endpoint
from pawl.models.sse import EventReader, EventTooLong
from pawl.models.urls import shown

ERROR_SECONDS = 5.0  # For the body of an error, once its status has come.
OPENING = 64 << 10  # Bytes of a response that are kept, in case it proves to be no stream.

_answered: set[str] = set()  # Bases that have answered in this process.


class Attempt:
    def __init__(self, endpoint: Endpoint, decoder: Decoder, url: str) -> None:
        self.url, self.status = url, 0
        self.outcome: s.StepFinish | Failure = Failure("transient", "The stream ended before the reply did.")
        self._endpoint, self._decoder, self._trace = endpoint, decoder, decoder.request.trace
        self._now = asyncio.get_running_loop().time
        self._limit = self._now() + endpoint.deadlines.total
        self._patience = endpoint.deadlines.headers

    @property
    def is_astray(self) -> bool:
        """The server has no such path."""
        if self.status != 404 or not isinstance(self.outcome, Failure):
            return False
        from pawl.models.remedies import is_unknown_model

        return not is_unknown_model(self.outcome)

    async def run(self, headers: dict[str, str], body: bytes) -> AsyncGenerator[list[s.StreamEvent], None]:
        """Gives the events of each read, and leaves the end of the reply in `outcome`."""
        if self._trace:
            yield [self._wire(f"> POST {shown(self.url)} ({len(body):,} bytes)")]
        exchange = http.send(self.url, headers, body)
        try:
            await exchange.begin(self._deadline())
            self.status = exchange.status
            if self._trace:
                yield [self._wire(f"< HTTP {self.status} {exchange.headers.get('content-type', '')}")]
            batches = self._read_stream(exchange) if self.status < 300 else self._read_refusal(exchange)
            async with aclosing(batches):
                async for batch in batches:
                    yield batch
        except (http.TransportError, EventTooLong, TimeoutError) as error:
            yield self._decoder.feed([], last=True)  # Some servers hold a finished reply open, or reset it.
            self.outcome = self._decoder.outcome or self._broken(error)
        finally:
            exchange.close(linger=isinstance(self._decoder.outcome, s.StepFinish))

    async def _read_stream(self, exchange: http.Exchange) -> AsyncGenerator[list[s.StreamEvent], None]:
        reader, decoder, deadlines = EventReader(), self._decoder, self._endpoint.deadlines
        opening, framed = b"", False  # Until the first event, the response may prove to be no stream.
        self._patience = deadlines.idle
        deadline = self._deadline()
        while decoder.outcome is None:
            data = await exchange.read(deadline)
            payloads = reader.feed(data) if data else reader.close()
            if payloads and not framed:
                framed = True
                _answered.add(self._endpoint.base)
            elif not framed and len(opening) < OPENING:
                opening += data
            if events := self._decode(payloads, last=not data):
                yield events
                if any(type(event) is not s.Wire for event in events):
                    self._patience = deadlines.hidden if decoder.may_be_silent else deadlines.idle
                    deadline = self._deadline()
            if not data:
                break
        if decoder.outcome:
            self.outcome = decoder.outcome
        elif not framed:
            self.outcome = self._unframed(opening, exchange.headers)

    def _decode(self, payloads: list[bytes], *, last: bool) -> list[s.StreamEvent]:
        if not self._trace:
            return self._decoder.feed(payloads, last=last)
        events: list[s.StreamEvent] = []
        for payload in payloads:
            events += [self._wire(f"< {payload.decode(errors='replace')}"), *self._decoder.feed([payload])]
        return events + self._decoder.feed([], last=last)

    async def _read_refusal(self, exchange: http.Exchange) -> AsyncGenerator[list[s.StreamEvent], None]:
        from pawl.models.failures import classify

        _answered.add(self._endpoint.base)
        text = (await exchange.document(self._now() + ERROR_SECONDS)).decode(errors="replace")
        if self._trace:
            yield [self._wire(f"< {text[:OPENING]}")]
        if self.status < 400:
            target = exchange.headers.get("location", "another address").partition("?")[0]
            text = f"The server redirects to {target}, and pawl sends a key only where it is told to."
        self.outcome = classify(text, self.status, exchange.headers)

    def _unframed(self, body: bytes, headers: dict[str, str]) -> Failure:
        from pawl.models.failures import classify

        if body.lstrip().startswith((b"{", b"[")) and b'"error"' in body[:200]:
            return classify(body.decode(errors="replace"), None, headers)
        kind = headers.get("content-type", "untyped").partition(";")[0]
        if kind == "text/event-stream":
            return Failure("transient", "The stream held no events.")
        return self._no_answer(f"The answer is not an event stream, but {len(body):,} bytes of {kind}.")

    def _broken(self, error: Exception) -> Failure:
        if isinstance(error, TimeoutError) and self._now() >= self._limit:
            seconds = self._endpoint.deadlines.total
            return Failure("transient", f"The reply took longer than the provider's `timeout` of {seconds:g} s.")
        if isinstance(error, TimeoutError):
            message = f"The server sent nothing for {self._patience:g} s."
        elif isinstance(error, http.TransportError) and error.untrusted:
            remedy = "If it comes from your own authority, name that authority's certificate in SSL_CERT_FILE."
            return Failure("fatal", f"The server's certificate is not trusted: {error}. {remedy}")
        else:
            message = f"The connection failed: {error}"
        return Failure("transient", message) if self.status else self._no_answer(message)

    def _no_answer(self, message: str) -> Failure:
        return Failure("transient" if self._endpoint.base in _answered else "unreachable", message)

    def _deadline(self) -> float:
        return min(self._now() + self._patience, self._limit)

    def _wire(self, line: str) -> s.Wire:
        return s.Wire(self._endpoint.mask(line))
