"""Anthropic Messages."""

from collections.abc import Sequence
from typing import Any

import msgspec

from pawl.core import stream as s
from pawl.core.messages import Result, Step
from pawl.core.parts import Attachment, Call, Finish, Native, Part, Reasoning, Text, Usage
from pawl.models import decoding, encoding
from pawl.models import turns as t
from pawl.models.decoding import Block, count, json_text, string, without
from pawl.models.encoding import CACHE
from pawl.models.endpoint import Endpoint
from pawl.models.traits import traits_of
from pawl.ports import Request

WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search"}
BUDGETS = {"minimal": 1_024, "low": 4_000, "medium": 10_000, "high": 16_000, "xhigh": 24_000, "max": 32_000}
FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "server_timeout": "length",
    "pause_turn": "paused",
    "compaction": "paused",
    "refusal": "refused",
}


class Encoder(encoding.Encoder):
    path = "/messages"
    headers = {"anthropic-version": "2023-06-01"}  # The version that every gateway knows. Our requests suit both.
    version_first = True

    def fields(self, request: Request) -> Native:
        # Without this a long argument comes in one piece, after minutes of silence. Gateways may not know the field.
        eager = {"eager_input_streaming": True} if self.endpoint.dialect == "anthropic" else {}
        tools: list[Native] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters, **eager}
            for tool in request.tools
        ]
        if tools and self.endpoint.web_search:
            tools.append(WEB_SEARCH)
        system = [{"type": "text", "text": request.system, "cache_control": CACHE}]
        return {
            "model": self.endpoint.id,
            "max_tokens": request.max_output,
            "stream": True,
            "tools": tools or None,
            "system": system if request.system.strip() else None,
            **self._thinking(request.max_output),
        }

    def _thinking(self, max_output: int) -> Native:
        effort = self.endpoint.effort
        if effort in ("", "none"):
            return {}  # The one setting that every model accepts.
        if not traits_of(self.endpoint.id).budgeted:
            shown = {"display": "summarized"} if "claude" in self.endpoint.id else {}  # Newer ones hide it unasked.
            level = "low" if effort == "minimal" else effort
            return {"thinking": {"type": "adaptive", **shown}, "output_config": {"effort": level}}
        budget = min(BUDGETS.get(effort, BUDGETS["high"]), max_output * 3 // 4)
        return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= BUDGETS["minimal"] else {}

    def messages(self, turns: Sequence[t.Turn]) -> list[Native]:
        messages: list[Native] = []

        def add(role: str, blocks: list[Native]) -> None:
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": role, "content": blocks})

        for turn in turns:
            if isinstance(turn, Step):
                add("assistant", list(filter(None, map(_block, t.without_last_thoughts(turn.reply.parts)))))
                add("user", list(map(_result, turn.reply.calls, turn.results)))
            else:
                add("user", _content(turn.text, turn.attachments))
        return messages

    def mark(self, messages: list[Native]) -> None:
        for message in encoding.request_ends(messages):
            message["content"][-1]["cache_control"] = CACHE


def _block(part: Part) -> Native | None:
    match part:
        case Text():
            return {"type": "text", "text": part.text, **(part.native or {})}
        case Call():
            call = {"type": "tool_use", "id": t.call_id(part), "name": t.call_name(part), "input": t.call_input(part)}
            return {**(part.native or {}), **call}
        case Reasoning(signed=False):
            return None
        case Reasoning(native=dict(native)) if "type" not in native:
            return {"type": "thinking", "thinking": part.text, **native}
        case _:
            return part.native


def _result(call: Call, result: Result) -> Native:
    text = t.result_text(result)
    content = _content(text, result.attachments) if result.attachments else text
    block: Native = {"type": "tool_result", "tool_use_id": t.call_id(call), "content": content}
    return block if result.outcome == "ok" else {**block, "is_error": True}


def _content(text: str, attachments: Sequence[Attachment]) -> list[Native]:
    blocks: list[Native] = [
        {
            "type": "image" if t.is_image(attachment) else "document",
            "source": {"type": "base64", "media_type": attachment.mime, "data": attachment.data},
        }
        for attachment in attachments
    ]
    return [*blocks, {"type": "text", "text": text}] if text else blocks


class _Delta(msgspec.Struct, gc=False):
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None


class _Event(msgspec.Struct, gc=False):
    """As much of an event as the frequent ones need."""

    index: int = 0
    delta: _Delta | str | None = None


_skim = msgspec.json.Decoder(_Event).decode


class Decoder(decoding.Decoder):
    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        super().__init__(endpoint, request)
        self._blocks: dict[int, Block] = {}
        self._counts: Native = {}
        self._reason: Finish = "done"
        self._ran_tools = False

    def read(self, payload: bytes) -> None:
        event = _skim(payload)
        delta = event.delta
        if type(delta) is _Delta and (text := delta.text or delta.partial_json or delta.thinking):
            self.extend(self._blocks[event.index], text)
        else:
            self._read_rare(msgspec.json.decode(payload), event.index)

    def _read_rare(self, event: Native, index: int) -> None:
        match event.get("type"):
            case "message_start":
                self._count(event["message"].get("usage"))
            case "content_block_start":
                self._close(index)
                self._open(index, event["content_block"])
            case "content_block_delta":
                _amend(self._blocks[index].native, event["delta"])
            case "content_block_stop" if event.get("incomplete"):
                self._abandon(self._blocks.pop(index))
            case "content_block_stop":
                self._close(index)
            case "message_delta":
                self._reason = FINISHES.get(string(event["delta"], "stop_reason"), self._reason)
                self._count(event.get("usage"))
                if explanation := string(event["delta"].get("stop_details") or {}, "explanation"):
                    self.emit(s.Notice(explanation))
            case "message_stop":
                for unclosed in list(self._blocks):
                    self._close(unclosed)
                self.finish(self._reason, self._usage())
            case "error" | None if "error" in event:
                self.fail(event["error"])

    def _open(self, key: int, native: Native) -> None:
        index, kind = self.next_index(), string(native, "type")
        if kind == "text":
            block = self.open_text(index, native)
        elif kind in ("thinking", "redacted_thinking"):
            block = self.open_reasoning(index, native)
        elif kind == "tool_use":
            block = self.open_call(index, string(native, "name"), native)
        else:
            block = Block(index, None, native)
        self._blocks[key] = block
        if kind in ("text", "thinking"):
            self.extend(block, string(native, kind))

    def _close(self, key: int) -> None:
        if (block := self._blocks.pop(key, None)) is None:
            return
        index, native = block.index, block.native
        kind = string(native, "type")
        if kind == "text":
            extras = {name: value for name, value in without(native, "type", "text").items() if value}
            self.emit(s.TextEnd(index, native=extras or None))
        elif kind == "thinking" and not native.get("signature"):
            self.emit(s.ReasoningEnd(index))
        elif kind == "thinking":
            self.emit(s.ReasoningEnd(index, native=without(native, "type", "thinking"), signed=True))
        elif kind == "redacted_thinking":
            self.emit(s.ReasoningEnd(index, native=native, signed=True))
        elif kind.endswith("tool_use"):
            self._close_call(block)
        elif kind.endswith("_tool_result"):
            self._ran_tools = True
            output, failed = _provider_output(native.get("content"))
            result = s.ToolError if failed or native.get("is_error") else s.ToolResult
            self.emit(result(string(native, "tool_use_id"), output, index, native))
        else:
            self.emit(s.UnknownBlock(native, index))

    def _close_call(self, block: Block) -> None:
        native = block.native
        id, name = string(native, "id"), string(native, "name")
        arguments = block.text or json_text(native.get("input")) or "{}"
        if block.delta:
            self.close_call(block.index, id, name, arguments, without(native, "type", "id", "name", "input"))
        else:
            self._ran_tools = True
            whole = {**native, "input": t.as_object(arguments) or {}}
            self.emit(s.ToolCall(id, name, arguments, block.index, by_provider=True, native=whole))

    def _abandon(self, block: Block) -> None:
        if block.delta is s.TextDelta:
            self.emit(s.TextEnd(block.index, text=""))
        elif block.delta is s.ReasoningDelta:
            self.emit(s.ReasoningEnd(block.index, text=""))
        elif block.delta:
            self.emit(s.ToolInputEnd(block.index))

    def _count(self, counts: Native | None) -> None:
        self._counts |= {key: value for key, value in (counts or {}).items() if value is not None}

    def _usage(self) -> Usage:
        counts = self._counts
        # With tools of its own the provider calls the model several times, and the totals add those calls up.
        rounds = [entry for entry in counts.get("iterations", ()) if entry.get("type") == "message"]
        totals = {} if self._ran_tools else counts
        last = rounds[-1] if rounds else totals
        prompt = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return Usage(
            input=count(counts, "input_tokens"),
            output=count(counts, "output_tokens"),
            reasoning=count(counts, "output_tokens_details", "thinking_tokens"),
            cache_read=count(counts, "cache_read_input_tokens"),
            cache_write=count(counts, "cache_creation_input_tokens"),
            context=sum(count(last, key) for key in prompt),
        )


def _amend(native: Native, delta: Native) -> None:
    match delta.get("type"):
        case "signature_delta":
            native["signature"] = string(delta, "signature")
        case "citations_delta":
            native["citations"] = [*(native.get("citations") or ()), delta["citation"]]
        case "compaction_delta":
            native |= without(delta, "type")


def _provider_output(content: Any) -> tuple[str, bool]:
    """A result in words for people, and whether it is a failure. The model gets the native form."""
    match content:
        case {"error_code": code}:
            return json_text(code), True
        case list():
            return "\n".join(_provider_output(entry)[0] for entry in content), False
        case {"url": str(text)} | {"text": str(text)} | {"stdout": str(text)}:
            return text, False
        case _:
            return json_text(content), False
