"""The lines of `pawl run --format json`: opencode's, and a closing one with the reason for the stop."""

import asyncio
import time
from collections.abc import Callable

import msgspec

from pawl.app.session import AgentSession
from pawl.core.entries import Stopped
from pawl.core.events import Event
from pawl.core.messages import Timed
from pawl.core.parts import Usage
from pawl.core.stream import StepStart
from pawl.core.verdict import Continue
from pawl.faces.opencode import shapes
from pawl.faces.opencode.prices import Prices
from pawl.faces.opencode.projection import Projection
from pawl.faces.opencode.shapes import Json

IDLE = 0.1  # Seconds into a request. By then it is sent, and the wait for the model is free time to load prices in.


class Lines:
    """Picks the lines out of one session's events, whether those come from a projection or from a server."""

    def __init__(self, session: str, write: Callable[[str], None], thinking: bool) -> None:
        self._session, self._write, self._thinking = session, write, thinking
        self._said: set[str] = set()

    def take(self, type: str, properties: Json) -> None:
        if type == "session.error":
            self.say("error", error=properties["error"])
        elif type == "message.part.removed":  # A retry will use its id again.
            self._said.discard(properties["partID"])
        elif type == "message.part.updated":
            part = properties["part"]
            if (kind := self._kind(part)) and part["id"] not in self._said:
                self._said.add(part["id"])
                self.say(kind, part=part)

    def say(self, type: str, **fields: object) -> None:
        line = {"type": type, "timestamp": shapes.millis(time.time()), "sessionID": self._session, **fields}
        self._write(f"{msgspec.json.encode(line).decode()}\n")

    def stop(self, stopped: Stopped, usage: Usage, cost: float | None) -> None:
        self.say("stop", reason=stopped.reason, text=stopped.text, cost=cost, tokens=shapes.tokens(usage))

    def _kind(self, part: Json) -> str | None:
        match part:
            case {"type": "step-start" | "step-finish" as type}:
                return str(type).replace("-", "_")
            case {"type": "tool", "state": {"status": "completed" | "error"}}:
                return "tool_use"
            case {"type": "text", "time": {"end": _}}:
                return "text"
            case {"type": "reasoning", "time": {"end": _}} if self._thinking:
                return "reasoning"
        return None


class JsonLines:
    """A listener. `write` is given each line with its line end. What a failed attempt had streamed is in none."""

    def __init__(self, session: AgentSession, write: Callable[[str], None], thinking: bool = False) -> None:
        self._lines, self._prices = Lines(session.id, write, thinking), Prices(session.project)
        self._projection = Projection(session.store.info(session.id), session.journal.entries(), self._prices)
        self._projection.emit = self._lines.take
        self._timer: asyncio.TimerHandle | None = None
        self._begin_run()

    def __call__(self, event: Event) -> None:
        projection = self._projection
        if isinstance(event, Timed | StepStart):
            projection.apply(event)
        if isinstance(event, Continue | Stopped) and self._timer:
            self._timer.cancel()
        if isinstance(event, Continue) and not self._prices.at_hand(projection.model):
            self._timer = asyncio.get_running_loop().call_later(IDLE, self._prices.load, projection.model)
        elif isinstance(event, Stopped):
            all_priced = projection.reprice()
            self._lines.stop(event, projection.usage, projection.cost if all_priced else None)
            self._begin_run()

    def _begin_run(self) -> None:
        """The closing line adds up one run."""
        self._projection.usage, self._projection.cost, self._projection.unpriced = Usage(), 0.0, []
