"""Tells the listeners what happens in one session, in opencode's events."""

import asyncio
import time
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from pawl.core import entries as e
from pawl.core.events import Event, Retrying
from pawl.core.messages import Prompt, Reply
from pawl.core.stream import Notice, StepStart
from pawl.core.verdict import Compact, Continue
from pawl.faces import describe
from pawl.faces.opencode import shapes
from pawl.faces.opencode.projection import Projection
from pawl.faces.opencode.shapes import Json
from pawl.faces.server.folder import Folder

if TYPE_CHECKING:
    from pawl.faces.server.hub import Hub

IDLE, BUSY = {"type": "idle"}, {"type": "busy"}


class Herald:
    """The projection announces messages and their parts. This adds the session's status, cost, to-dos and diff."""

    def __init__(self, hub: "Hub", folder: Folder, projection: Projection) -> None:
        self._hub, self._folder, self._projection = hub, folder, projection
        self._emit = projection.emit = partial(hub.bus.publish, folder.directory)
        self.status: Json = IDLE
        self._work: asyncio.Task[e.Stopped] | None = None
        self._diffing = asyncio.Lock()

    def publish(self, type: str, **properties: object) -> None:
        self._emit(type, {"sessionID": self._projection.id, **properties})

    def toast(self, message: str, variant: str) -> None:
        self._emit("tui.toast.show", {"message": message, "variant": variant})

    def announce(self, type: str = "session.updated") -> None:
        self.publish(type, info=self._hub.describe(self._projection))

    async def announce_diff(self) -> None:
        async with self._diffing:  # An older diff must not arrive after a newer one.
            changes = self._projection.changes_in(self._projection.turns)
            self.publish("session.diff", diff=await self._folder.diff(changes))

    def follow(self, work: "asyncio.Task[e.Stopped]") -> None:
        """The session is busy for as long as this work lasts, before its first run and between runs too."""

        def end(_: object) -> None:
            if self._work is work:
                self._work = None
                self._set_status(IDLE)

        self._work = work
        self._set_status(BUSY)
        work.add_done_callback(end)

    def hear(self, event: Event) -> None:
        self._projection.apply(event)
        match event:
            case Prompt():
                self.announce()
                self._set_status(BUSY)
            case Continue() | Compact() | Reply():
                self._set_status(BUSY)
            case StepStart():
                self._set_status(BUSY)
                self._folder.prices.load(self._projection.model)  # The request is out, so this holds nothing up.
            case Retrying():
                retry = {"attempt": event.attempt, "next": shapes.millis(time.time() + event.delay)}
                self._set_status({"type": "retry", "message": event.failure.message, **retry})
            case Notice():
                self.toast(event.text, "warning")
            case e.Settled() if self._projection.cost:
                self.announce()
            case e.Planned():
                self.publish("todo.updated", todos=[msgspec.structs.asdict(todo) for todo in event.todos])
            case e.Changed():
                for change in event.files:
                    self._emit("file.edited", {"file": change.path})
            case e.Compacted():
                self.publish("session.compacted")
                if not event.summary:
                    self.toast(describe.compacted(event), "info")
            case e.Stopped():
                self.announce()
                self._hub.spawn(self._follow_up())
                if self._work is None:  # A subagent's run, which its parent began.
                    self._set_status(IDLE)

    def _set_status(self, status: Json) -> None:
        if status != self.status:
            self.status = status
            self.publish("session.status", status=status)
            if status == IDLE:
                self.publish("session.idle")

    async def _follow_up(self) -> None:
        """The diff and the prices, which take too long for the run's end to wait for them."""
        projection = self._projection
        if projection.changes_in(projection.turns[-1:]):
            await self.announce_diff()
        if projection.unpriced:
            await self._folder.load_prices(projection)
            live, cost = self._hub.live.get(projection.id), projection.cost
            if live is None or live.herald is self:  # Otherwise the session was opened again, and has moved on.
                projection.reprice()
            if live and projection.cost != cost:
                self.announce()
