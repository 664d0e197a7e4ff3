"""The ways to set a session to work, and to stop it."""

import asyncio
import re
from functools import partial
from typing import Literal
from urllib.parse import parse_qsl, unquote

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from pawl.app.attach import prompt_with
from pawl.app.commands import run_command
from pawl.app.uploads import Upload, with_uploads
from pawl.core.entries import Stopped
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt
from pawl.faces.opencode.shapes import Json, content_of
from pawl.faces.server import choices
from pawl.faces.server.live import Attendance, Live
from pawl.faces.server.routing import Routes, Visit

route = Routes()


class ModelName(Struct):
    provider: str = field(name="providerID")
    model: str = field(name="modelID")

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


class TextInput(Struct, tag="text"):
    text: str
    synthetic: bool = False
    ignored: bool = False


class FileInput(Struct, tag="file"):
    """`url` is a `data:` URL, or the `file:` URL of a path on the server's machine."""

    url: str
    filename: str = ""

    @property
    def path(self) -> str:
        """Empty unless it is a `file:` URL. Clients do not always escape a `#`, so none begins a fragment."""
        return unquote(re.sub(r"^file:(//[^/]*)?|\?.*", "", self.url)) if self.url.startswith("file:") else ""

    def selection(self) -> str:
        query = dict(parse_qsl(self.url.partition("?")[2]))
        first = query.get("start")
        return f"The user points at lines {first} to {query.get('end', first)} of {self.path}." if first else ""

    def upload(self) -> Upload:
        name = self.filename or "a file"
        try:
            return Upload(name, content_of(self.url))
        except ValueError as error:
            raise PawlError(f"Cannot attach {name}: {error}") from None


class AgentInput(Struct, tag="agent"):
    name: str


class SubtaskInput(Struct, tag="subtask"):
    agent: str
    prompt: str


class Format(Struct):
    type: Literal["text", "json_schema"] = "text"
    schema: Json = {}


class Work(Struct, kw_only=True, rename="camel"):
    agent: str | None = None
    model: ModelName | str | None = None
    variant: str | None = None
    attendance: Attendance = Attendance()

    def choose(self, live: Live) -> None:
        live.choose(agent=self.agent, model=str(self.model) if self.model else None, variant=self.variant)


class NewPrompt(Work):
    """`resume` is pawl's own. It goes on with the run that was stopped, and takes no parts."""

    parts: list[TextInput | FileInput | AgentInput | SubtaskInput]
    no_reply: bool = False
    resume: bool = False
    system: str = ""
    tools: dict[str, bool] = {}
    format: Format = field(default_factory=Format)


class NewCommand(Work):
    command: str
    arguments: str = ""
    parts: list[FileInput] = []


class NewShell(Work):
    command: str


@route("POST", "/session/{sessionID}/message")
async def prompt(visit: Visit, body: NewPrompt) -> Json:
    """Send a prompt, and wait for the last message of the run. During a run, it joins at the next step."""
    async with visit.hub.use(visit.id) as live:
        last = await _last_message(visit, run := await _submit(live, body))
    if run and body.format.type == "json_schema" and run.result().reason == "done":
        return last | {"info": last["info"] | {"structured": msgspec.json.decode(run.result().text)}}
    return last


@route("POST", "/session/{sessionID}/prompt_async")
async def prompt_async(visit: Visit, body: NewPrompt) -> None:
    """Send a prompt, and do not wait. It is in the journal when this returns."""
    async with visit.hub.use(visit.id) as live:
        await _submit(live, body)


@route("POST", "/session/{sessionID}/command")
async def command(visit: Visit, body: NewCommand) -> Json:
    """Run a command that GET /command lists, and wait for the last message."""
    async with visit.idle_session() as live:
        body.choose(live)
        paths = [part.path for part in body.parts if part.path]
        uploads = [part.upload() for part in body.parts if not part.path]
        work = partial(run_command, live.session, body.command, body.arguments, paths, uploads)
        last = await _last_message(visit, live.start(work, body.attendance))
        executed = {"name": body.command, "arguments": body.arguments, "messageID": last["info"]["id"]}
        live.herald.publish("command.executed", **executed)
        return last


@route("POST", "/session/{sessionID}/init")
async def init(visit: Visit, body: ModelName) -> bool:
    """Run the command `init`, which writes AGENTS.md."""
    return bool(await command(visit, NewCommand(command="init", model=body)))


@route("POST", "/session/{sessionID}/shell")
async def shell(visit: Visit, body: NewShell) -> Json:
    """Run the user's own shell command, as a turn. No rule is asked and no model, and the sandbox holds."""
    async with visit.idle_session() as live:
        body.choose(live)
        work = partial(live.session.call, f"!{body.command}", "bash", {"command": body.command})
        return await _last_message(visit, live.start(work, body.attendance))


@route("POST", "/session/{sessionID}/summarize")
async def summarize(visit: Visit, body: ModelName) -> bool:
    """Compact the history now."""
    async with visit.idle_session() as live:
        live.choose(model=str(body))
        return (await asyncio.shield(live.start(live.session.compact, Attendance()))).reason == "done"


@route("POST", "/session/{sessionID}/abort")
async def abort(visit: Visit) -> bool:
    """Interrupt the run, and wait for its cleanup."""
    if live := visit.hub.live.get(visit.hub.store.info(visit.id).id):
        await live.driver.stop()
    return True


async def _submit(live: Live, body: NewPrompt) -> "asyncio.Task[Stopped] | None":
    body.choose(live)
    prompt = None if body.resume else await _prompt_of(live, body)
    if body.tools:
        choices.save(live.session.id, chosen := choices.load(live.session.id).with_tools(body.tools))
        live.adopt(chosen)
    async with live.exclusive:
        await live.driver.wait_if_interrupted()
        live.check_open()
        if prompt and body.no_reply:
            live.session.steer(prompt)
            return None
        return live.submit(prompt, body.format.schema if body.format.type == "json_schema" else None, body.attendance)


async def _prompt_of(live: Live, body: NewPrompt) -> Prompt:
    said, context, paths, uploads = list[str](), [body.system], [], []
    for part in body.parts:
        match part:
            case TextInput(ignored=False):
                (context if part.synthetic else said).append(part.text)
            case AgentInput():
                context.append(f"The user names the subagent `{part.name}`. Give it this work with the `task` tool.")
            case SubtaskInput():
                said.append(f"Give this work to the subagent `{part.agent}`, with the `task` tool:\n{part.prompt}")
            case FileInput() if part.path:
                paths.append(part.path)
                context.append(part.selection())
            case FileInput():
                uploads.append(part.upload())
    prompt = await with_uploads(await prompt_with(live.session, "\n".join(said), paths), uploads)
    return replace(prompt, context="\n\n".join(filter(None, [*context, prompt.context])))


async def _last_message(visit: Visit, run: "asyncio.Task[Stopped] | None") -> Json:
    stopped = await asyncio.shield(run) if run else None
    messages = (await visit.hub.view(visit.id)).messages
    if not messages:
        raise PawlError(stopped.text if stopped and stopped.text else "It was interrupted before it began.")
    return messages[max(messages)].whole
