"""The few ways in which a history is ever changed."""

from collections.abc import Iterable

from msgspec.structs import replace

from pawl.core.messages import Message, Prompt, Result, Step
from pawl.core.parts import Reasoning

ATTACHMENT_GONE = "[An image or PDF was here. It was removed, because the provider refused it.]"


def without_signatures(history: Iterable[Message]) -> list[Message]:
    """A signature binds everything before it, so after any other change the provider would refuse them all."""
    return [_unsigned(message) if isinstance(message, Step) else message for message in history]


def _unsigned(step: Step) -> Step:
    parts = tuple(part for part in step.reply.parts if not (isinstance(part, Reasoning) and part.signed))
    return step if len(parts) == len(step.reply.parts) else Step(replace(step.reply, parts=parts), step.results)


def without_attachments(history: Iterable[Message]) -> list[Message]:
    return [_detached(message) for message in history]


def _detached(message: Message) -> Message:
    match message:
        case Prompt(attachments=[_, *_]):
            return replace(message, attachments=(), context=f"{message.context}\n{ATTACHMENT_GONE}".strip())
        case Step():
            return Step(message.reply, tuple(map(_detached_result, message.results)))
        case _:
            return message


def _detached_result(result: Result) -> Result:
    if not result.attachments:
        return result
    return replace(result, attachments=(), output=f"{result.output}\n{ATTACHMENT_GONE}")
