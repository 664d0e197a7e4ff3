"""A scripted model, for testing agents and tools with no network and no key."""

from collections.abc import AsyncGenerator, Callable, Iterable
from typing import Any

import msgspec

from pawl.core import stream as s
from pawl.core.messages import Note, Result, Step
from pawl.core.parts import Failure, FailureKind, Usage
from pawl.core.window import Window, weigh
from pawl.ports import Request

Script = list[s.StreamEvent]
"""What the model does in one reply. Join them with `+`."""


def says(text: str) -> Script:
    return [s.TextStart(), s.TextDelta(text), s.TextEnd()]


def thinks(text: str) -> Script:
    return [s.ReasoningStart(), s.ReasoningDelta(text), s.ReasoningEnd()]


def calls(tool: str, /, **arguments: Any) -> Script:
    text = msgspec.json.encode(arguments).decode()
    return [s.ToolInputStart(tool), s.ToolInputDelta(text), s.ToolInputEnd(), s.ToolCall("", tool, text)]


def fails(message: str = "Overloaded.", kind: FailureKind = "transient", retry_after: float = 0.001) -> Script:
    return [s.StreamError(Failure(kind, message, retry_after=retry_after))]


def results(request: Request) -> list[Result]:
    """The results that a request carries, oldest first."""
    return [result for step in request.history if isinstance(step, Step) for result in step.results]


class ScriptedModel:
    """Gives its replies in order. A reply can be a function of the request.

    A request for a summary takes no reply from the script: it is answered with `summary`.
    """

    def __init__(
        self,
        *replies: Script | Callable[[Request], Script],
        then: Iterable[Script | Callable[[Request], Script]] = (),
        window: Window = Window(),
        summary: Script | None = None,
        name: str = "scripted/model",
    ) -> None:
        self.name, self._window = name, window
        self._replies = (reply for source in (replies, then) for reply in source)
        self._summary = says("The work so far has gone well.") if summary is None else summary
        self.requests: list[Request] = []

    @property
    def results(self) -> list[Result]:
        """The results in the last request."""
        return results(self.requests[-1])

    async def window(self) -> Window:
        return self._window

    def price(self, usage: Usage) -> float | None:
        return usage.cost

    async def stream(self, request: Request) -> AsyncGenerator[s.StreamEvent, None]:
        self.requests.append(request)
        yield s.StepStart("scripted")
        finished = False
        for event in self._reply(request):
            finished |= isinstance(event, s.StepFinish)
            yield event
        if not finished:
            tokens = (len(request.system) + len(msgspec.json.encode(request.tools))) // 4
            tokens += sum(map(weigh, request.history)) // 4
            yield s.StepFinish("done", Usage(tokens, 20, context=tokens))
        yield s.StreamEnd()

    def _reply(self, request: Request) -> Script:
        last = request.history[-1]
        if isinstance(last, Note) and last.topic == "summary_request":
            return self._summary
        reply = next(self._replies, fails("The script has no reply left.", "fatal"))
        return reply(request) if callable(reply) else reply
