"""The events of one reply. Adapters make them, and the processor consumes them.

`index` tells blocks of one kind apart while they are open, and orders the reply's parts. A stream that sends one block
at a time can leave it out. A delta opens its block if no start did. An end's `text`, if given, replaces the deltas.
A reply is complete only once `StepFinish` has come.
"""

from pawl.core.parts import Failure, Finish, Native, Usage, Value


class StepStart(Value, frozen=True, tag="step_start"):
    protocol: str = ""


class TextStart(Value, frozen=True, tag="text_start"):
    index: int = 0


class TextDelta(Value, frozen=True, tag="text_delta"):
    text: str
    index: int = 0


class TextEnd(Value, frozen=True, tag="text_end"):
    index: int = 0
    text: str | None = None
    native: Native | None = None


class ReasoningStart(Value, frozen=True, tag="reasoning_start"):
    index: int = 0


class ReasoningDelta(Value, frozen=True, tag="reasoning_delta"):
    text: str
    index: int = 0


class ReasoningEnd(Value, frozen=True, tag="reasoning_end"):
    index: int = 0
    text: str | None = None
    native: Native | None = None
    signed: bool = False


class ToolInputStart(Value, frozen=True, tag="tool_input_start"):
    """The model has begun to write a call for pawl to run."""

    name: str
    index: int = 0


class ToolInputDelta(Value, frozen=True, tag="tool_input_delta"):
    text: str
    index: int = 0


class ToolInputEnd(Value, frozen=True, tag="tool_input_end"):
    index: int = 0


class ToolCall(Value, frozen=True, tag="tool_call"):
    """A whole call. Input events are for show: only this one makes a call."""

    id: str
    name: str
    arguments: str
    index: int = 0
    by_provider: bool = False
    native: Native | None = None


class ToolResult(Value, frozen=True, tag="tool_result"):
    """The result of a call that the provider ran."""

    id: str
    output: str
    index: int = 0
    native: Native | None = None


class ToolError(Value, frozen=True, tag="tool_error"):
    """The failure of a call that the provider ran."""

    id: str
    output: str
    index: int = 0
    native: Native | None = None


class UnknownBlock(Value, frozen=True, tag="unknown_block"):
    native: Native
    index: int = 0


class StepFinish(Value, frozen=True, tag="step_finish"):
    reason: Finish = "done"
    usage: Usage = Usage()


class StreamError(Value, frozen=True, tag="error"):
    """The request failed. Nothing follows, and what came before is dropped."""

    failure: Failure


class StreamEnd(Value, frozen=True, tag="finish"):
    """The last event of a reply that did not fail."""


class Wire(Value, frozen=True, tag="wire"):
    """A line of the exchange with the provider, sent only when the request asks for a trace."""

    text: str


class Notice(Value, frozen=True, tag="notice"):
    """A warning for the user."""

    text: str


StreamEvent = (
    StepStart
    | TextStart
    | TextDelta
    | TextEnd
    | ReasoningStart
    | ReasoningDelta
    | ReasoningEnd
    | ToolInputStart
    | ToolInputDelta
    | ToolInputEnd
    | ToolCall
    | ToolResult
    | ToolError
    | UnknownBlock
    | StepFinish
    | StreamError
    | StreamEnd
    | Wire
    | Notice
)
