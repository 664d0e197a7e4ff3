"""The open session, and the work that the user has started in it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from pawl.app.agent import Agent
from pawl.app.attach import mentions, prompt_with
from pawl.app.driver import Driver
from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.app.sessions import family
from pawl.core.entries import Stopped
from pawl.core.errors import ConfigError, PawlError, SessionBusy
from pawl.core.events import Event
from pawl.core.permissions import Question
from pawl.core.stream import Notice
from pawl.core.window import Window
from pawl.faces.terminal.asking import BELL, Asking
from pawl.faces.terminal.feed import Feed
from pawl.faces.terminal.markdown.spans import load_parser
from pawl.faces.terminal.meter import Meter
from pawl.faces.terminal.preferences import Preferences
from pawl.faces.terminal.screen import Screen

LONG_RUN = 10  # Seconds after which the user may have looked away.


class Leave(Exception):
    """The user has asked to end the conversation."""


class Conversation:
    session: AgentSession
    feed: Feed
    meter: Meter
    _driver: Driver

    def __init__(self, screen: Screen, restore: Callable[..., None], directory: Path, *, auto: bool) -> None:
        """`restore` gives the user back words that were not sent."""
        self.screen, self.restore, self.directory, self.auto = screen, restore, directory, auto
        self.preferences = Preferences.load()
        self.is_open = False
        self.model: str | None = None  # As the user has chosen them. They carry over to the next session.
        self.variant: str | None = None
        self.agent: str | None = None
        self.window: Window | None = None
        self.began = 0.0
        self._asking = Asking(screen, self._speaker, self._printed)
        self._subagents: dict[str, str] = {}
        self._stack = AsyncExitStack()
        self._measuring: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self.is_open and self._driver.busy

    @property
    def model_name(self) -> str:
        """Empty if no model can be used."""
        with suppress(ConfigError):
            return self.session.model.name
        return ""

    async def open(self, id: str | None = None, *, latest: bool = False, fork: bool = False) -> None:
        """Reads the config afresh. If it fails, the session that was open stays open."""
        agent = Agent(
            self.model,
            directory=self.directory,
            agent=self.agent,
            variant=self.variant,
            approver=self._asking.approve,
            asker=self._asking.ask,
            auto=self.auto,
            features=[self._adopt],
        )
        stack = AsyncExitStack()
        session = await stack.enter_async_context(agent.session(id, latest=latest, fork=fork))
        await self.close()
        self._stack, self.session, self.is_open = stack, session, True
        self._driver = Driver(session)
        self.feed = Feed(self.screen, self.preferences, self._mentions)
        self.meter = Meter(session.project, self.screen.refresh)
        session.listen(self.feed)
        for member in family(session.store, session.id):
            self.meter.count(session.store.entries(member))
        chosen = self.model or session.project.config.model or session.agent.model or session.transcript.facts.model
        if self.preferences.model and not chosen:
            with suppress(ConfigError):
                session.use_model(self.preferences.model, self.variant)
        self.take_back()
        self._measure()

    async def reopen(self) -> None:
        """For a config that has changed."""
        id = self.session.id if self.session.transcript.history else None
        await self.close()
        await self.open(id)

    async def close(self) -> None:
        if self.busy:
            await self._driver.stop()
        if self._measuring:
            self._measuring.cancel()
        self.is_open = False
        await self._stack.aclose()

    async def send(self, text: str, *, follow_up: bool) -> None:
        session = self.session
        prompt = await prompt_with(session, text, self._mentions(text))
        await self._driver.wait_if_interrupted()
        if self.busy:
            session.steer(prompt, follow_up=follow_up)
        else:
            self.start(lambda: session.run(prompt), text)

    def start(self, work: Callable[[], Awaitable[Stopped]], text: str) -> None:
        """`text` is what the user typed for it."""
        self.check_idle()
        self.feed.command = text if text.startswith("/") else ""
        self.began = time.time()
        self._driver.start(self._or_give_back(work, text)).add_done_callback(self._finished)
        asyncio.get_running_loop().run_in_executor(None, load_parser)  # While the model has yet to answer.
        self.screen.refresh()

    def check_idle(self) -> None:
        if self.busy:
            raise SessionBusy("That has to wait until the work is done. Esc interrupts it.")

    def interrupt(self) -> None:
        self._driver.interrupt()

    def take_back(self) -> None:
        """Gives the user what is still queued. After a stop, it may no longer be what they want."""
        if waiting := self.session.withdraw():
            self.restore(*(prompt.text for prompt in waiting))

    def show_recent_turns(self) -> None:
        self.feed.heading(self.session.store.info(self.session.id).title or self.session.id)
        self.feed.replay(self.session.transcript.history)

    def show_notices(self) -> None:
        for notice in self.session.project.config.notices:
            self.screen.say(notice.replace("Run `pawl trust`", "Use /trust"), "warning")

    def mask(self, text: str) -> str:
        """Before a session is open the keys are not known, so nothing can pass."""
        return self.session.processor.recorder.mask(text) if self.is_open else ""

    def use_model(self, name: str, variant: str | None = None) -> None:
        self.session.use_model(name, variant)
        self.model, self.variant = name, variant
        self._measure()

    def use_agent(self, name: str) -> None:
        self.session.use_agent(name)
        self.agent = name
        self._measure()

    async def _or_give_back(self, work: Callable[[], Awaitable[Stopped]], text: str) -> Stopped:
        try:
            return await work()
        except (PawlError, asyncio.CancelledError):  # There is no model, say, or a template was being filled in.
            self.restore(text)
            raise

    def _finished(self, work: "asyncio.Task[Stopped]") -> None:
        self.take_back()
        if time.time() - self.began > LONG_RUN:
            self.screen.send(BELL)
        self.screen.refresh()
        if not work.cancelled():
            work.result()  # The screen shows what this raises.

    def _measure(self) -> None:
        """A local server is asked for its window, which can take a while."""

        async def measure() -> None:
            with suppress(ConfigError):
                self.window = await self.session.model.window()
            self.screen.refresh()

        if self._measuring:
            self._measuring.cancel()
        self._measuring = asyncio.create_task(measure())

    def _adopt(self, session: AgentSession) -> Feature:
        """Hears of every session that is opened, and so of each subagent's."""
        info = session.store.info(session.id)
        if info.parent:
            self._subagents[session.id] = f"{session.agent.name}: {info.title}" if info.title else session.agent.name
        session.listen(self._hear)
        return Feature(session)

    def _hear(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.screen.say(event.text, "warning")
        elif self.is_open:
            self.meter.count([event])

    def _mentions(self, text: str) -> list[str]:
        return [self.session.files.name(str(path)) for path in mentions(text, self.session.project.directory)]

    def _speaker(self, session: str) -> str:
        return self._subagents.get(session, "")

    def _printed(self, question: Question) -> None:
        if question.session == self.session.id:
            self.feed.seen.add(question.key)
