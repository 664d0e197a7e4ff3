"""Sessions and their histories."""

import asyncio
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from pawl.app import sessions
from pawl.core.entries import Entry, Stopped
from pawl.faces import describe
from pawl.faces.opencode.projection import Projection
from pawl.faces.opencode.shapes import Json
from pawl.faces.server import choices
from pawl.faces.server.choices import Choices
from pawl.faces.server.errors import NotFound
from pawl.faces.server.herald import IDLE
from pawl.faces.server.hub import Hub
from pawl.faces.server.live import Live
from pawl.faces.server.routing import Routes, Visit
from pawl.ports import SessionInfo

route = Routes()
END = "~"  # After every message's id.
Count = Annotated[int, Meta(ge=0)]


class SessionChanges(Choices, frozen=True):
    title: str = ""
    parent: str | None = field(default=None, name="parentID")


class SessionFilter(Struct):
    roots: bool = False
    start: float = 0
    search: str = ""
    limit: Count = 100


class Page(Struct):
    limit: Count = 0
    before: str = ""


class Point(Struct):
    message: str = field(name="messageID")


class OptionalPoint(Struct):
    message: str = field(default="", name="messageID")


@route("GET", "/session")
async def list_sessions(visit: Visit, query: SessionFilter) -> list[Json]:
    """The folder's sessions, newest first."""
    store = visit.hub.store
    found = [info for info in store.sessions(visit.folder.directory) if info.updated * 1000 >= query.start]
    if not query.roots:
        found += [store.info(id) for root in found for id in sessions.family(store, root.id)[1:]]
    found = [info for info in found if query.search.casefold() in info.title.casefold()]
    found.sort(key=lambda info: info.updated, reverse=True)
    return [visit.hub.outline(info) for info in found[: query.limit]]


@route("POST", "/session")
async def create(visit: Visit, body: SessionChanges) -> Json:
    """Make a session."""
    hub, project = visit.hub, visit.folder.project
    project.agent(body.agent)
    parent = hub.store.info(body.parent).id if body.parent else None
    (journal := hub.store.create(visit.folder.directory, title=body.title, parent=parent)).close()
    choices.save(journal.id, Choices(body.agent, body.model, body.permission, body.metadata))
    return await _announce(hub, journal.id, "session.created", "session.updated")


@route("GET", "/session/status")
async def statuses(visit: Visit) -> Json:
    """The folder's sessions that are at work in this server."""
    here = [live for live in visit.hub.live.values() if live.folder.directory == visit.folder.directory]
    return {live.session.id: live.herald.status for live in here if live.herald.status != IDLE}


@route("GET", "/session/{sessionID}")
async def get(visit: Visit) -> Json:
    """One session."""
    return await _announce(visit.hub, visit.id)


@route("PATCH", "/session/{sessionID}")
async def update(visit: Visit, body: SessionChanges) -> Json:
    """Rename or archive a session, set its metadata, or add to its rules."""
    hub, id = visit.hub, visit.hub.store.info(visit.id).id
    if body.title:
        hub.store.rename(id, body.title)
    choices.save(id, chosen := choices.load(id).updated_by(body))
    if live := hub.live.get(id):
        live.adopt(chosen)
    return await _announce(hub, id, "session.updated")


@route("DELETE", "/session/{sessionID}")
async def delete(visit: Visit) -> bool:
    """Delete a session and its children. Its run is interrupted first."""
    hub = visit.hub
    for id in sessions.family(hub.store, visit.id):
        await hub.leases.end(id)
    family = map(hub.store.info, sessions.family(hub.store, visit.id))  # The run may have added to it as it ended.
    gone = [(hub.home_of(info).directory, hub.outline(info)) for info in family]
    sessions.delete(hub.store, visit.id)
    for directory, described in reversed(gone):
        hub.bus.publish(directory, "session.deleted", {"sessionID": described["id"], "info": described})
    return True


@route("GET", "/session/{sessionID}/children")
async def children(visit: Visit) -> list[Json]:
    """The sessions of its subagents."""
    store = visit.hub.store
    return [visit.hub.outline(info) for info in store.sessions(parent=store.info(visit.id).id)]


@route("GET", "/session/{sessionID}/todo")
async def todos(visit: Visit) -> list[Json]:
    """The to-do list."""
    return [msgspec.structs.asdict(todo) for todo in (await visit.hub.view(visit.id)).todos]


