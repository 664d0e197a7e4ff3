"""What a model's reply is made of, in a form that no protocol owns."""

from typing import Any, Literal

from msgspec import Struct

Native = dict[str, Any]
"""The provider's own form of a part. It goes back unchanged, and only to the model that made it."""

Finish = Literal["done", "length", "paused", "refused", "interrupted", "repeating"]
"""Why a reply ended. There is no "tool calls": calls run because they arrived, whatever the provider says."""


class Value(Struct, frozen=True, omit_defaults=True):
    """An immutable record."""


class Text(Value, frozen=True, tag="text"):
    text: str
    native: Native | None = None


class Reasoning(Value, frozen=True, tag="reasoning"):
    """Reasoning that is `signed` holds only while the history before it is unchanged, and is dropped when that is."""

    text: str
    native: Native | None = None
    signed: bool = False


class Call(Value, frozen=True, tag="call"):
    """A call for pawl to run.

    `key` is "STEP.POSITION", and is how pawl knows the call. `id` is the provider's, made unique in the history.
    `arguments` is the text that the model wrote, which need not be JSON.
    """

    key: str
    id: str
    name: str
    arguments: str
    native: Native | None = None


class ProviderCall(Value, frozen=True, tag="provider_call"):
    """A call that the provider ran itself."""

    id: str
    name: str
    arguments: str
    native: Native | None = None


class ProviderResult(Value, frozen=True, tag="provider_result"):
    id: str
    output: str
    failed: bool = False
    native: Native | None = None


class Opaque(Value, frozen=True, tag="opaque"):
    """A block that only its provider understands."""

    native: Native


Part = Text | Reasoning | Call | ProviderCall | ProviderResult | Opaque


class Attachment(Value, frozen=True):
    """An image or a PDF. `data` is base64."""

    mime: str
    data: str
    name: str = ""


class Usage(Value, frozen=True):
    """Tokens. `input` leaves out the cached ones, and `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0
    context: int = 0  # The size of the request, or 0 where the provider's counts do not tell it.
    cost: float | None = None  # Dollars, where the provider says.

    @property
    def is_known(self) -> bool:
        return bool(self.input or self.cache_read or self.cache_write) or self.cost is not None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [usage.cost for usage in (self, other) if usage.cost is not None]
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.reasoning + other.reasoning,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            other.context,
            sum(costs) if costs else None,
        )


class ToolSpec(Value, frozen=True):
    """A tool as the model is told of it. `parameters` is a JSON Schema of an object."""

    name: str
    description: str
    parameters: dict[str, Any]


FailureKind = Literal[
    "transient",  # The same request may succeed later.
    "unreachable",  # The address has never answered, so it is more likely wrong than down.
    "overflow",  # Only a smaller request can succeed.
    "reasoning",  # Earlier signed reasoning was refused.
    "attachment",  # An image or a PDF in the history was refused.
    "auth",
    "quota",
    "fatal",
]


class Failure(Value, frozen=True):
    """Why a request gave no reply."""

    kind: FailureKind
    message: str
    status: int | None = None
    retry_after: float | None = None  # Seconds, as the server asked.
    limit: int | None = None  # The real window in tokens, where an overflow names it.
