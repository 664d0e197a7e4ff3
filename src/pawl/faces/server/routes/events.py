"""Events, and the answers to those that ask something."""

from functools import partial
from typing import Literal

from msgspec import Struct
from starlette.responses import StreamingResponse

from pawl.core.permissions import Answer
from pawl.faces.opencode.shapes import Json
from pawl.faces.server.errors import NotFound
from pawl.faces.server.routing import Routes, Visit

route = Routes()
Reply = Literal["once", "always", "reject"]

# What editors' extensions ask of a terminal UI that is attached to the same server.
TUI_COMMANDS = {
    "submit-prompt": "prompt.submit",
    "clear-prompt": "prompt.clear",
    "open-help": "help.show",
    "open-sessions": "session.list",
    "open-models": "model.list",
    "open-themes": "theme.switch",
}
TUI_EVENTS = {
    "append-prompt": "tui.prompt.append",
    "execute-command": "tui.command.execute",
    "show-toast": "tui.toast.show",
    "select-session": "tui.session.select",
}


class PermissionReply(Struct):
    reply: Reply
    message: str = ""


class PermissionResponse(Struct):
    response: Reply


class Answers(Struct):
    answers: list[list[str]]


@route("GET", "/event")
async def events(visit: Visit) -> StreamingResponse:
    """The events of one folder."""
    return _stream(visit, visit.folder.directory)


@route("GET", "/global/event")
async def all_events(visit: Visit) -> StreamingResponse:
    """The events of every folder."""
    return _stream(visit, None)


def _stream(visit: Visit, directory: str | None) -> StreamingResponse:
    events = visit.hub.bus.listen(directory, visit.hub.asks.news)
    return StreamingResponse(events, headers={"cache-control": "no-store"}, media_type="text/event-stream")


@route("GET", "/permission")
async def permissions(visit: Visit) -> list[Json]:
    """The calls that wait for approval."""
    return visit.hub.asks.waiting("permission", visit.folder.directory)


@route("POST", "/permission/{requestID}/reply")
async def reply(visit: Visit, body: PermissionReply) -> bool:
    """Approve or reject a call. A rejection with a message goes to the model, and the run goes on."""
    return visit.hub.asks.answer("permission", visit.path["requestID"], Answer(body.reply, body.message))


@route("POST", "/session/{sessionID}/permissions/{permissionID}")
async def respond(visit: Visit, body: PermissionResponse) -> bool:
    """Approve or reject a call, as older clients do."""
    return visit.hub.asks.answer("permission", visit.path["permissionID"], Answer(body.response))


@route("GET", "/question")
async def questions(visit: Visit) -> list[Json]:
    """The model's questions that wait for an answer."""
    return visit.hub.asks.waiting("question", visit.folder.directory)


@route("POST", "/question/{requestID}/reply")
async def answer(visit: Visit, body: Answers) -> bool:
    """Answer the model's questions."""
    return visit.hub.asks.answer("question", visit.path["requestID"], body.answers)


@route("POST", "/question/{requestID}/reject")
async def dismiss(visit: Visit) -> bool:
    """Dismiss the model's questions, which stops the run."""
    return visit.hub.asks.answer("question", visit.path["requestID"], None)


@route("POST", "/tui/{action}")
async def tell_terminal(visit: Visit, body: Json) -> bool:
    """Pass a request on to the folder's attached terminal UIs, such as `append-prompt` or `show-toast`."""
    action, publish = visit.path["action"], partial(visit.hub.bus.publish, visit.folder.directory)
    if action in TUI_COMMANDS:
        publish("tui.command.execute", {"command": TUI_COMMANDS[action]})
    elif action == "execute-command":
        publish("tui.command.execute", {"command": _command_name(str(body.get("command", "")))})
    elif action in TUI_EVENTS:
        publish(TUI_EVENTS[action], body)
    elif action == "publish" and body.get("type") in TUI_EVENTS.values():
        publish(body["type"], body.get("properties", {}))
    else:
        raise NotFound(f"A terminal UI takes no such request. It takes: {', '.join([*TUI_EVENTS, *TUI_COMMANDS])}.")
    return True


def _command_name(name: str) -> str:
    """Clients send the name of a key binding, such as `messages_page_up`, and the UI knows it as `session.page.up`."""
    return name if "." in name else name.replace("messages_", "session_").replace("_", ".")
