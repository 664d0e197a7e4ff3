"""OpenAI Chat Completions, and the many servers that nearly speak it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from pawl.core import stream as s
from pawl.core.messages import Reply, Step
from pawl.core.parts import Attachment, Call, Finish, Native, Reasoning
from pawl.models import decoding, encoding
from pawl.models import turns as t
from pawl.models.decoding import Block, json_text, openai_usage, string
from pawl.models.encoding import CACHE
from pawl.models.endpoint import Endpoint
from pawl.models.tags import Thoughts, written_calls
from pawl.ports import Request

UNSIGNED_CALL = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
BROKEN_OFF = ("error", "insufficient_system_resource", "network_error")
FINISHES: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "refused",
    "sensitive": "refused",
}


class Encoder(encoding.Encoder):
    path = "/chat/completions"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        model = endpoint.id.lower()
        self._mistral = endpoint.dialect == "mistral" or "stral" in model  # Its rules are in its chat template too.
        self._cached = endpoint.dialect == "openrouter" and "claude" in model

    def fields(self, request: Request) -> Native:
        endpoint, dialect = self.endpoint, self.endpoint.dialect
        tools = [{"type": "function", "function": msgspec.structs.asdict(tool)} for tool in request.tools]
        fields: Native = {
            "model": endpoint.id,
            "stream": True,
            "stream_options": None if dialect == "mistral" else {"include_usage": True},
            "tools": tools or None,
        }
        if endpoint.output:  # Too high a limit is an error, so none is sent on a guess.
            renamed = dialect == "openai" or endpoint.id.startswith(("gpt-5", "gpt-6", "o1", "o3", "o4"))
            fields["max_completion_tokens" if renamed else "max_tokens"] = request.max_output
        if dialect == "openai" and request.session:
            fields["prompt_cache_key"] = request.session
        if endpoint.web_search and tools:
            fields["plugins"] = [{"id": "web"}]  # OpenRouter's: no other server offers it beside tools.
        return fields | self._effort()

    def _effort(self) -> Native:
        effort, dialect = self.endpoint.effort, self.endpoint.dialect
        if not effort:
            return {}
        if dialect == "openrouter":
            return {"reasoning": {"effort": effort}}
        if dialect in ("moonshotai", "zai") or (dialect == "deepseek" and effort == "none"):
            return {"thinking": {"type": "disabled" if effort == "none" else "enabled"}}
        return {"reasoning_effort": effort}

    def preamble(self, request: Request) -> list[Native]:
        if not request.system.strip():
            return []
        message = {"role": "system", "content": request.system}
        if self._cached:
            _mark(message)
        return [message]

    def messages(self, turns: Sequence[t.Turn]) -> list[Native]:
        messages: list[Native] = []
        for turn in turns:
            if not isinstance(turn, Step):
                self._say(messages, turn)
                continue
            messages.append(self._assistant(turn.reply))
            for call, result in zip(turn.reply.calls, turn.results, strict=True):
                messages.append({"role": "tool", "tool_call_id": self._id(call), "content": t.result_text(result)})
            if attachments := tuple(file for result in turn.results for file in result.attachments):
                self._say(messages, t.Said("These files belong to the results above.", attachments))
        return messages

    def mark(self, messages: list[Native]) -> None:
        if self._cached:
            for message in encoding.request_ends(messages):
                _mark(message)

    def _say(self, messages: list[Native], said: t.Said) -> None:
        """Chat templates want the user and the assistant to take turns."""
        content = _parts(said.text) + [_file(file) for file in said.attachments] if said.attachments else said.text
        role = messages[-1]["role"] if messages else ""
        if role == "user":
            before = messages.pop()["content"]
            plain = isinstance(before, str) and isinstance(content, str)
            content = f"{before}\n\n{content}" if plain else _parts(before) + _parts(content)
        elif role == "tool" and self._mistral:
            messages.append({"role": "assistant", "content": "I have the results."})
        messages.append({"role": "user", "content": content})

    def _assistant(self, reply: Reply) -> Native:
        message: Native = {"role": "assistant", "content": reply.text}
        required = self.endpoint.reasoning_field
        for part in reply.parts:
            if isinstance(part, Reasoning):
                _add_reasoning(message, part, required)
        if required and not message.get(required):
            message[required] = " "  # Some refuse it empty.
        if calls := reply.calls:
            message["tool_calls"] = [self._call(call) for call in calls]
            message["content"] = message["content"] or None
            if self.endpoint.dialect == "google" and not any(call.native for call in calls):
                message["tool_calls"][0] |= UNSIGNED_CALL
        return message

    def _call(self, call: Call) -> Native:
        function = {"name": t.call_name(call), "arguments": t.call_arguments(call)}
        return {**(call.native or {}), "id": self._id(call), "type": "function", "function": function}

    def _id(self, call: Call) -> str:
        return t.call_id(call, r"[a-zA-Z0-9]{9}", 9) if self._mistral else t.call_id(call, r"[!-~]{1,40}")


def _add_reasoning(message: Native, part: Reasoning, required: str) -> None:
    """Reasoning goes back in the field that it came in: servers refuse or ignore each other's."""
    native = part.native or {}
    if "reasoning_details" in native:
        message["reasoning_details"] = native["reasoning_details"]
    elif native.get("field") == "content":
        thinking = {"type": "thinking", "thinking": _parts(part.text)}
        message["content"] = [thinking, *_parts(message["content"])]
    elif field := required or native.get("field"):
        message[field] = message.get(field, "") + part.text


