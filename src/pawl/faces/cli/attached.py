"""`pawl run --attach`: one run on a server, be it pawl's or opencode's."""

import asyncio
import mimetypes
import os
import signal
from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from pawl.core.entries import Stopped
from pawl.core.errors import PawlError
from pawl.core.parts import Attachment, Usage
from pawl.faces import describe
from pawl.faces.cli.outbox import Outbox
from pawl.faces.opencode import document, shapes
from pawl.faces.opencode.lines import Lines
from pawl.faces.opencode.shapes import Json
from pawl.faces.server import USERNAME, credential
from pawl.faces.text import one_line, printable
from pawl.models import http
from pawl.models.sse import EventReader

SILENCE = 45.0  # Seconds. A server sends a heartbeat every ten.
YEAR = 365 * 86_400.0  # A prompt's response comes when the run ends. Until then the heartbeat is its deadline.
NO_QUESTIONS = [{"permission": "question", "pattern": "*", "action": "deny"}]


def run_attached(
    url: str,
    username: str | None,
    password: str | None,
    prompt: str,
    *,
    directory: str | None = None,
    model: str | None = None,
    variant: str | None = None,
    agent: str | None = None,
    session: str | None = None,
    latest: bool = False,
    fork: bool = False,
    title: str = "",
    command: str | None = None,
    files: Sequence[Path] = (),
    auto: bool = False,
    thinking: bool = False,
    as_json: bool = False,
) -> int:
    """Returns the exit code. `directory` is on the server's machine, and `files` are on this one."""
    server = _Server(url, username or credential("USERNAME") or USERNAME, password or credential("PASSWORD"), directory)
    body: Json = {name: value for name, value in {"agent": agent, "variant": variant}.items() if value}
    if model:
        body["model"] = model if command or "/" not in model else shapes.model(model)
    body["parts"] = [*map(_file_part, files), *([] if command else [{"type": "text", "text": prompt}])]
    body |= {"command": command, "arguments": prompt} if command else {}

    async def work(outbox: Outbox) -> Stopped:
        async with http.connections():
            run = _Run(server, await server.session(session, latest, fork, title), outbox, auto, thinking, as_json)
            return await run.see_through("command" if command else "message", body)

    with closing(Outbox()) as outbox:
        return describe.EXIT_CODES[asyncio.run(work(outbox)).reason]


def _file_part(path: Path) -> Json:
    try:
        data = b64encode(path.expanduser().read_bytes()).decode()
    except OSError as error:
        raise PawlError(f"Cannot attach {path}: {error.strerror}.") from None
    mime = mimetypes.guess_type(path)[0] or ""
    return shapes.file(
        Attachment(mime if mime.startswith(("image/", "application/pdf")) else "text/plain", data, path.name)
    )


class _Server:
    def __init__(self, url: str, username: str, password: str | None, directory: str | None) -> None:
        self._url, self._headers = url.rstrip("/"), {"x-opencode-directory": quote(os.fsencode(directory or ""))}
        if password:
            self._headers["authorization"] = f"Basic {b64encode(os.fsencode(f'{username}:{password}')).decode()}"

    async def session(self, id: str | None, latest: bool, fork: bool, title: str) -> str:
        if latest and not id:
            if not (found := await self.ask("/session?roots=true&limit=1")):
                raise PawlError("The server has no session in that folder yet.")
            id = found[0]["id"]
        if not id:
            return str(
                (await self.ask("/session", {"permission": NO_QUESTIONS, **({"title": title} if title else {})}))["id"]
            )
        path = f"/session/{quote(id, safe='')}"
        return str((await (self.ask(f"{path}/fork", {}) if fork else self.ask(path)))["id"])

    async def ask(self, path: str, body: Json | None = None, patience: float = SILENCE) -> Any:
        data = b"".join([chunk async for chunk in self._read(path, body, patience)])
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError:
            raise PawlError(f"{self._url} does not answer as `pawl serve` does. Check the URL.") from None

    async def events(self) -> AsyncGenerator[Json, None]:
        reader = EventReader()
        async for chunk in self._read("/event", None, SILENCE):
            for payload in reader.feed(chunk):
                yield msgspec.json.decode(payload)
        raise PawlError(f"{self._url} stopped sending events. Its journal has what was done.")

    async def _read(self, path: str, body: Json | None, patience: float) -> AsyncIterator[bytes]:
        now, encoded = asyncio.get_running_loop().time, None if body is None else msgspec.json.encode(body)
        try:
            with closing(http.send(self._url + path, self._headers, encoded)) as exchange:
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
    error = shapes.arguments(body.decode(errors="replace"))
    return str(error.get("data", error).get("message") or f"The server answered with the status {status}.")


