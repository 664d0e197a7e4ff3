"""A session that is open in this server, be it a client's or a subagent's."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pawl.app.driver import Driver
from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.app.structured import json_answers
from pawl.core.entries import Stopped
from pawl.core.errors import SessionBusy
from pawl.core.messages import Prompt
from pawl.faces.opencode import shapes
from pawl.faces.opencode.shapes import Json
from pawl.faces.server import choices
from pawl.faces.server.herald import Herald

if TYPE_CHECKING:
    from pawl.faces.server.hub import Hub


class Attendance(Struct, frozen=True):
    """Who is there during a run. It is pawl's own field, with which `pawl run --attach` runs as `pawl run` does."""

    approvals: bool = True  # Somebody can approve a call.
    questions: bool = True  # Somebody can answer the model's questions.
    auto: bool = False  # Every call is approved, unless it is part of a loop.


class Live(Feature):
    def __init__(self, hub: "Hub", session: AgentSession) -> None:
        super().__init__(session)
        self._hub, self.folder = hub, hub.folder(str(session.project.directory))
        self.driver = Driver(session)
        self.exclusive = asyncio.Lock()  # No run starts while an undo is putting files back.
        self._closing = False
        self._model: tuple[str, str | None] | None = None  # With its variant, as a client last named them.
        self._inherited_rules = session.options.rules

    async def open(self) -> None:
        session, info = self.session, self.session.store.info(self.session.id)
        self.projection = await self.folder.fold(session.store, info)
        self.herald = Herald(self._hub, self.folder, self.projection)
        session.guard.remembered = self.folder.approvals
        self.adopt(choices.load(info.id))
        session.listen(self.herald.hear)
        self._hub.live[session.id] = self
        if info.parent and not self.projection.messages:
            self.herald.announce("session.created")
            self.herald.announce()
        if parent := self._hub.live.get(info.parent or ""):
            parent._link(session.id)

    async def stop(self) -> None:
        """Ends its work, and takes no more."""
        async with self.exclusive:
            self._closing = True
        await self.driver.stop()

    async def close(self) -> None:
        await self.stop()
        self._hub.live.pop(self.session.id, None)

    def adopt(self, chosen: choices.Choices) -> None:
        session = self.session
        if (rules := [*self._inherited_rules, *chosen.rules]) != list(session.options.rules):
            session.options = replace(session.options, rules=rules)
            session.guard.rules = session.project.guard(session.agent, rules).rules
        if not session.transcript.facts.agent:
            self.choose(agent=chosen.agent)
            if model := chosen.model:
                self.choose(model=f"{model.provider}/{model.id}", variant=model.variant)

    def choose(self, *, agent: str | None = None, model: str | None = None, variant: str | None = None) -> None:
        """Clients name them with each prompt. A model that is the same is kept, with what it knows of its server."""
        session = self.session
        if agent and agent != session.agent.name:
            session.use_agent(agent)
            self._model = None
        if model and model == session.agent.model:
            variant = variant or session.agent.variant
        if (model or variant) and (asked := (model or session.model.name, variant)) != self._model:
            session.use_model(*asked)
            self._model = asked

    def check_open(self) -> None:
        """A request can outlast its session, such as while it reads a prompt's files."""
        if self._closing:
            raise SessionBusy(f"Session {self.session.id} was closed meanwhile, and nothing was done. Send it again.")

    def check_idle(self) -> None:
        self.check_open()
        if self.driver.busy or self.exclusive.locked():
            raise SessionBusy(f"Session {self.session.id} is at work. Wait for it, or abort it.")

    def start(self, work: Callable[[], Awaitable[Stopped]], attendance: Attendance) -> "asyncio.Task[Stopped]":
        """The work goes on whether or not its client stays."""
        session, asks = self.session, self._hub.asks
        session.processor.gate.approver = asks.approve if attendance.approvals else None
        session.processor.gate.auto = attendance.auto
        session.options = replace(session.options, asker=asks.enquire if attendance.questions else None)
        task = self._hub.watch(self.driver.start(work()))
        self.herald.follow(task)
        return task

    def submit(
        self, prompt: Prompt | None, schema: Json | None, attendance: Attendance
    ) -> "asyncio.Task[Stopped] | None":
        """Starts a run, or joins the one in progress. Gives its task, unless it is a subagent's that was joined."""
        if self.driver.busy:
            if prompt is None or schema is not None:
                raise SessionBusy("That needs a run of its own. Wait for the present one, or abort it.")
            self.session.steer(prompt)
            return self.driver.task
        self.projection.model = self.session.model.name
        with ExitStack() as stack:
            if schema is not None:
                stack.enter_context(json_answers(self.session, schema))
            task = self.start(lambda: self.session.start(prompt), attendance)
            cleanup = stack.pop_all()
        task.add_done_callback(lambda _: cleanup.close())
        return task

    def _link(self, child: str) -> None:
        """Names a subagent's session in the call that started it, so that clients can follow it while it runs."""
        from pawl.app.subagents.children import child_id

        parent, answer = self.session.id, self.projection.answer
        if answer and answer.reply:
            for call in answer.reply.calls:
                if child in (child_id(parent, call.key), shapes.arguments(call.arguments).get("task_id")):
                    answer.run(call.key, time.time(), sessionId=child, parentSessionId=parent)
