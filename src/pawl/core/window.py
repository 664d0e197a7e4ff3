"""How full a model's context window is."""

import msgspec

from pawl.core.entries import Brief
from pawl.core.messages import Message, Note, Prompt, Reply, Result
from pawl.core.parts import Attachment, Call, Part, Reasoning, Text, Value

BYTES_PER_TOKEN = 3  # For text that no provider has counted yet. Prose takes four; code and CJK take about three.
FRAMING = 48  # Bytes that a protocol puts around a message.
RESULT_BYTES = 51_200  # The most that one call's output may take, unless the config says otherwise.
IMAGE = 1_600 * BYTES_PER_TOKEN


class Window(Value, frozen=True):
    """A model's limits, in tokens."""

    context: int = 128_000
    output: int = 32_000

    @property
    def ceiling(self) -> int:
        """The largest request that leaves room for an answer."""
        return self.context - min(self.output, self.context // 8)

    def threshold(self, brief: int) -> int:
        """The size at which to compact. Well under the ceiling: the summary must fit, and long requests cost more."""
        return max(self.context * 62 // 100, brief + (self.ceiling - brief) * 70 // 100)

    def output_room(self, tokens: int) -> int:
        """The output limit to send with a request of this size.

        Some providers count it against the window, to the token, and `tokens` is in part a guess.
        """
        return min(self.output, max(self.context - tokens * 5 // 4, self.context // 8))

    @property
    def result_limit(self) -> int:
        """The most bytes that one call's output may take."""
        return self.context * BYTES_PER_TOKEN // 5


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def weigh(item: Message | Reply | Result | Brief) -> int:
    """About how many bytes of a request this takes."""
    match item:
        case Result():
            return FRAMING + size(item.output) + sum(map(_weigh_attachment, item.attachments))
        case Reply():
            return sum(map(_weigh_part, item.parts))
        case Prompt():
            return FRAMING + size(item.whole) + sum(map(_weigh_attachment, item.attachments))
        case Note():
            return FRAMING + size(item.text)
        case Brief():
            return size(item.system) + len(msgspec.json.encode(item.tools))
        case _:
            return weigh(item.reply) + sum(map(weigh, item.results))


def _weigh_part(part: Part) -> int:
    match part:
        case Text() | Reasoning():
            return FRAMING + size(part.text)
        case Call():
            return FRAMING + size(part.arguments)
        case _:
            return len(msgspec.json.encode(part))


def _weigh_attachment(attachment: Attachment) -> int:
    return IMAGE if attachment.mime.startswith("image/") else max(IMAGE, len(attachment.data) // 16)
