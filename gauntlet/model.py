"""A scripted model on loopback: a generator yields each reply and is sent the request that follows it."""

from __future__ import annotations

import json
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from gauntlet.history import SUMMARY, Request
from gauntlet.script import Action, Call, Cut, HttpError, Pause, Recorded, ServerCall, Stop, StreamError, Text, Thinking
from gauntlet.wire import WRITERS

Script = Generator[list[Action], Request, None]
ROUTES = {"/v1/messages": "anthropic", "/v1/chat/completions": "chat", "/v1/responses": "responses"}
DONE = "ALL-DONE"
MAX_REQUESTS = 3000


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, translate: Callable[[Call], tuple[str, dict[str, Any]]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.translate = translate
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.window = 10**9  # tokens accepted; a token is four bytes of request body
        self.checks_history = True
        self.dribble = 0  # when set, replies are sent in pieces of this many bytes
        self.closing = threading.Event()
        self.play(iter(()))
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def play(self, script: Script | Iterator[list[Action]]) -> None:
        self.script = script
        self.turns: list[Request] = []
        self.summaries: list[Request] = []
        self.violations: list[str] = []
        self.overflows = 0
        self.reached_end = False

    def reply(self, request: Request) -> list[Action]:
        if len(self.turns) + len(self.summaries) + len(self.violations) + self.overflows > MAX_REQUESTS:
            return [HttpError(403, "permission_error", "too many requests for one trial")]
        if request.tokens > self.window:
            self.overflows += 1
            return [self._too_long(request)]
        if self.checks_history:
            if violation := request.violation():
                self.violations.append(violation)
                return [HttpError(400, "invalid_request_error", violation)]
            if request.wants_summary:
                self.summaries.append(request)
                return [Text(SUMMARY)]
        self.turns.append(request)
        try:
            if len(self.turns) > 1 and isinstance(self.script, Generator):
                return self.script.send(request)
            return next(self.script)
        except StopIteration:
            self.reached_end = True
            return [Text(DONE)]

    def _too_long(self, request: Request) -> HttpError:
        if request.protocol == "anthropic":
            return HttpError(
                400, "invalid_request_error", f"prompt is too long: {request.tokens} tokens > {self.window} maximum"
            )
        return HttpError(
            400,
            "context_length_exceeded",
            f"This model's maximum context length is {self.window} tokens. "
            f"However, your messages resulted in {request.tokens} tokens.",
        )

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # an agent may hang up whenever it likes
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Model

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._fail(HttpError(404, "not_found_error", "no such route"))

    def do_POST(self) -> None:
        raw = self._body()
        protocol = ROUTES.get(self.path.partition("?")[0])
        if protocol is None:
            return self.do_GET()
        request = Request(protocol, raw, time.monotonic())
        actions = self.server.reply(request)
        request.answered = time.monotonic()
        match actions:
            case [HttpError() as error]:
                self._fail(error)
            case [Recorded() as response]:
                self._respond(response)
            case _:
                self._stream(request, actions)
        return None

    def _body(self) -> bytes:
        if length := self.headers["content-length"]:
            return self.rfile.read(int(length))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def _fail(self, error: HttpError) -> None:
        detail = {"type": error.kind, "code": error.kind, "message": error.message}
        body = json.dumps({"type": "error", "error": detail}).encode()
        self._respond(Recorded(body, error.status, {"content-type": "application/json", **error.headers}))

    def _respond(self, response: Recorded) -> None:
        self.send_response(response.status)
        for name, value in {**response.headers, "content-length": len(response.body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response.body)

    def _stream(self, request: Request, actions: list[Action]) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        writer = WRITERS[request.protocol](request.tokens, len(self.server.turns) + 10**4 * len(self.server.summaries))
        events, reason = writer.start(), "done"
        for action in actions:
            match action:
                case Text():
                    events += writer.text(action)
                case Thinking():
                    events += writer.thinking(action)
                case Call():
                    name, args = self.server.translate(action)
                    arguments = json.dumps(dict(reversed(args.items())) if action.reverse_keys else args)
                    events += writer.call(action.id, name, arguments[: len(arguments) - action.drop_tail])
                    reason = "calls"
                case ServerCall():
                    events += writer.server_call(action.id)
                case Pause():
                    self._send(events)
                    events = []
                    self.server.closing.wait(action.seconds)
                case Stop():
                    reason = "length"
                case StreamError():
                    return self._send(events + writer.error(), last=True)
                case Cut(clean=True):
                    return self._send(events, last=True)
                case Cut():
                    self._send(events)
                    return self._reset()
        events += writer.end(reason)
        request.answered = time.monotonic()
        self._send(events, last=True)
        return None

    def _send(self, events: list[bytes], last: bool = False) -> None:
        if size := self.server.dribble:
            whole = b"".join(events)
            events = [whole[at : at + size] for at in range(0, len(whole), size)]
        chunks = [b"%x\r\n%b\r\n" % (len(event), event) for event in events] + [b"0\r\n\r\n"] * last
        for piece in chunks if self.server.dribble else [b"".join(chunks)]:
            self.wfile.write(piece)

    def _reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
