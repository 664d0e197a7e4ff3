"""One session that an editor has open."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

import acp
from acp import schema as s

from pawl.app.agent import Agent
from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.core.enquiry import Enquiry
from pawl.core.entries import Stopped
from pawl.core.errors import SessionBusy
from pawl.core.permissions import Answer, Question
from pawl.faces.acp import asking, turns
from pawl.faces.acp.choices import Choices
from pawl.faces.acp.meter import Meter
from pawl.faces.acp.narrator import Narrator
from pawl.faces.acp.outbox import Outbox
from pawl.faces.acp.prompts import Block, compose


class Conversation:
    """It has its parts once `join` has been called for its session. Later calls are for subagents."""

    session: AgentSession
    outbox: Outbox
    meter: Meter
    choices: Choices

    def __init__(self, client: acp.Client, *, takes_notices: bool) -> None:
        self._client, self._takes_notices = client, takes_notices
        self._narrators: dict[str, Narrator] = {}
        self._turn: asyncio.Task[Stopped] | None = None
        self._stopping: asyncio.Task[Stopped] | None = None  # The last turn that was cancelled.
        self._cancels = 0
        self._left = asyncio.Event()

    def join(self, session: AgentSession) -> Feature:
        if not (is_child := bool(self._narrators)):
            self.session, self.choices = session, Choices(session)
            self.outbox = Outbox(self._client, session.id, takes_notices=self._takes_notices)
            self.meter = Meter(session, self.outbox)
        self._narrators[session.id] = Narrator(session, self.outbox, self.meter, is_child=is_child)
        return _Listening(session, self._narrators)

    async def prompt(self, blocks: Sequence[Block]) -> s.PromptResponse:
        """One that comes during a turn steers it, and is answered when that turn ends."""
        session, cancels = self.session, self._cancels
        prompt = await compose(session, blocks)
        if self._stopping:  # It would not take up a queued prompt.
            await asyncio.wait([self._stopping])
        if cancels != self._cancels:
            return s.PromptResponse(stop_reason="cancelled")
        if not self._turn or self._turn.done():
            self._turn = asyncio.create_task(turns.take_turn(session, prompt, self.outbox))
        elif command := turns.command_in(session, prompt):
            raise SessionBusy(f"The session is at work. Wait for it, or stop it, before you run /{command}.")
        else:
            session.steer(prompt)
        try:
            await asyncio.wait([turn := self._turn])
        except asyncio.CancelledError:
            self.cancel()
            raise
        info = session.store.info(session.id)
        self.outbox.put(s.SessionInfoUpdate(title=info.title or None, updated_at=timestamp(info.updated)))
        self.meter.show()
        await self.outbox.drain()
        cancelled = turn.cancelled() or cancels != self._cancels
        return turns.response(Stopped("interrupted") if cancelled else turn.result())

    def cancel(self) -> None:
        self._stopping, self._cancels = self._turn, self._cancels + 1
        if self.session.busy:
            self.session.interrupt()
        elif self._turn:
            self._turn.cancel()

    async def hold(self, agent: Agent, id: str | None, ready: "asyncio.Future[None]") -> None:
        """Keeps the session open until `leave`. It outlives the request that opens it, so this is a task of its own."""
        async with agent.session(id):
            ready.set_result(None)
            await self._left.wait()
            self.cancel()
            if self._turn:
                await asyncio.wait([self._turn])
        self.outbox.close()

    def leave(self) -> None:
        self._left.set()

    async def approve(self, question: Question) -> Answer:
        await self.outbox.drain()  # The editor must know of the call first.
        call = self._narrators[question.session].ids[question.key]
        if answer := await asking.approve(self._client, self.session.id, call, question, self.session.project.root):
            return answer
        self.cancel()
        return await asyncio.Future()  # The interrupt ends this wait, and records the call as never started.

    async def ask(self, enquiry: Enquiry) -> list[list[str]] | None:
        await self.outbox.drain()
        call = self._narrators[enquiry.session].ids[enquiry.key]
        return await asking.ask(self._client, self.session.id, call, enquiry)


class _Listening(Feature):
    def __init__(self, session: AgentSession, narrators: dict[str, Narrator]) -> None:
        super().__init__(session)
        self._narrators = narrators

    async def open(self) -> None:
        self.session.listen(self._narrators[self.session.id])  # Only now: what recovery has recorded is of the past.

    async def close(self) -> None:
        del self._narrators[self.session.id]


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")
