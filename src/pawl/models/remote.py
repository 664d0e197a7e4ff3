"""A model behind an HTTP API."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from importlib import import_module

from msgspec.structs import replace

from pawl.core import stream as s
from pawl.core.parts import Failure, Usage
from pawl.core.window import Window
from pawl.models import http, notices
from pawl.models.attempt import Attempt
from pawl.models.encoding import Encoder
from pawl.models.endpoint import Endpoint
from pawl.models.traits import fitted, traits_of
from pawl.models.urls import api_bases, join
from pawl.ports import Request

# Each module has an `Encoder` and a `Decoder`, and is imported only if it is used.
PROTOCOLS = {
    "anthropic": "pawl.models.anthropic",
    "chat": "pawl.models.chat",
    "responses": "pawl.models.responses",
}
LOAD_ON_DEMAND = ("lmstudio", "llamacpp")  # They may know a window only once a request has loaded the model.

_found: dict[tuple[str, str], str] = {}  # By base and path: the URL that proved right.


class RemoteModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self._adapter = import_module(PROTOCOLS[endpoint.protocol])
        self._given = endpoint  # `self.endpoint` is this, with what a local server and the table of traits add.
        self._must_ask = endpoint.local and not (endpoint.id and endpoint.context and not endpoint.other_bases)
        self._told: set[str] = set()
        self._has_replied = False
        self._adopt(replace(endpoint, id=endpoint.id or endpoint.usual_id))

    async def window(self) -> Window:
        if self._must_ask:
            from pawl.models.discovery import Unavailable, discover

            try:
                self._adopt(await discover(self._given))
                self._must_ask = False
            except Unavailable:
                self._must_ask = not self._has_replied  # A server that replies is up, and just does not tell.
        return self._window

    def price(self, usage: Usage) -> float | None:
        from pawl.models.prices import price

        return price(usage, self.endpoint)

    async def stream(self, request: Request) -> AsyncGenerator[s.StreamEvent, None]:
        yield s.StepStart(self.endpoint.protocol)
        if not self._given.id:
            await self.window()
        body = self._encoder.body(request)
        route = (self.endpoint.base, self._encoder.path)
        urls = [_found[route]] if route in _found else self._urls
        for notice in self._warnings(request):
            yield notice
        async with http.connections():
            for url in urls:
                attempt = Attempt(self.endpoint, self._adapter.Decoder(self.endpoint, request), url)
                async with aclosing(attempt.run(self._headers, body)) as batches:
                    async for batch in batches:
                        for event in batch:
                            yield event
                if not attempt.is_astray:
                    if attempt.status == 200 or url != urls[0]:  # A gateway can refuse a key before it routes.
                        _found[route] = url
                    break
        for event in self._ending(attempt, request, len(body)):
            yield event

    def _adopt(self, endpoint: Endpoint) -> None:
        endpoint = fitted(replace(endpoint, headers=self._adapter.Encoder.headers | endpoint.headers))
        self.endpoint, usual = endpoint, Window()
        context = endpoint.context or traits_of(endpoint.id).context or usual.context
        self._window = Window(context, endpoint.output or usual.output)
        self._encoder: Encoder = self._adapter.Encoder(endpoint)
        self._headers = {"accept": "text/event-stream"} | endpoint.all_headers
        bases = api_bases(endpoint.base, version_first=self._encoder.version_first)
        self._urls = [join(base, self._encoder.path) for base in bases]

    def _warnings(self, request: Request) -> Iterator[s.Notice]:
        yield from self._once("window", notices.small_window(self.endpoint))
        if not self.endpoint.reads_all:
            yield from self._once("media", notices.unread_attachments(self.endpoint, request))

    def _ending(self, attempt: Attempt, request: Request, size: int) -> Iterator[s.StreamEvent]:
        outcome, endpoint = attempt.outcome, self.endpoint
        if isinstance(outcome, Failure):
            from pawl.models.remedies import explain

            url = self._urls[0] if attempt.is_astray else attempt.url  # The likeliest, not the last that was tried.
            yield s.StreamError(explain(outcome, endpoint, url, request, size))
            return
        if not self._has_replied and endpoint.dialect in LOAD_ON_DEMAND and not endpoint.context:
            self._given, self._must_ask = replace(self._given, id=endpoint.id), True
        self._has_replied = True
        if endpoint.is_makeshift and (tokens := outcome.usage.context):
            is_cut = notices.is_undercounted(tokens, request, size)
            if is_cut:
                yield from self._once("truncation", notices.truncation(tokens, endpoint))
            if is_cut or notices.is_overcounted(tokens, request, size):
                outcome = replace(outcome, usage=replace(outcome.usage, context=0))
        yield outcome
        yield s.StreamEnd()

    def _once(self, topic: str, text: str | None) -> Iterator[s.Notice]:
        if text and topic not in self._told:
            self._told.add(topic)
            yield s.Notice(text)
