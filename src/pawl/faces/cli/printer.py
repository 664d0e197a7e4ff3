"""Shows a run: the model's words on standard output, and all else on standard error."""

import asyncio

from pawl.core.calls import CallMoved
from pawl.core.entries import Compacted, Failed, Stopped, Switched
from pawl.core.events import Event, Retrying
from pawl.core.messages import Note, Reply, Result
from pawl.core.stream import Notice, ReasoningDelta, ReasoningEnd, TextDelta, TextStart, ToolCall
from pawl.core.verdict import Compact
from pawl.faces import describe
from pawl.faces.cli.outbox import Outbox
from pawl.faces.text import one_line, printable

CLEAR_LINE = "\r\x1b[K"


class CallPrinter:
    """Calls and warnings, a line each. That is all that is shown of a subagent."""

    def __init__(self, outbox: Outbox, label: str = "") -> None:
        self._outbox, self._label = outbox, label
        self._names: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case CallMoved(state="running"):
                self._say(one_line(f"→ {event.name} {event.title}"))
            case CallMoved(state="failed"):
                self._names[event.key] = event.name
            case CallMoved(state="settled"):
                self._names.pop(event.key, None)
            case Result(outcome="error" | "denied" | "repeated"):
                call = one_line(f"{self._names.get(event.key, '')} {event.title}", 60)
                self._say(f"✗ {call}: {one_line(event.output, 240)}", "yellow")
            case ToolCall(by_provider=True):
                self._say(one_line(f"→ {event.name} {event.arguments} (run by the provider)"))
            case Note(topic="objection"):
                self._say(one_line(f"Sent back to work: {event.text}", 240), "yellow")
            case Note(topic="babbling"):
                self._say("The reply kept repeating itself, so it was cut off.", "yellow")
            case Compact(reason="full"):
                self._say("The window is filling up.")
            case Compact(reason="overflow"):
                self._say("The provider refused the request as too long.")
            case Compacted() if event.tokens < event.tokens_before:
                self._say(describe.compacted(event))
            case _:
                self.warn(event)

    def warn(self, event: Event) -> None:
        if isinstance(event, Retrying):
            self._say(describe.retrying(event, event.delay), "yellow")
        elif isinstance(event, Notice):
            self._say(printable(event.text), "yellow")

    def _say(self, line: str, colour: str = "dim") -> None:
        self._outbox.err(self._label + line, colour)


class Printer(CallPrinter):
    def __init__(self, outbox: Outbox, *, thinking: bool = False, words: bool = True) -> None:
        super().__init__(outbox)
        self._thinking, self._words = thinking, words
        self._model = ""
        self._cut_off = False
        self._countdown: asyncio.TimerHandle | None = None

    def __call__(self, event: Event) -> None:
        if self._countdown:
            self._countdown.cancel()
            self._countdown = None
            self._outbox.err("")
        match event:
            case TextDelta() if self._words:
                self._outbox.out(printable(event.text))
                self._cut_off = False
            case Reply(finish="length", calls=[]):
                self._cut_off = True  # The next reply goes on in the middle of this line.
            case TextStart() | Reply() | Failed() if not self._cut_off:
                self._outbox.end_line()
            case ReasoningDelta() if self._thinking:
                self._outbox.err(printable(event.text), "dim", end="")
            case ReasoningEnd() if self._thinking:
                self._outbox.err("")
            case Retrying() if self._outbox.terminal:
                self._count_down(event, event.delay)
            case Switched():
                self._say(one_line(f"{'Going on with' if self._model else 'Model:'} {event.model}"))
                self._model = event.model
            case Stopped(reason=reason):
                self._outbox.end_line()
                if reason != "done":
                    self._say(describe.stopped(event), "yellow" if reason == "interrupted" else "red")
            case _:
                super().__call__(event)

    def _count_down(self, event: Retrying, left: float) -> None:
        import shutil

        line = describe.retrying(event, left)[-shutil.get_terminal_size().columns + 1 :]
        self._outbox.err(CLEAR_LINE + line, "yellow", end="")
        self._countdown = asyncio.get_running_loop().call_later(1, self._count_down, event, max(left - 1, 0))
