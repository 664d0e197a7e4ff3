"""`pawl run --attach`: a server does the run, and it is shown and attended here as one of this process would be."""

import asyncio
import mimetypes
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path
from urllib.parse import quote

from pawl.core.entries import Stopped
from pawl.core.errors import PawlError
from pawl.core.parts import Attachment
from pawl.core.permissions import Answer, Question, Ruling
from pawl.faces.cli.asking import TerminalApprover, person_is_there
from pawl.faces.cli.flags import Flags
from pawl.faces.cli.outbox import Outbox
from pawl.faces.cli.printer import CallPrinter, Printer
from pawl.faces.cli.signals import on_signal
from pawl.faces.cli.watching import Display
from pawl.faces.opencode import shapes
from pawl.faces.opencode.lines import Lines
from pawl.faces.opencode.retelling import Reteller
from pawl.faces.opencode.shapes import Json
from pawl.faces.server.client import Client
from pawl.models.http import connections

YEAR = 365 * 86_400.0  # A prompt's response comes when the run ends. Until then the heartbeat is its deadline.


async def run_attached(url: str, flags: Flags, prompt: str, outbox: Outbox) -> Stopped:
    client, attended = Client(url, flags.username, flags.password, flags.directory), person_is_there()
    body = _body(flags, prompt) | {"attendance": {"approvals": attended, "questions": False, "auto": flags.auto}}
    async with connections():
        run = _Run(client, id := await _session(client, flags), flags, outbox, attended)
        go_on = f"To go on: pawl run --attach {url} --session {id}"
        try:
            async with aclosing(client.events()) as events:
                stopped = await run.see_through("command" if flags.command else "message", body, events)
        except ExceptionGroup as group:
            if run.begun.is_set():  # The server may be gone, with the work in its journal.
                outbox.err(go_on)
            raise group.exceptions[0] from None
    if stopped.reason != "done":
        outbox.err(go_on)
    return stopped


def _body(flags: Flags, prompt: str) -> Json:
    body: Json = {"parts": [_file_part(path) for path in flags.files]}
    body |= shapes.given(agent=flags.agent, variant=flags.variant, model=flags.model)
    if flags.command:
        return body | {"command": flags.command, "arguments": prompt}
    if flags.model and "/" in flags.model:
        body["model"] = shapes.model(flags.model)
    if prompt:
        body["parts"].append({"type": "text", "text": prompt})
    return body | {"resume": not body["parts"]}


def _file_part(path: Path) -> Json:
    try:
        data = b64encode(path.expanduser().read_bytes()).decode()
    except OSError as error:
        raise PawlError(f"Cannot attach {path}: {error.strerror}.") from None
    mime = mimetypes.guess_type(path)[0] or ""
    is_media = mime.startswith(("image/", "application/pdf"))
    return shapes.file(Attachment(mime if is_media else "text/plain", data, path.name))


async def _session(client: Client, flags: Flags) -> str:
    if not flags.resuming:
        return str((await client.post("/session", shapes.given(title=flags.title or None)))["id"])
    if not (id := flags.session):
        if not (newest := await client.get("/session?roots=true&limit=50")):
            raise PawlError("The server has no session in that folder yet. Drop --continue to start one.")
        used = (each for each in newest if each["time"]["updated"] > each["time"]["created"])
        id = next(used, newest[0])["id"]
    path = f"/session/{quote(id, safe='')}"
    session = await (client.post(f"{path}/fork", {}) if flags.fork else client.get(path))
    if flags.title:
        await client.patch(f"/session/{session['id']}", {"title": flags.title})
    return str(session["id"])