def _parts(content: str | list[Native]) -> list[Native]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _file(attachment: Attachment) -> Native:
    if t.is_image(attachment):
        return {"type": "image_url", "image_url": {"url": t.data_url(attachment)}}
    return {
        "type": "file",
        "file": {"filename": attachment.name or "document.pdf", "file_data": t.data_url(attachment)},
    }


def _mark(message: Native) -> None:
    message["content"] = _parts(message["content"])
    message["content"][-1]["cache_control"] = CACHE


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


class Decoder(decoding.Decoder):
    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        super().__init__(endpoint, request)
        self._opened = 0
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
        if chunk.usage or chunk.x_groq:
            self._counts = chunk.usage or (chunk.x_groq or {}).get("usage") or self._counts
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
        if choice.error or choice.finish_reason in BROKEN_OFF:
            self.fail(choice.error or f"The reply was broken off ({choice.finish_reason}).")
        elif choice.finish_reason:
            self._reason = FINISHES.get(choice.finish_reason, self._reason or "done")

    def _read_opening(self, content: str) -> None:
        thought, text = self._thoughts.feed(content)
        if thought:
            self._think(thought, "")
        self._write(text)

    def _read_parts(self, parts: list[Native]) -> None:
        for part in parts:
            for thought in part.get("thinking") or ():
                self._think(string(thought, "text"), "content")
            self._write(string(part, "text"))

    def _read_executed(self, tools: list[Native]) -> None:
        self._ran_tools = True
        for tool in tools:
            if "output" in tool:  # Each is announced first without it.
                index = self._next()
                id, arguments = f"executed_{index}", json_text(tool.get("arguments"))
                self.emit(s.ToolCall(id, string(tool, "type"), arguments, index, by_provider=True))
                self.emit(s.ToolResult(id, json_text(tool["output"]), self._next()))

    def _read_fragment(self, fragment: _Fragment) -> None:
        function = fragment.function or _Function()
        name, text = function.name or "", json_text(function.arguments)
        call = self._continued(fragment, name, text)
        if call is None and not (name or text or fragment.id):
            return
        if call is None:
            self._move_on()
            call = _Call(self.open_call(self._next(), name, {}), fragment.id or "", name, fragment.index)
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
            if place is None or place == call.place:
                if not id or id == call.id:
                    ended = bool(call.block.pieces) and call.block.pieces[-1].endswith("}")
                    return None if name and not id and text.startswith("{") and ended and call.is_whole else call
                nearest = nearest or call
        return nearest if nearest and not (name and nearest.name) else None

    def _next(self) -> int:
        self._opened += 1
        return self._opened - 1

    def _think(self, text: str, field: str) -> None:
        if self._reasoning is None:
            self._reasoning = self.open_reasoning(self._next(), {"field": field} if field else {})
        self.extend(self._reasoning, text)

    def _write(self, text: str) -> None:
        if text:
            if self._text is None:
                self._move_on()
                self._text = self.open_text(self._next(), {})
            self.extend(self._text, text)

    def _move_on(self) -> None:
        """Nothing marks the end of a part but the start of the next. Calls can interleave, and signatures come late."""
        if not self._details:
            self._close_reasoning()
        if self._calls and self._calls[-1].is_whole and all(call.closed for call in self._calls[-2:-1]):
            self._close_call(self._calls[-1])

    def _close_reasoning(self) -> None:
        block, self._reasoning = self._reasoning, None
        if block:
            details = _joined(self._details)
            signed = any(detail.get("signature") or detail.get("data") for detail in details)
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
            self.close_call(self.open_call(self._next(), name, {}).index, "", name, arguments)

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
        usage = openai_usage(self._counts, "prompt_tokens", "completion_tokens", sized=not self._ran_tools)
        self.finish("refused" if self._refused else self._reason, usage)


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
