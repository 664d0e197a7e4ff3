"""Makes turns that any provider accepts out of any history, before a protocol gives them their form."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from pawl.core.messages import Message, Note, Prompt, Result, Step
from pawl.core.parts import Attachment, Call, Part, ProviderCall, ProviderResult, Reasoning, Text, Value
from pawl.models.endpoint import Endpoint, media_of

NAME = r"[a-zA-Z0-9_-]{1,64}"
UNREAD = "[An attached {kind} is left out here, because this model cannot read it.]"


class Said(Value, frozen=True):
    """One user-side message. It has text that is not blank, or attachments, or both."""

    text: str
    attachments: tuple[Attachment, ...] = ()


Turn = Said | Step
GO_ON = Said("Continue.")


def turns(history: Sequence[Message], endpoint: Endpoint, *, opening: bool) -> list[Turn]:
    """The user has the first word (if this is the `opening`), the last, and one between any two answers.

    The exception is a paused turn, which its model takes up by itself. Steps that have nothing to send are left out.
    """
    found: list[Turn] = []
    owed = opening  # It is the user's turn to speak.
    paused = False
    for at, message in enumerate(history):
        turn = _step(history, at, message, endpoint) if isinstance(message, Step) else _said(message, endpoint)
        if isinstance(turn, Step):
            if owed and not (paused and _is_own(turn, endpoint)):
                found.append(GO_ON)
            found.append(turn)
            owed = not turn.results
        elif turn:
            found.append(turn)
            owed = False
        paused = isinstance(turn, Step) and turn.reply.finish == "paused" and _is_own(turn, endpoint)
    return [*found, GO_ON] if owed and not paused else found


def is_seam(history: Sequence[Message], at: int) -> bool:
    """Whether the turns before this message and the turns from it on can be made apart, and simply joined."""
    before, step = history[at - 1], history[at]
    if isinstance(before, Step) and (before.reply.finish == "paused" or _ids(before, ProviderCall)):
        return False
    return isinstance(step, Step) and bool(step.results or step.reply.text.strip())


def _said(message: Prompt | Note, endpoint: Endpoint) -> Said | None:
    text, attachments = (message.text, ()) if isinstance(message, Note) else (message.whole, message.attachments)
    text, attachments = _readable(text if text.strip() else "", attachments, endpoint)
    return Said(text, attachments) if text or attachments else None


def _result(result: Result, endpoint: Endpoint) -> Result:
    output, attachments = _readable(result.output, result.attachments, endpoint)
    return replace(result, output=output, attachments=attachments)


def _readable(text: str, attachments: Sequence[Attachment], endpoint: Endpoint) -> tuple[str, tuple[Attachment, ...]]:
    """What the model cannot read becomes a line of text. The history keeps it, for a model that can."""
    for attachment in attachments:
        if not endpoint.reads(attachment):
            text += ("\n" if text else "") + UNREAD.format(kind="image" if is_image(attachment) else "PDF")
    return text, tuple(filter(endpoint.reads, attachments))


def _is_own(step: Step, endpoint: Endpoint) -> bool:
    return step.reply.model == endpoint.name and step.reply.protocol == endpoint.protocol


def _step(history: Sequence[Message], at: int, step: Step, endpoint: Endpoint) -> Step | None:
    parts = [part for part in step.reply.parts if not isinstance(part, Text) or part.text.strip()]
    if not _is_own(step, endpoint):
        parts = [replace(part, native=None) for part in parts if isinstance(part, Text | Call)]
    elif any(type(part) in (ProviderCall, ProviderResult) for part in parts):
        parts = list(_paired(parts, history, at, step, endpoint))
    if all(isinstance(part, Reasoning) for part in parts):
        return None
    results = step.results
    if not endpoint.reads_all:
        results = tuple([_result(result, endpoint) if result.attachments else result for result in results])
    return Step(replace(step.reply, parts=tuple(parts)), results)


def _paired(parts: list[Part], history: Sequence[Message], at: int, step: Step, endpoint: Endpoint) -> Iterator[Part]:
    """A call that the provider ran goes back only with its result, which opens the next reply if the turn goes on."""
    before = history[at - 1] if at else None
    after = history[at + 1] if at + 1 < len(history) else None
    called, answered = _ids(step, ProviderCall), _ids(step, ProviderResult)
    if isinstance(before, Step) and _is_own(before, endpoint) and _goes_on(before):
        called += _ids(before, ProviderCall)
    if _goes_on(step) and after is None:
        answered += called
    elif _goes_on(step) and isinstance(after, Step) and _is_own(after, endpoint):
        answered += _ids(after, ProviderResult)
    for part in parts:
        if not isinstance(part, ProviderCall | ProviderResult) or (
            part.native and part.id in called and part.id in answered
        ):
            yield part


def _goes_on(step: Step) -> bool:
    return step.reply.finish == "paused" or bool(step.results)


def _ids(step: Step, kind: type[ProviderCall | ProviderResult]) -> list[str]:
    return [part.id for part in step.reply.parts if isinstance(part, kind)]


def without_last_thoughts(parts: Sequence[Part]) -> list[Part]:
    """Reasoning that led to nothing is refused."""
    kept = list(parts)
    while kept and isinstance(kept[-1], Reasoning):
        kept.pop()
    return kept


def call_id(call: Call, pattern: str = NAME, length: int = 24) -> str:
    """The call's id if it fits the pattern, or else one that does and is the same each time."""
    if re.fullmatch(pattern, call.id):
        return call.id
    from hashlib import sha256

    return sha256(call.id.encode(errors="replace")).hexdigest()[:length]


def call_name(call: Call) -> str:
    """A model can make up a name that its own provider refuses in a history."""
    return call.name if re.fullmatch(NAME, call.name) else re.sub(r"[^a-zA-Z0-9_-]", "_", call.name[:64]) or "unnamed"


def as_object(arguments: str) -> dict[str, Any] | None:
    try:
        value = msgspec.json.decode(arguments)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def call_input(call: Call) -> dict[str, Any]:
    """Broken arguments go back as none: the call's result says what was wrong with them."""
    return as_object(call.arguments) or {}


def call_arguments(call: Call) -> str:
    return call.arguments if call_input(call) else "{}"


def result_text(result: Result) -> str:
    return result.output if result.output and not result.output.isspace() else "(no output)"


def data_url(attachment: Attachment) -> str:
    return f"data:{attachment.mime};base64,{attachment.data}"


def is_image(attachment: Attachment) -> bool:
    return media_of(attachment) == "image"
