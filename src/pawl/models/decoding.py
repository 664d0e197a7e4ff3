"""What the protocols' decoders share. A decoder is pure: the data of events in, stream events out."""

from typing import Any

import msgspec

from pawl.core import stream as s
from pawl.core.parts import Failure, Finish, Native, Usage
from pawl.models.endpoint import Endpoint
from pawl.ports import Request

Delta = type[s.TextDelta] | type[s.ReasoningDelta] | type[s.ToolInputDelta]
UNDER_WAY = (s.ToolInputStart, s.ToolInputDelta, s.ReasoningStart, s.ReasoningDelta)


class Block:
    """A part of the reply that is still arriving. `delta` is the event that shows it, if one does."""

    __slots__ = ("delta", "index", "native", "pieces", "shown")

    def __init__(self, index: int, delta: Delta | None, native: Native) -> None:
        self.index, self.delta, self.native = index, delta, native
        self.pieces: list[str] = []
        self.shown = 0

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class Decoder:
    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        self.endpoint, self.request = endpoint, request
        self.outcome: s.StepFinish | Failure | None = None
        self.may_be_silent = False  # A call or reasoning is under way, and the rest of it may come in one piece.
        self._events: list[s.StreamEvent] = []
        self._growing: Block | None = None  # The block with pieces that no delta has shown yet.
        self._opened = 0

    def read(self, payload: bytes) -> None:
        """Takes one event. It may raise on data of the wrong shape."""
        raise NotImplementedError

    def end(self) -> None:
        """The body is over, and there is no outcome yet."""

    def feed(self, payloads: list[bytes], *, last: bool = False) -> list[s.StreamEvent]:
        """Neighbouring deltas of one block come out as one event."""
        read = self.read
        try:
            for payload in payloads:
                if self.outcome is not None:
                    break
                read(payload)
            if last and self.outcome is None:
                self.end()
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            # To skip the event could lose a piece of an answer or of a command.
            self.outcome = Failure("transient", f"The stream was damaged ({error}).")
        self._show()
        events, self._events = self._events, []
        if events:
            self.may_be_silent = isinstance(events[-1], UNDER_WAY)
        return events

    def emit(self, *events: s.StreamEvent) -> None:
        self._show()
        self._events += events

    def extend(self, block: Block, text: str) -> None:
        if block is not self._growing:
            self._show()
            self._growing = block
        block.pieces.append(text)

    def next_index(self) -> int:
        self._opened += 1
        return self._opened - 1

    def open_text(self, index: int, native: Native) -> Block:
        self.emit(s.TextStart(index))
        return Block(index, s.TextDelta, native)

    def open_reasoning(self, index: int, native: Native) -> Block:
        self.emit(s.ReasoningStart(index))
        return Block(index, s.ReasoningDelta, native)

    def open_call(self, index: int, name: str, native: Native) -> Block:
        self.emit(s.ToolInputStart(name, index))
        return Block(index, s.ToolInputDelta, native)

    def close_call(self, index: int, id: str, name: str, arguments: str, native: Native | None = None) -> None:
        call = s.ToolCall(id, name, arguments if arguments.strip() else "{}", index, native=native or None)
        self.emit(s.ToolInputEnd(index), call)

    def finish(self, reason: Finish, usage: Usage) -> None:
        self.outcome = s.StepFinish(reason, usage)

    def fail(self, error: Any) -> None:
        from pawl.models.failures import classify

        self.outcome = classify(error)

    def _show(self) -> None:
        block, self._growing = self._growing, None
        if block and block.delta:
            if text := "".join(block.pieces[block.shown :]):
                self._events.append(block.delta(text, block.index))
            block.shown = len(block.pieces)


def string(native: Native, key: str) -> str:
    """A field that should be text, and may be null or missing."""
    value = native.get(key) or ""
    if not isinstance(value, str):
        raise TypeError(f"`{key}` is not a string")
    return value


def json_text(value: Any) -> str:
    """Arguments and results come as text from most servers, and as JSON values from some."""
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()


def without(native: Native, *keys: str) -> Native:
    return {key: value for key, value in native.items() if key not in keys}


def count(counts: Any, *path: str) -> int:
    """A number of tokens, or 0: counts are not worth a reply."""
    for key in path:
        counts = counts.get(key) if isinstance(counts, dict) else None
    return counts if type(counts) is int and 0 < counts < 1 << 40 else 0


def openai_usage(counts: Native, input: str, output: str, *, ran_tools: bool) -> Usage:
    """Both of OpenAI's protocols count alike, under different names.

    A provider that ran tools has added up several requests, so its count is not the size of ours.
    """
    prompt = count(counts, input)
    read = count(counts, f"{input}_details", "cached_tokens")
    read = read or count(counts, "prompt_cache_hit_tokens") or count(counts, "cached_tokens")
    written = count(counts, f"{input}_details", "cache_write_tokens")
    return Usage(
        input=max(prompt - read - written, 0),
        output=count(counts, output),
        reasoning=count(counts, f"{output}_details", "reasoning_tokens"),
        cache_read=read,
        cache_write=written,
        context=0 if ran_tools else prompt,
        cost=_cost(counts),
    )


def _cost(counts: Native) -> float | None:
    match counts:
        case {"is_byok": True, "cost": fee, "cost_details": {"upstream_inference_cost": upstream}}:
            amounts = [fee, upstream or 0]  # On the user's own key, OpenRouter's `cost` is only its fee.
        case {"cost_in_usd_ticks": int(ticks)} if abs(ticks) < 10**16:
            amounts = [ticks / 10**10]  # xAI.
        case _:
            amounts = [counts.get("cost")]
    is_sound = all(isinstance(amount, int | float) and 0 <= amount < 1e6 for amount in amounts)
    return float(sum(amounts)) if is_sound else None
