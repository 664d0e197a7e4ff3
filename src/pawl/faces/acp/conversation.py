"""One session that an editor has open."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import acp
from acp import schema as s

from pawl.app.agent import Agent
from pawl.app.driver import Driver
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
from pawl.faces.acp.prompts import Block, draft_of


class Conversation:
    """It has its parts once `join` has been called for its session. Later calls are for subagents."""

    session: AgentSession
    outbox: Outbox
    meter: Meter
    choices: Choices

    def __init__(self, client: acp.Client, *, takes_notices: bool) -> None:
        self._client, self._takes_notices = client, takes_notices
        self._narrators: dict[str, Narrator] = {}
        self._cancels = 0  # A prompt is cancelled if this rises before it is answered, also while its files are read.
        self._exclusive = asyncio.Lock()  # A prompt waits for an undo, which would drop it from the queue.
        self._commands: s.AvailableCommandsUpdate | None = None  # As the editor knows them.
        self._stack = AsyncExitStack()
        self._closing: asyncio.Task[None] | None = None

    def join(self, session: AgentSession) -> Feature:
        if not (is_child := bool(self._narrators)):
            self.session, self.choices, self._driver = session, Choices(session), Driver(session)
            self.outbox = Outbox(self._client, session.id, takes_notices=self._takes_notices)
            self.meter = Meter(session, self.outbox)
        self._narrators[session.id] = Narrator(session, self.outbox, self.meter, is_child=is_child)
        return _Listening(session, self._narrators)

    async def open(self, agent: Agent, id: str | None) -> None:
        await self._stack.enter_async_context(agent.session(id))

    async def close(self) -> None:
        """It runs to its end even if the request for it is cancelled."""

        async def close() -> None:
            self.cancel()
            await self._driver.wait_if_interrupted()
            await self._stack.aclose()
            self.outbox.close()

        self._closing = self._closing or asyncio.create_task(close())
        await asyncio.shield(self._closing)

    async def prompt(self, blocks: Sequence[Block]) -> s.PromptResponse:
        """One that comes during a turn steers it, and is answered when that turn ends."""
        session, driver, cancels = self.session, self._driver, self._cancels
        command = turns.command_in(session, draft := draft_of(session, blocks))
        prompt = None if command else await draft.prompt(session)
        async with self._exclusive:
            await driver.wait_if_interrupted()
            if cancels != self._cancels or self._closing:
                return s.PromptResponse(stop_reason="cancelled")
            if driver.busy and (turn := driver.task):
                if not prompt:
                    raise SessionBusy(f"The session is at work. Wait for it, or stop it, before you run /{command}.")
                session.steer(prompt)
            elif turns.is_revert(session, command):  # Not the driver's: it can be neither steered nor cut short.
                await asyncio.wait([turn := asyncio.create_task(turns.revert(session, command, self.outbox))])
            else:
                turn = driver.start(session.run(prompt) if prompt else turns.obey(session, command, draft))
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            self.cancel()
            raise
        info = session.store.info(session.id)
        self.outbox.put(s.SessionInfoUpdate(title=info.title or None, updated_at=timestamp(info.updated)))
        self.meter.show()
        self.outbox.put(self.new_commands)
        await self.outbox.drain()
        return turns.response(Stopped("interrupted") if cancels != self._cancels else turn.result())

    async def new_commands(self) -> s.AvailableCommandsUpdate | None:
        """None if the editor knows them all. An MCP server's prompts are known only once a run has reached it."""
        known, self._commands = self._commands, turns.commands(self.session)
        return None if known == self._commands else self._commands

    def cancel(self) -> None:
        self._cancels += 1
        self._driver.interrupt()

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
