"""A session that is open in this server, be it a client's or a subagent's. It passes its events on as opencode's."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.app.structured import json_answers
from pawl.core import entries as e
from pawl.core.errors import SessionBusy
from pawl.core.events import Event, Retrying
from pawl.core.messages import Prompt, Reply
from pawl.core.stream import Notice, StepStart
from pawl.core.verdict import Compact, Continue
from pawl.faces import describe
from pawl.faces.opencode import shapes
from pawl.faces.opencode.shapes import Json
from pawl.faces.server import choices

if TYPE_CHECKING:
    from pawl.faces.server.hub import Hub

IDLE, BUSY = {"type": "idle"}, {"type": "busy"}


class Live(Feature):
    def __init__(self, hub: "Hub", session: AgentSession) -> None:
        super().__init__(session)
        self.hub, self.folder = hub, hub.folder(str(session.project.directory))
        self.status: Json = IDLE
        self._work: asyncio.Task[e.Stopped] | None = None
        self.exclusive = asyncio.Lock()  # No run starts while an undo is putting files back.
        self._steered = False
        self._model: tuple[str, str | None] | None = None
        self._rules = session.options.rules

    async def open(self) -> None:
        session, info = self.session, self.session.store.info(self.session.id)
        self.projection = await self.folder.fold(session.store, info)
        self.projection.emit = partial(self.hub.bus.publish, self.folder.directory)
        session.guard.remembered = self.folder.approvals
        self.adopt(choices.load(info.id))
        session.listen(self._hear)
        self.hub.live[session.id] = self
        if info.parent and not self.projection.messages:
            self.publish("session.created", info=self.describe())
            self.announce()
        if parent := self.hub.live.get(info.parent or ""):
            parent.link(session.id)

    async def close(self) -> None:
        self.hub.live.pop(self.session.id, None)

    @property
    def working(self) -> bool:
        return self.session.busy or (self._work is not None and not self._work.done())

    def describe(self) -> Json:
        return self.hub.describe(self.session.id, self.projection)

    def announce(self) -> None:
        self.publish("session.updated", info=self.describe())

    async def announce_diff(self) -> None:
        self.publish("session.diff", diff=await self.folder.diff(self.projection.changes_in(self.projection.turns)))

    def publish(self, type: str, **properties: object) -> None:
        self.hub.bus.publish(self.folder.directory, type, {"sessionID": self.session.id, **properties})

    def toast(self, message: str, variant: str) -> None:
        self.hub.bus.publish(self.folder.directory, "tui.toast.show", {"message": message, "variant": variant})

    def link(self, child: str) -> None:
        """Clients follow a task that is still running by the session that its call names."""
        from pawl.app.subagents.children import child_id

        parent, answer = self.session.id, self.projection.answer
        if answer and answer.reply:
            for call in answer.reply.calls:
                if child in (child_id(parent, call.key), shapes.arguments(call.arguments).get("task_id")):
                    answer.run(call.key, time.time(), sessionId=child, parentSessionId=parent)

    def adopt(self, chosen: choices.Choices) -> None:
        session = self.session
        if (rules := [*self._rules, *chosen.rules]) != list(session.options.rules):
            session.options = replace(session.options, rules=rules)
            session.guard.rules = session.project.guard(session.agent, rules).rules
        if not session.transcript.facts.agent:
            self.choose(chosen.agent, None, None)
            if model := chosen.model:
                self.choose(None, f"{model.provider}/{model.id}", model.variant)

    def choose(self, agent: str | None, model: str | None, variant: str | None) -> None:
        """Clients name them with each prompt. A model that is the same is kept, with what it knows of its server."""
        session = self.session
        if agent and agent != session.agent.name:
            session.use_agent(agent)
            self._model = None
        if (model or variant) and (asked := (model or session.model.name, variant)) != self._model:
            session.use_model(*asked)
            self._model = asked

    def check_idle(self) -> None:
        if self.working or self.exclusive.locked():
            raise SessionBusy(f"Session {self.session.id} is at work. Wait for it, or abort it.")

    def submit(self, prompt: Prompt, schema: Json | None = None) -> "asyncio.Future[e.Stopped] | None":
        """Starts a run, or joins the one in progress. Gives its end, unless it is a subagent's that was joined."""
        if schema is not None and self.working:
            raise SessionBusy("A prompt with a `format` needs a run of its own. Wait for this one, or abort it.")
        if not self.working:
            self.projection.model = self.session.model.name
            with ExitStack() as stack:
                if schema is not None:
                    stack.enter_context(json_answers(self.session, schema))
                run, rest = self.session.start(prompt), stack.pop_all()
            run.add_done_callback(lambda _: rest.close())
            return self.conduct(run)
        self.session.steer(prompt)
        self._steered = True
        return self._work

    def conduct(self, work: Awaitable[e.Stopped]) -> "asyncio.Task[e.Stopped]":
        """The work goes on whether or not its client stays."""
        self._set_status(BUSY)
        self._work = self.hub.spawn(self._conduct(work))
        return self._work

    async def abort(self) -> None:
        await asyncio.sleep(0)  # Work that is cancelled before it has begun would never say that it has ended.
        if self.session.busy:
            await self.session.stop()
        elif self._work:
            self._work.cancel()  # A command's template may be running its shell commands.
        if self._work:
            await asyncio.wait([self._work])

    async def _conduct(self, work: Awaitable[e.Stopped]) -> e.Stopped:
        try:
            stopped = await work
            while stopped.reason == "done" and self._steered and self.session.transcript.facts.queue:
                stopped = await self.session.run()  # A prompt came when the run could no longer take it.
            return stopped
        except asyncio.CancelledError:
            return e.Stopped("interrupted")
        finally:
            self._steered = False
            self._set_status(IDLE)

    def _hear(self, event: Event) -> None:
        self.projection.apply(event)
        match event:
            case Prompt():
                self.announce()
                self._set_status(BUSY)
            case Continue() | Compact() | Reply():
                self._set_status(BUSY)
            case StepStart():
                self._set_status(BUSY)
                self.folder.prices.load(self.projection.model)  # The request is out, so this holds nothing up.
            case Retrying():
                retry = {"attempt": event.attempt, "next": shapes.millis(time.time() + event.delay)}
                self._set_status({"type": "retry", "message": event.failure.message, **retry})
            case Notice():
                self.toast(event.text, "warning")
            case e.Settled() if self.projection.cost:
                self.announce()
            case e.Planned():
                self.publish("todo.updated", todos=[msgspec.structs.asdict(todo) for todo in event.todos])
            case e.Changed():
                for change in event.files:
                    self.hub.bus.publish(self.folder.directory, "file.edited", {"file": change.path})
            case e.Compacted():
                self.publish("session.compacted")
                if not event.summary:
                    self.toast(describe.compacted(event), "info")
            case e.Stopped():
                self.announce()
                self.hub.spawn(self._follow_up())
                if self._work is None or self._work.done():
                    self._set_status(IDLE)

    def _set_status(self, status: Json) -> None:
        if status != self.status:
            self.status = status
            self.publish("session.status", status=status)
            if status == IDLE:
                self.publish("session.idle")

    async def _follow_up(self) -> None:
        """What takes too long for the run's end to wait for."""
        projection = self.projection
        if projection.changes_in(projection.turns[-1:]):
            await self.announce_diff()
        if projection.unpriced:
            await self.folder.load_prices(projection)
            cost = projection.cost
            projection.reprice()
            if projection.cost != cost and self.session.id in self.hub.live:
                self.announce()
