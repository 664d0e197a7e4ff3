"""From the chunks of a chat completion to stream events."""

from typing import Any

import msgspec
from msgspec.structs import replace

from pawl.core import stream as s
from pawl.core.parts import Finish, Native, Usage
from pawl.models import decoding
from pawl.models import turns as t
from pawl.models.chat.tags import Thoughts, written_calls
from pawl.models.decoding import Block, count, json_text, openai_usage, string
from pawl.models.endpoint import Endpoint
from pawl.ports import Request

BROKEN_OFF = ("error", "insufficient_system_resource", "network_error", "function_call_filter")
FINISHES: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "refused",
    "sensitive": "refused",
}


class _Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: str | Native | None = None


class _Fragment(msgspec.Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Native | None = None


class _Delta(msgspec.Struct, gc=False):
    content: str | list[Native] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Native] | None = None
    tool_calls: list[_Fragment] | None = None
    executed_tools: list[Native] | None = None


class _Choice(msgspec.Struct, gc=False):
    delta: _Delta | None = None
    finish_reason: str | None = None
    usage: Native | None = None
    error: Any = None


class _Chunk(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Native | None = None
    x_groq: Native | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Chunk).decode


class _Call:
    def __init__(self, block: Block, id: str, name: str, place: int | None) -> None:
        self.block, self.id, self.name, self.place = block, id, name, place
        self.closed = False

    @property
    def is_whole(self) -> bool:
        return self.closed or t.as_object(self.block.text) is not None

    @property
    def has_ended(self) -> bool:
        """Looks at the last piece first, so that a long argument is not parsed at every fragment."""
        return bool(self.block.pieces) and self.block.pieces[-1].endswith("}") and self.is_whole


