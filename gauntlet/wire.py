"""Writes scripted replies as Anthropic Messages, OpenAI Chat Completions or OpenAI Responses events."""

from __future__ import annotations

import json
from typing import Any

from gauntlet.script import Text, Thinking


def sse(data: dict[str, Any], named: bool = True) -> bytes:
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


class Anthropic:
    def __init__(self, tokens: int, serial: int) -> None:
        self.tokens, self.serial, self.index = tokens, serial, -1

    def start(self) -> list[bytes]:
        usage = {"input_tokens": self.tokens, "output_tokens": 1}
        message = {
            "id": f"msg_{self.serial}",
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": usage,
        }
        return [sse({"type": "message_start", "message": message})]

    def _block(self, block: dict[str, Any], deltas: list[dict[str, Any]]) -> list[bytes]:
        self.index += 1
        at = {"index": self.index}
        middle = [sse({"type": "content_block_delta", **at, "delta": delta}) for delta in deltas]
        return [
            sse({"type": "content_block_start", **at, "content_block": block}),
            *middle,
            sse({"type": "content_block_stop", **at}),
        ]

    def text(self, text: Text) -> list[bytes]:
        return self._block({"type": "text", "text": ""}, [{"type": "text_delta", "text": d} for d in text.deltas])

    def thinking(self, thought: Thinking) -> list[bytes]:
        return self._block(
            {"type": "thinking", "thinking": "", "signature": ""},
            [
                {"type": "thinking_delta", "thinking": thought.text},
                {"type": "signature_delta", "signature": thought.signature},
            ],
        )

    def call(self, call_id: str, name: str, arguments: str) -> list[bytes]:
        return self._block(
            {"type": "tool_use", "id": call_id, "name": name, "input": {}},
            [{"type": "input_json_delta", "partial_json": part} for part in halves(arguments)],
        )

    def server_call(self, call_id: str) -> list[bytes]:
        hit = {
            "type": "web_search_result",
            "url": "https://example.com/",
            "title": "Example",
            "encrypted_content": "b3BhcXVl",
            "page_age": None,
        }
        return [
            *self._block(
                {"type": "server_tool_use", "id": call_id, "name": "web_search", "input": {}},
                [{"type": "input_json_delta", "partial_json": '{"query": "example"}'}],
            ),
            *self._block({"type": "web_search_tool_result", "tool_use_id": call_id, "content": [hit]}, []),
        ]

    def error(self) -> list[bytes]:
        return [sse({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})]

    def end(self, reason: str) -> list[bytes]:
        stop = {"done": "end_turn", "calls": "tool_use", "length": "max_tokens"}[reason]
        return [
            sse(
                {
                    "type": "message_delta",
                    "delta": {"stop_reason": stop, "stop_sequence": None},
                    "usage": {"output_tokens": 20},
                }
            ),
            sse({"type": "message_stop"}),
        ]


class Chat:
    def __init__(self, tokens: int, serial: int) -> None:
        self.tokens, self.serial, self.index = tokens, serial, -1

    def _chunk(self, **fields: Any) -> bytes:
        return sse(
            {
                "id": f"chatcmpl-{self.serial}",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": "scripted",
                **fields,
            },
            named=False,
        )

    def _delta(self, finish: str | None = None, **delta: Any) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    def start(self) -> list[bytes]:
        return [self._delta(role="assistant", content="")]

    def text(self, text: Text) -> list[bytes]:
        return [self._delta(content=delta) for delta in text.deltas]

    def thinking(self, thought: Thinking) -> list[bytes]:
        return [self._delta(reasoning_content=thought.text)]

    def call(self, call_id: str, name: str, arguments: str) -> list[bytes]:
        self.index += 1
        head = {"index": self.index, "id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        parts = [{"index": self.index, "function": {"arguments": part}} for part in halves(arguments)]
        return [self._delta(tool_calls=[call]) for call in (head, *parts)]

    def error(self) -> list[bytes]:
        return [sse({"error": {"type": "server_error", "code": 503, "message": "Overloaded"}}, named=False)]

    def end(self, reason: str) -> list[bytes]:
        usage = {"prompt_tokens": self.tokens, "completion_tokens": 20, "total_tokens": self.tokens + 20}
        return [
            self._delta({"done": "stop", "calls": "tool_calls", "length": "length"}[reason]),
            self._chunk(choices=[], usage=usage),
            b"data: [DONE]\n\n",
        ]


class Responses:
    def __init__(self, tokens: int, serial: int) -> None:
        self.tokens, self.serial = tokens, serial
        self.output: list[dict[str, Any]] = []

    def _response(self, kind: str, status: str, **fields: Any) -> list[bytes]:
        response = {
            "id": f"resp_{self.serial}",
            "object": "response",
            "created_at": 1,
            "model": "scripted",
            "status": status,
            "output": self.output,
            **fields,
        }
        return [sse({"type": f"response.{kind}", "response": response})]

    def _item(self, empty: dict[str, Any], full: dict[str, Any], deltas: list[dict[str, Any]]) -> list[bytes]:
        at = {"output_index": len(self.output)}
        item_id = f"item_{self.serial}_{len(self.output)}"
        self.output.append({"id": item_id, **empty, **full, "status": "completed"})
        middle = [sse({**delta, **at, "item_id": item_id}) for delta in deltas]
        return [
            sse({"type": "response.output_item.added", **at, "item": {"id": item_id, **empty}}),
            *middle,
            sse({"type": "response.output_item.done", **at, "item": self.output[-1]}),
        ]

    def start(self) -> list[bytes]:
        return self._response("created", "in_progress")

    def text(self, text: Text) -> list[bytes]:
        whole = {"type": "output_text", "text": "".join(text.deltas), "annotations": []}
        return self._item(
            {"type": "message", "role": "assistant", "content": []},
            {"content": [whole]},
            [{"type": "response.output_text.delta", "content_index": 0, "delta": d} for d in text.deltas],
        )

    def thinking(self, thought: Thinking) -> list[bytes]:
        full = {"summary": [{"type": "summary_text", "text": thought.text}], "encrypted_content": thought.signature}
        return self._item(
            {"type": "reasoning", "summary": []},
            full,
            [{"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": thought.text}],
        )

    def call(self, call_id: str, name: str, arguments: str) -> list[bytes]:
        return self._item(
            {"type": "function_call", "call_id": call_id, "name": name, "arguments": ""},
            {"arguments": arguments},
            [{"type": "response.function_call_arguments.delta", "delta": p} for p in halves(arguments)],
        )

    def error(self) -> list[bytes]:
        return self._response("failed", "failed", error={"code": "server_error", "message": "Overloaded"})

    def end(self, reason: str) -> list[bytes]:
        usage = {
            "input_tokens": self.tokens,
            "output_tokens": 20,
            "total_tokens": self.tokens + 20,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        if reason == "length":
            return self._response(
                "incomplete", "incomplete", usage=usage, incomplete_details={"reason": "max_output_tokens"}
            )
        return self._response("completed", "completed", usage=usage)


WRITERS = {"anthropic": Anthropic, "chat": Chat, "responses": Responses}