class _Run(Lines):
    def __init__(self, server: _Server, id: str, outbox: Outbox, auto: bool, thinking: bool, as_json: bool) -> None:
        super().__init__(id, outbox.out, thinking)
        self._server, self._outbox, self._auto, self._as_json = server, outbox, auto, as_json
        self._family, self._stopped = {id}, Stopped("done")
        self._usage, self._text = Usage(), ""

    async def see_through(self, route: str, body: Json) -> Stopped:
        path, loop = f"/session/{self._session}", asyncio.get_running_loop()
        try:
            async with aclosing(self._server.events()) as events, asyncio.TaskGroup() as tasks:
                await anext(events)  # From now on none is missed.

                def interrupt(number: signal.Signals) -> None:
                    tasks.create_task(self._server.ask(f"{path}/abort", {}))
                    signal.signal(number, signal.SIG_DFL)

                for number in (signal.SIGINT, signal.SIGTERM):
                    loop.add_signal_handler(number, interrupt, number)
                tasks.create_task(self._server.ask(f"{path}/{route}", body, YEAR))
                async for event in events:
                    if await self._hear(event["type"], event["properties"]):
                        break
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        stopped = self._stopped
        self.say(
            "stop",
            reason=stopped.reason,
            text=stopped.text or self._text,
            cost=self._usage.cost,
            tokens=shapes.tokens(self._usage),
        )
        if stopped.reason != "done":
            self._outbox.err(describe.stopped(stopped), "yellow" if stopped.reason == "interrupted" else "red")
        return stopped

    async def _hear(self, type: str, properties: Json) -> bool:
        """Returns whether the run is over."""
        session = properties.get("sessionID")
        if type == "session.created" and properties["info"].get("parentID") in self._family:
            self._family.add(properties["info"]["id"])
        elif type == "permission.asked" and session in self._family:
            allowed = self._auto and properties["permission"] != "doom_loop"
            if not allowed:
                needs = f"{properties['permission']} ({', '.join(properties['patterns'])})"
                self._stopped = Stopped("blocked", f"A call needs approval: {needs}. --auto gives it.")
            await self._server.ask(f"/permission/{properties['id']}/reply", {"reply": "once" if allowed else "reject"})
        elif type == "question.asked" and session in self._family:
            self._stopped = Stopped("blocked", "The model asked a question, and nobody is here to answer it.")
            await self._server.ask(f"/question/{properties['id']}/reject", {})
        elif session == self._session:
            self.take(type, properties)
        return type == "session.idle" and session == self._session

    def say(self, type: str, **fields: Any) -> None:
        part = fields.get("part", {})
        if type == "error":
            self._stopped = msgspec.convert(fields["error"], document.Error).stop
        elif type == "step_finish":
            self._usage += msgspec.convert(part, document.Part).usage
        elif type == "text":
            self._text = part["text"]
        if self._as_json:
            super().say(type, **fields)
        elif type == "text":
            self._outbox.out(printable(part["text"]))
            self._outbox.end_line()
        elif type == "reasoning":
            self._outbox.err(printable(part["text"]))
        elif type == "tool_use" and (state := part["state"])["status"] == "error":
            self._outbox.err(one_line(f"✗ {part['tool']}: {state['error']}", 300), "yellow")
        elif type == "tool_use":
            self._outbox.err(one_line(f"→ {part['tool']} {part['state']['title']}"))
