"""The way back for events: what a server says of a session, as the events of pawl's that show a run."""

import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from pawl.core.calls import CallMoved
from pawl.core.entries import Stopped, StopReason, Switched
from pawl.core.events import Event, Retrying
from pawl.core.messages import Reply, Result
from pawl.core.parts import Failure, Usage
from pawl.core.stream import ReasoningDelta, ReasoningEnd, TextDelta, TextStart
from pawl.faces.opencode import document
from pawl.faces.opencode.shapes import Json

HALTS: dict[str, StopReason] = {"rejected": "blocked", "looped": "loop"}


class Reteller:
    """Takes one session's events, and keeps what the run has used and how it has ended."""

    def __init__(self, tell: Callable[[Event], None]) -> None:
        self._tell = tell
        self.usage, self.stopped = Usage(), Stopped("done")
        self.calls: dict[str, CallMoved] = {}  # By the id that a question names them with.
        self._writing: dict[str, type[TextDelta | ReasoningDelta]] = {}  # The parts that are streaming, by id.
        self._finished: set[str] = set()  # A step's end comes again when its price is known.
        self._model = ""

    def take(self, type: str, properties: Json) -> None:
        match type, properties:
            case "message.updated", {"info": {"role": "assistant", "providerID": provider, "modelID": model} as info}:
                if "completed" not in info["time"] and self._model != (name := f"{provider}/{model}"):
                    self._model = name
                    self._tell(Switched(name))
            case "message.part.delta", {"partID": id, "delta": text} if id in self._writing:
                self._tell(self._writing[id](text))
            case "message.part.removed", {"partID": id}:  # A retry will use its id again.
                self._writing.pop(id, None)
            case "message.part.updated", {"part": part}:
                self._part(part)
            case "session.status", {"status": {"type": "retry"} as retry}:
                delay = max(retry["next"] / 1000 - time.time(), 0)
                self._tell(Retrying(Failure("transient", retry["message"]), retry["attempt"], delay))
            case "session.error", {"error": error}:
                self.stopped = msgspec.convert(error, document.Error).stop

    def _part(self, part: Json) -> None:
        match part:
            case {"type": "step-start"}:
                self.stopped = Stopped("done")
            case {"type": "text", "time": {"end": _}}:
                self.stopped = replace(self.stopped, text=self.stopped.text + part["text"])
            case {"type": "text", "text": "", "id": id}:
                self._writing[id] = TextDelta
                self._tell(TextStart())
            case {"type": "reasoning", "time": {"end": _}, "id": id} if self._writing.pop(id, None):
                self._tell(ReasoningEnd())
            case {"type": "reasoning", "text": "", "id": id}:
                self._writing[id] = ReasoningDelta
            case {"type": "tool", "callID": id, "tool": name, "state": state}:
                self._call(id, name, state)
            case {"type": "step-finish", "id": id} if id not in self._finished:
                self._finished.add(id)
                self.usage += msgspec.convert(part, document.Part).usage
                self._tell(Reply(0, self._model, "", (), "length" if part["reason"] == "length" else "done"))

    def _call(self, id: str, name: str, state: Json) -> None:
        status, metadata = state["status"], state.get("metadata", {})
        title = state.get("title") or metadata.get("title", "")
        call = CallMoved(id, name) if status == "pending" else self.calls.get(id, CallMoved(id, name))
        if call.state == "pending" and (status == "completed" or (status == "running" and title)):
            self._tell(call := CallMoved(id, name, "running", title))
        elif status == "error" and call.state != "failed":
            outcome = metadata.get("outcome", "error")
            self._tell(call := CallMoved(id, name, "failed", title))
            self._tell(Result(id, outcome, state["error"], title))
            if outcome in HALTS and self.stopped.reason == "done":  # As in opencode, a rejection is no `session.error`.
                self.stopped = Stopped(HALTS[outcome], state["error"])
        self.calls[id] = call
