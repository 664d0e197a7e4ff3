"""Drives the adapters, and a raw HTTP server whose every byte a test chooses."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

from gauntlet.script import Text
from gauntlet.wire import WRITERS
from pawl.core import stream as s
from pawl.core.messages import Prompt
from pawl.core.parts import ToolSpec
from pawl.models.endpoint import Endpoint
from pawl.models.remote import PROTOCOLS
from pawl.models.sse import EventReader
from pawl.ports import Request

KEY = "sk-test-0123456789"
PARAMETERS = {"type": "object", "properties": {"filePath": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = [ToolSpec("read", "Read a file.", PARAMETERS)]
DELTAS = (s.TextDelta, s.ReasoningDelta, s.ToolInputDelta)


def endpoint(protocol="chat", base="http://127.0.0.1", **settings):
    return Endpoint("p", "m", protocol, base, **{"id": "m", "key": KEY, **settings})


def request(*history, **settings):
    return Request("Be brief.", TOOLS, history or [Prompt("Hello.")], 8_000, **settings)


def encode(endpoint, request):
    return import_module(PROTOCOLS[endpoint.protocol]).Encoder(endpoint).body(request)


def decode(endpoint, *pieces):
    """The events, with neighbouring deltas merged, and the outcome."""
    reader, decoder = EventReader(), import_module(PROTOCOLS[endpoint.protocol]).Decoder(endpoint, request())
    events = [event for piece in pieces for event in decoder.feed(reader.feed(piece))]
    events += decoder.feed(reader.close(), last=True)
    merged = []
    for event in events:
        if merged and type(event) in DELTAS and type(merged[-1]) is type(event) and merged[-1].index == event.index:
            event = type(event)(merged.pop().text + event.text, event.index)
        merged.append(event)
    return merged, decoder.outcome


def sse(*payloads):
    return b"".join(b"data: %b\n\n" % (p if isinstance(p, bytes) else json.dumps(p).encode()) for p in payloads)


def only(events, kind):
    return [event for event in events if isinstance(event, kind)]


def text_of(events, kind=s.TextDelta):
    return "".join(event.text for event in only(events, kind))


def answer(protocol="chat", text="Hi.", tokens=10):
    writer = WRITERS[protocol](tokens, 1)
    return b"".join(writer.start() + writer.text(Text(text)) + writer.end("done"))


async def ask(model, *history, **settings):
    return [event async for event in model.stream(request(*history, **settings))]


async def failure_of(model, *history):
    events = await ask(model, *history)
    assert isinstance(events[-1], s.StreamError), events[-1]
    return events[-1].failure


class Site(ThreadingHTTPServer):
    """`pages` maps a path to a stream's bytes, a JSON value, (status, headers, body), or a function of the handler."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.pages, self.seen, self.ports = {}, [], set()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def paths(self):
        return [path for path, _, _ in self.seen]

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # The client hangs up on purpose.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, self.headers, json.loads(body or "null")))
        self.server.ports.add(self.client_address[1])
        page = self.server.pages.get(self.path, (404, {}, b"Not Found"))
        if callable(page) and (page := page(self)) is None:
            return
        if isinstance(page, bytes):
            page = 200, {"content-type": "text/event-stream"}, page
        status, headers, body = page if isinstance(page, tuple) else (200, {}, json.dumps(page).encode())
        self.begin(status, {**headers, "content-length": len(body)})
        self.wfile.write(body)

    do_GET = do_CONNECT = do_POST

    def begin(self, status=200, headers=None):
        self.send_response(status)
        for name, value in (headers or {"content-type": "text/event-stream", "connection": "close"}).items():
            self.send_header(name, str(value))
        self.end_headers()
