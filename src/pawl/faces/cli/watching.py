"""Shows a session and its subagents, and lets a signal interrupt it."""

import asyncio
from functools import partial

from msgspec import Struct

from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.faces.cli.outbox import Outbox
from pawl.faces.cli.printer import CallPrinter, Printer
from pawl.faces.cli.signals import on_signal
from pawl.faces.text import one_line, printable
from pawl.runtime.recorder import Listener


class Display(Struct):
    outbox: Outbox
    thinking: bool = False
    trace: bool = False
    as_json: bool = False
    words: bool = True  # Whether the model's words go to standard output as they come.
    subagents: dict[str, str] = {}  # The title of each, by its session.
    _watching: bool = False
    _tracer: Listener | None = None

    def watch(self, session: AgentSession) -> None:
        self._watching = True
        for notice in session.project.config.notices:
            self.outbox.err(printable(notice), "yellow")
        if self.trace:
            from pawl.faces.cli.trace import Tracer

            self._tracer = Tracer(self.outbox)
            session.listen(self._tracer)
        if self.as_json:
            from pawl.faces.opencode.lines import JsonLines

            session.listen(JsonLines(session, self.outbox.out, self.thinking))
            session.listen(CallPrinter(self.outbox).warn)
        else:
            session.listen(Printer(self.outbox, thinking=self.thinking, words=self.words))
        on_signal(partial(_interrupt, session, asyncio.current_task()))

    def feature(self, session: AgentSession) -> Feature:
        """For `Options.features`. A session that opens after the watched one is a subagent's."""
        if self._watching:
            if self._tracer:
                session.listen(self._tracer)
            session.listen(self.subagent(session.id, session.store.info(session.id).title))
        return Feature(session)

    def subagent(self, id: str, title: str) -> Listener:
        self.subagents[id] = one_line(title, 30)
        printer = CallPrinter(self.outbox, f"  [{self.subagents[id]}] ")
        return printer.warn if self.as_json else printer


def _interrupt(session: AgentSession, task: "asyncio.Task[object] | None") -> None:
    session.interrupt()
    if task and not session.loop:  # The prompt is still being made, perhaps by a template's shell command.
        task.cancel()
