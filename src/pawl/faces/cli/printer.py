"""Shows a run: the model's words on standard output, and all else on standard error."""

import asyncio
import shutil

from pawl.core.calls import CallMoved
from pawl.core.entries import Compacted, Stopped, Switched
from pawl.core.events import Event, Retrying
from pawl.core.messages import Result
from pawl.core.stream import Notice, ReasoningDelta, ReasoningEnd, TextDelta, TextEnd, ToolCall
from pawl.core.verdict import Compact
from pawl.faces import describe
from pawl.faces.cli.outbox import Outbox
from pawl.faces.text import one_line, printable

CLEAR_LINE = "\r\x1b[K"


class Printer:
    def __init__(self, outbox: Outbox, *, thinking: bool = False) -> None:
        self._outbox, self._thinking = outbox, thinking
        self._names: dict[str, str] = {}
        self._model = ""
        self._countdown: asyncio.TimerHandle | None = None

    def __call__(self, event: Event) -> None:
        if self._countdown:
            self._countdown.cancel()
            self._countdown = None
            self._outbox.err("")
        match event:
            case TextDelta():
                self._outbox.out(printable(event.text))
            case TextEnd():
                self._outbox.end_line()
            case CallMoved():
                self._call(event)
            case Result():
                self._result(event)
            case ReasoningDelta() if self._thinking:
                self._outbox.err(printable(event.text), "dim", end="")
            case ReasoningEnd() if self._thinking:
                self._outbox.err("")
            case ToolCall(by_provider=True):
                self._outbox.err(one_line(f"→ {event.name} {event.arguments} (run by the provider)"))
            case Retrying() if self._outbox.terminal:
                self._count_down(event, event.delay)
            case Retrying():
                self._outbox.err(describe.retrying(event, event.delay), "yellow")
            case Notice():
                self._outbox.err(printable(event.text), "yellow")
            case Compact(reason="full" | "overflow"):
                self._outbox.err("The window is filling up.")
            case Compacted():
                self._outbox.err(describe.compacted(event))
            case Switched():
                self._outbox.err(one_line(f"{'Going on with' if self._model else 'Model:'} {event.model}"))
                self._model = event.model
            case Stopped(reason=reason) if reason != "done":
                self._outbox.err(describe.stopped(event), "yellow" if reason == "interrupted" else "red")

    def _call(self, call: CallMoved) -> None:
        if call.state == "running":
            self._outbox.err(one_line(f"→ {call.name} {call.title}"))
        elif call.state == "failed":
            self._names[call.key] = call.name
        elif call.state == "settled":
            self._names.pop(call.key, None)

    def _result(self, result: Result) -> None:
        if result.outcome in ("error", "denied", "repeated"):
            call = one_line(f"{self._names.get(result.key, '')} {result.title}", 60)
            self._outbox.err(f"✗ {call}: {one_line(result.output, 240)}", "yellow")

    def _count_down(self, event: Retrying, left: float) -> None:
        line = describe.retrying(event, left)[-shutil.get_terminal_size().columns + 1 :]
        self._outbox.err(CLEAR_LINE + line, "yellow", end="")
        self._countdown = asyncio.get_running_loop().call_later(1, self._count_down, event, max(left - 1, 0))