@route("GET", "/session/{sessionID}/diff")
async def diff(visit: Visit, query: OptionalPoint) -> list[Json]:
    """What the session changed, or what one prompt's turn did."""
    hub, projection = visit.hub, await visit.hub.view(visit.id)
    turns = [turn for turn in projection.turns if query.message in ("", turn.id)]
    return await hub.home_of(hub.store.info(visit.id)).diff(projection.changes_in(turns))


@route("GET", "/session/{sessionID}/message")
async def messages(visit: Visit, query: Page) -> list[Json]:
    """The newest messages, oldest first. The header `x-next-cursor` is the `before` of the next page."""
    found = [each for each in (await visit.hub.view(visit.id)).ordered() if not query.before or each.id < query.before]
    if 0 < query.limit < len(found):
        found = found[-query.limit :]
        visit.headers["x-next-cursor"] = found[0].id
    return [each.whole for each in found]


@route("GET", "/session/{sessionID}/message/{messageID}")
async def message(visit: Visit) -> Json:
    """One message."""
    projection = await visit.hub.view(visit.id)
    return projection.messages[_known(projection, visit.path["messageID"])].whole


@route("POST", "/session/{sessionID}/fork")
async def fork(visit: Visit, body: OptionalPoint) -> Json:
    """Copy a session, or the part of it before a message."""
    hub, info = visit.hub, visit.hub.store.info(visit.id)
    entries = hub.store.entries(info.id)
    if body.message:
        entries = await asyncio.to_thread(_before, info, entries, _known(await hub.view(info.id), body.message))
    (journal := sessions.fork(hub.store, info.id, entries)).close()
    choices.save(journal.id, Choices(permission=choices.load(info.id).permission))
    return await _announce(hub, journal.id, "session.created", "session.updated")


@route("POST", "/session/{sessionID}/revert")
async def revert(visit: Visit, body: Point) -> Json:
    """Undo the turn of a message and those after it, files and all. Earlier turns that were undone come back."""
    async with visit.idle_session() as live:
        await _rewind(live, _known(live.projection, body.message))
        return await _announce(visit.hub, visit.id, "session.updated")


@route("POST", "/session/{sessionID}/unrevert")
async def unrevert(visit: Visit) -> Json:
    """Bring back every turn that was undone."""
    async with visit.idle_session() as live:
        await _rewind(live, END)
        return await _announce(visit.hub, visit.id, "session.updated")


async def _rewind(live: Live, message: str) -> None:
    """Undoes or redoes turns until just those from a message on are undone. Ids sort by time."""
    projection, session, moves = live.projection, live.session, []

    def first_undone() -> str:
        return projection.undone[-1][0].id if projection.undone else END

    async with live.exclusive:
        if message < first_undone():
            while projection.turns and message < first_undone():
                moves.append(await session.undo())
        else:
            while first_undone() < message:
                moves.append(await session.redo())
    warnings = [f"Left {session.files.name(path)}: {why}" for move in moves for path, why in move.left.items()]
    warnings += [describe.unsent(prompt) for move in moves for prompt in move.unsent]
    if warnings:
        live.herald.toast("\n".join(dict.fromkeys(warnings)), "warning")
    await live.herald.announce_diff()


def _known(projection: Projection, message: str) -> str:
    if message not in projection.messages:
        raise NotFound(f"Session {projection.id} has no message {message}.")
    return message


def _before(info: SessionInfo, entries: list[Entry], message: str) -> list[Entry]:
    projection, kept = Projection(info, (), lambda model, usage: None), list[Entry]()
    for entry in entries:
        projection.apply(entry)
        if message in projection.messages:
            break
        kept.append(entry)
    return [*kept, Stopped("done", time=kept[-1].time)] if kept else []


async def _announce(hub: Hub, id: str, *events: str) -> Json:
    """Describes a session in full, and tells the listeners of it in these events."""
    projection, folder = await hub.view(id), hub.home_of(hub.store.info(id))
    described = hub.describe(projection)
    if "revert" in described:  # Clients list the files that a redo would change.
        files = await folder.diff(projection.changes_in([turn[0] for turn in reversed(projection.undone)]))
        described["revert"] = described["revert"] | {"diff": "".join(file["patch"] for file in files)}
    for type in events:
        hub.bus.publish(folder.directory, type, {"sessionID": id, "info": described})
    return described