class Decoder(decoding.Decoder):
    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        super().__init__(endpoint, request)
        self._text: Block | None = None
        self._reasoning: Block | None = None
        self._thoughts = Thoughts()
        self._details: list[Native] = []
        self._calls: list[_Call] = []
        self._counts: Native = {}
        self._reason: Finish | None = None
        self._refused = False
        self._ran_tools = endpoint.web_search

    def read(self, payload: bytes) -> None:
        try:
            chunk = _decode(payload)
        except msgspec.DecodeError:
            if payload.strip() != b"[DONE]":
                raise
            self._reason = self._reason or "done"
            return self.end()
        if chunk.error:
            return self.fail(chunk.error)
        if groq := chunk.x_groq:
            if groq.get("error"):
                return self.fail(groq["error"])
            self._counts = groq.get("usage") or self._counts
        if chunk.usage:
            self._counts = chunk.usage
        if chunk.choices:
            choice = chunk.choices[0]
            if (delta := choice.delta) is not None:
                self._read_delta(delta)
            if choice.finish_reason or choice.usage or choice.error:
                self._read_ending(choice)
        return None

    def _read_delta(self, delta: _Delta) -> None:
        if delta.reasoning_content:
            self._think(delta.reasoning_content, "reasoning_content")
        elif delta.reasoning:
            self._think(delta.reasoning, "reasoning")
        if delta.reasoning_details:
            self._think("", "reasoning")
            self._details += delta.reasoning_details
        if content := delta.content:
            if isinstance(content, list):
                self._read_parts(content)
            elif self._text is not None and self._thoughts.done:
                self.extend(self._text, content)
            else:
                self._read_opening(content)
        if delta.refusal:
            self._refused = True
            self._write(delta.refusal)
        if delta.tool_calls:
            for fragment in delta.tool_calls:
                self._read_fragment(fragment)
        if delta.executed_tools:
            self._read_executed(delta.executed_tools)

    def _read_ending(self, choice: _Choice) -> None:
        self._counts = choice.usage or self._counts
        reason = (choice.finish_reason or "").partition(":")[0]  # Gemini adds a detail, as in "content_filter: SAFETY".
        if choice.error or reason in BROKEN_OFF:
            self.fail(choice.error or f"The reply was broken off ({choice.finish_reason}).")
        elif reason:
            self._reason = FINISHES.get(reason, self._reason or "done")

    def _read_opening(self, content: str) -> None:
        thought, text = self._thoughts.feed(content)
        if thought:
            self._think(thought, "")
        self._write(text)

    def _read_parts(self, parts: list[Native]) -> None:
        for part in parts:
            for thought in part.get("thinking") or ():
                self._think(string(thought, "text"), "content")
            if self._reasoning and (signature := string(part, "signature")):
                self._reasoning.native["signature"] = signature
            self._write(string(part, "text"))

    def _read_executed(self, tools: list[Native]) -> None:
        self._ran_tools = True
        for tool in tools:
            if "output" in tool:  # Each is announced first without it.
                index = self.next_index()
                id, arguments = f"executed_{index}", json_text(tool.get("arguments"))
                self.emit(s.ToolCall(id, string(tool, "type"), arguments, index, by_provider=True))
                self.emit(s.ToolResult(id, json_text(tool["output"]), self.next_index()))

    def _read_fragment(self, fragment: _Fragment) -> None:
        function = fragment.function or _Function()
        name, text = function.name or "", json_text(function.arguments)
        call = self._continued(fragment, name, text)
        if call is None and not (name or text or fragment.id):
            return
        if call is None:
            self._move_on()
            call = _Call(self.open_call(self.next_index(), name, {}), fragment.id or "", name, fragment.index)
            self._calls.append(call)
        if not call.closed:
            call.id, call.name = call.id or fragment.id or "", call.name or name
            self.extend(call.block, text)
            if fragment.extra_content:
                call.block.native["extra_content"] = fragment.extra_content
        elif text.strip():
            raise ValueError("a call went on after its end")

    def _continued(self, fragment: _Fragment, name: str, text: str) -> _Call | None:
        """The call that a fragment belongs to. Servers leave out indexes and ids, or repeat them."""
        place, id = fragment.index, fragment.id
        nearest = None
        for call in reversed(self._calls):
            if place is not None and place != call.place:
                continue
            if id and id != call.id:
                nearest = nearest or call
            elif name and not id and text.startswith("{") and call.has_ended:
                return None  # Only its new name and new object tell this call from the last.
            else:
                return call
        # An id that no call has begins one, unless it comes with no second name: some servers change it each time.
        return nearest if nearest and not (name and nearest.name) else None

    def _think(self, text: str, field: str) -> None:
        if self._reasoning is None:
            self._reasoning = self.open_reasoning(self.next_index(), {"field": field} if field else {})
        self.extend(self._reasoning, text)

    def _write(self, text: str) -> None:
        if text:
            if self._text is None:
                self._move_on()
                self._text = self.open_text(self.next_index(), {})
            self.extend(self._text, text)

    def _move_on(self) -> None:
        """Nothing marks the end of a part but the start of the next. Calls can interleave, and signatures come late."""
        if not self._details:
            self._close_reasoning()
        in_order = len(self._calls) < 2 or self._calls[-2].closed
        if self._calls and in_order and self._calls[-1].is_whole:
            self._close_call(self._calls[-1])

    def _close_reasoning(self) -> None:
        block, self._reasoning = self._reasoning, None
        if block:
            details = _joined(self._details)
            signed = any(sealed.get("signature") or sealed.get("data") for sealed in details or [block.native])
            native = {"reasoning_details": details} if details else block.native
            self.emit(s.ReasoningEnd(block.index, native=native or None, signed=signed))

    def _close_call(self, call: _Call) -> None:
        if not call.closed:
            call.closed = True
            self.close_call(call.block.index, call.id, call.name, call.block.text, call.block.native)

    def _close_text(self, block: Block) -> None:
        unparsed = self.endpoint.is_makeshift and self.request.tools and not self._calls
        text, calls = written_calls(block.text, self.request.tools) if unparsed else ("", [])
        self.emit(s.TextEnd(block.index, text if calls else None))
        for name, arguments in calls:
            self.close_call(self.open_call(self.next_index(), name, {}).index, "", name, arguments)

    def end(self) -> None:
        """Either a finish reason or [DONE] completes a reply: there are servers that send only one of them."""
        if self._reason is None:
            return
        if self._thoughts.inside:
            self._think(self._thoughts.held, "")
        else:
            self._write(self._thoughts.held)
        self._close_reasoning()
        if self._text:
            self._close_text(self._text)
        for call in self._calls:
            self._close_call(call)
        self.finish("refused" if self._refused else self._reason, self._usage())

    def _usage(self) -> Usage:
        counts = self._counts
        usage = openai_usage(counts, "prompt_tokens", "completion_tokens", ran_tools=self._ran_tools)
        unlisted = count(counts, "total_tokens") - count(counts, "prompt_tokens") - usage.output
        if unlisted > 0 and self.endpoint.dialect in ("google", "xai"):  # Their reasoning is only in the total.
            return replace(usage, output=usage.output + unlisted, reasoning=unlisted)
        return usage


def _joined(fragments: list[Native]) -> list[Native]:
    """OpenRouter's `reasoning_details`, with the fragments of each put together."""
    details: list[Native] = []
    for fragment in fragments:
        last = details[-1] if details else {}
        key = "summary" if fragment.get("type") == "reasoning.summary" else "text"
        same = all(last.get(name) == fragment.get(name) for name in ("type", "index"))
        if last and same and not last.get("signature") and "data" not in fragment:
            text = string(last, key) + string(fragment, key)
            last |= {name: value for name, value in fragment.items() if value} | {key: text}
        else:
            details.append(dict(fragment))
    return details