class _Run:
    def __init__(self, client: Client, id: str, flags: Flags, outbox: Outbox, attended: bool) -> None:
        self._client, self._id, self._auto = client, id, flags.auto
        self._display = Display(outbox, as_json=flags.format == "json")
        self._approver = TerminalApprover(outbox, self._display.subagents) if attended else None
        self._lines = Lines(id, outbox.out, flags.thinking) if self._display.as_json else None
        self._printer = CallPrinter(outbox).warn if self._lines else Printer(outbox, thinking=flags.thinking)
        self._family = {id: Reteller(self._printer)}  # With the sessions of its subagents.
        self._tasks = asyncio.TaskGroup()
        self._asking: dict[str, asyncio.Task[None]] = {}
        self.begun, self._idle = asyncio.Event(), asyncio.Event()

    async def see_through(self, route: str, body: Json, events: AsyncIterator[Json]) -> Stopped:
        await anext(events)  # From now on none is missed.
        await self._meet_children(self._id)
        on_signal((interrupted := asyncio.Event()).set)
        async with self._tasks as tasks:
            helpers = tasks.create_task(self._listen(events)), tasks.create_task(self._abort_when(interrupted))
            try:
                await self._client.post(f"/session/{self._id}/{route}", body, YEAR)
                await self._idle.wait()  # The response can overtake the last events.
            except PawlError:
                if not interrupted.is_set():
                    raise
            for task in (*helpers, *self._asking.values()):
                task.cancel()
        told = self._family[self._id]
        if interrupted.is_set() and told.stopped == Stopped("done"):  # It never began, so no event says so.
            told.stopped = Stopped("interrupted")
        self._printer(told.stopped)
        if self._lines:
            self._lines.stop(told.stopped, told.usage, told.usage.cost)
        return told.stopped

    async def _abort_when(self, interrupted: asyncio.Event) -> None:
        await interrupted.wait()
        await self.begun.wait()  # An abort that overtook the prompt would stop nothing.
        await self._client.post(f"/session/{self._id}/abort", {})

    async def _listen(self, events: AsyncIterator[Json]) -> None:
        async for event in events:
            type, properties = event["type"], event.get("properties", {})
            if type in ("session.created", "session.updated"):
                self._meet(properties["info"])
            if (id := properties.get("sessionID")) in self._family:
                self._family[id].take(type, properties)
                self._attend(type, properties)
            if id == self._id:
                self._follow(type, properties)

    async def _meet_children(self, id: str) -> None:
        """The prompt may join a run whose subagent is waiting for an answer."""
        for child in await self._client.get(f"/session/{id}/children"):
            self._meet(child)
            await self._meet_children(child["id"])

    def _meet(self, session: Json) -> None:
        if session.get("parentID") in self._family and session["id"] not in self._family:
            self._family[session["id"]] = Reteller(self._display.subagent(session["id"], session["title"]))

    def _follow(self, type: str, properties: Json) -> None:
        if type in ("session.status", "message.updated"):  # A diff or a price may be late news of an earlier run.
            self.begun.set()
        if self._lines:
            self._lines.take(type, properties)
        if type == "session.idle":
            self._idle.set()
        elif type == "session.status":
            self._idle.clear()

    def _attend(self, type: str, properties: Json) -> None:
        """A server that heeds `attendance` asks only what a person here can answer. opencode's asks everything."""
        if type == "permission.asked":
            self._asking[properties["id"]] = self._tasks.create_task(self._approve(properties))
        elif type == "permission.replied" and properties["requestID"] in self._asking:  # Perhaps by another client.
            self._asking.pop(properties["requestID"]).cancel()
        elif type == "question.asked":
            self._tasks.create_task(self._dismiss(properties["id"]))

    async def _dismiss(self, question: str) -> None:
        await self.begun.wait()
        with suppress(PawlError):
            await self._client.post(f"/question/{question}/reject", {})

    async def _approve(self, asked: Json) -> None:
        await self.begun.wait()  # Until the server has taken the prompt, the run is another client's alone.
        if self._auto and asked["permission"] != "doom_loop":
            answer = Answer("once")
        elif self._approver:
            answer = await self._approver(self._question(asked))
        else:
            answer = Answer("reject")
        reply = shapes.given(reply=answer.reply, message=answer.message or None)
        with suppress(PawlError):  # Another client has answered first. If the server is gone, the events say so.
            await self._client.post(f"/permission/{asked['id']}/reply", reply)

    def _question(self, asked: Json) -> Question:
        session, permission, metadata = asked["sessionID"], asked["permission"], asked["metadata"]
        call = self._family[session].calls.get(asked.get("tool", {}).get("callID", ""))
        tool, title = (call.name, call.title) if call else (permission, "")
        detail = metadata.get("command") or metadata.get("diff") or "\n".join(asked["patterns"])
        ruling = Ruling("ask", permission, reason=metadata.get("reason", ""), always=tuple(asked["always"]))
        return Question(session, "", tool, title, detail, ruling)
