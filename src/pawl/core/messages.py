"""What a history is made of. A step joins it only when each of its calls has a result, so it is always valid."""

from collections.abc import Iterable
from typing import Any, Literal

from pawl.core.parts import Attachment, Call, Finish, Part, Text, Usage, Value


class Timed(Value, frozen=True, kw_only=True):
    """A record that the journal can hold. Times are seconds since the epoch."""

    time: float = 0.0


class Prompt(Timed, frozen=True, tag="prompt"):
    """The user's own words. `context` is what came with them, such as the text of an attached file."""

    text: str
    attachments: tuple[Attachment, ...] = ()
    context: str = ""
    agent: str = ""

    @property
    def whole(self) -> str:
        return f"{self.context}\n\n{self.text}" if self.context else self.text


class Note(Timed, frozen=True, tag="note"):
    """Words that pawl addresses to the model in the user's place. `topic` says why, for people."""

    text: str
    topic: str = ""


class Reply(Timed, frozen=True, tag="reply"):
    """One whole answer to one request. `model` and `protocol` say who may be given the parts' native forms."""

    step: int
    model: str
    protocol: str
    parts: tuple[Part, ...]
    finish: Finish = "done"
    usage: Usage = Usage()
    started: float = 0.0
    window: int = 0  # The model's real window then, in tokens.

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if type(part) is Call]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if type(part) is Text)

    def cut_before_arguments(self, call: Call) -> bool:
        """Such a call looks like a whole one with no arguments. A cut anywhere later leaves broken JSON."""
        return self.finish == "length" and self.calls[-1].key == call.key and call.arguments.strip() in ("", "{}")


Outcome = Literal[
    "ok",
    "error",
    "denied",  # A rule, or a person who said why, refused it. The run goes on.
    "rejected",  # A person refused it, or one was needed and missing. The run stops.
    "repeated",  # It was part of a loop, and the model is told.
    "looped",  # It was part of a loop, and the run stops.
    "interrupted",  # Cut short, or never started: `Result.started` tells which.
]


class Result(Timed, frozen=True, tag="result"):
    """How a call ended. `output` and `attachments` are for the model; `title` and `details` are for people."""

    key: str
    outcome: Outcome
    output: str
    title: str = ""
    details: dict[str, Any] = {}
    attachments: tuple[Attachment, ...] = ()
    started: float | None = None
    asked: tuple[float, float] | None = None  # From when to when a person was asked about it.
    asked_for: str = ""  # The permission that they were first asked for.
    unique: str = ""  # Text in `output` that is new each time, such as an id. The loop guard looks past it.


class Step(Value, frozen=True, tag="step"):
    """A reply, and one result for each of its calls, in their order."""

    reply: Reply
    results: tuple[Result, ...] = ()


Message = Prompt | Note | Step


def attachments_in(history: Iterable[Message]) -> list[Attachment]:
    found: list[Attachment] = []
    for message in history:
        if isinstance(message, Step):
            found += (attachment for result in message.results for attachment in result.attachments)
        elif isinstance(message, Prompt):
            found += message.attachments
    return found
