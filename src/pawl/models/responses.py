"""OpenAI Responses, with nothing stored at the provider."""

from collections.abc import Iterator, Sequence

import msgspec

from pawl.core import stream as s
from pawl.core.messages import Reply, Step
from pawl.core.parts import Attachment, Call, Finish, Native, Reasoning, Text
from pawl.models import decoding, encoding
from pawl.models import turns as t
from pawl.models.decoding import Block, json_text, openai_usage, string, without
from pawl.models.endpoint import Endpoint
from pawl.ports import Request

SMALLEST_OUTPUT = 16
TIED = "pawl_after_reasoning"  # Marks an item that needs its id, and so cannot go back without its reasoning.
SHOWN = frozenset(
    f"response.{name}.delta"
    for name in ("output_text", "refusal", "reasoning_text", "reasoning_summary_text", "function_call_arguments")
)


class Encoder(encoding.Encoder):
    path = "/responses"
    history_field = "input"

    def fields(self, request: Request) -> Native:
        endpoint = self.endpoint
        # Left to itself the provider makes a schema strict, and the model then fills in every optional parameter.
        tools: list[Native] = [
            {"type": "function", **msgspec.structs.asdict(tool), "strict": False} for tool in request.tools
        ]
        if tools and endpoint.web_search:
            tools.append({"type": "web_search"})
        return {
            "model": endpoint.id,
            "stream": True,
            "store": False,
            "include": None if endpoint.id.startswith(("gpt-3", "gpt-4")) else ["reasoning.encrypted_content"],
            "instructions": request.system or None,
            "tools": tools or None,
            "reasoning": {"effort": endpoint.effort, "summary": "auto"} if endpoint.effort else None,
            "max_output_tokens": max(request.max_output, SMALLEST_OUTPUT) if endpoint.output else None,
            "prompt_cache_key": request.session if request.session and endpoint.dialect == "openai" else None,
        }

    def messages(self, turns: Sequence[t.Turn]) -> list[Native]:
        items: list[Native] = []
        for turn in turns:
            if isinstance(turn, Step):
                items += _items(turn.reply)
                for call, result in zip(turn.reply.calls, turn.results, strict=True):
                    text = t.result_text(result)
                    output = _content(text, result.attachments) if result.attachments else text
                    items.append({"type": "function_call_output", "call_id": t.call_id(call), "output": output})
            elif items and items[-1].get("role") == "user":
                items[-1]["content"] += _content(turn.text, turn.attachments)
            else:
                items.append({"type": "message", "role": "user", "content": _content(turn.text, turn.attachments)})
        return items


def _items(reply: Reply) -> Iterator[Native]:
    """Ids tie encrypted reasoning and the items after it together, so all go back as they came, or no id does."""
    parts = t.without_last_thoughts(reply.parts)
    signed = any(isinstance(part, Reasoning) and part.signed for part in parts)
    intact = signed and reply.finish not in ("interrupted", "repeating")
    for part in parts:
        native = part.native or {}
        extras = native if intact else without(native, "id", "status")
        match part:
            case Text():
                content = [{"type": "output_text", "text": part.text, "annotations": []}]
                yield {"type": "message", "role": "assistant", "content": content, **extras}
            case Call():
                call = {"call_id": t.call_id(part), "name": t.call_name(part), "arguments": t.call_arguments(part)}
                yield {"type": "function_call", **extras, **call}
            case Reasoning(signed=False):
                if native.get("content"):  # Reasoning in the clear, which DeepSeek requires.
                    yield native
            case _ if native and (intact or not (TIED in native or isinstance(part, Reasoning))):
                yield without(native, TIED)


def _content(text: str, attachments: Sequence[Attachment]) -> list[Native]:
    parts: list[Native] = [
        {"type": "input_image", "image_url": t.data_url(attachment), "detail": "auto"}
        if t.is_image(attachment)
        else {"type": "input_file", "filename": attachment.name or "document.pdf", "file_data": t.data_url(attachment)}
        for attachment in attachments
    ]
    return [*parts, {"type": "input_text", "text": text}] if text else parts


class _Event(msgspec.Struct, gc=False):
    """As much of an event as the frequent ones need."""

    type: str = ""
    output_index: int | None = None
    item_id: str | None = None
    delta: str | Native | None = None


_skim = msgspec.json.Decoder(_Event).decode


class Decoder(decoding.Decoder):
    """Deltas are for show. What is kept comes from each finished item."""

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        super().__init__(endpoint, request)
        self._open: dict[int, Block] = {}
        self._closed: set[int] = set()
        self._places: dict[str | None, int] = {}  # By item id, for llama.cpp, which sends no `output_index`.
        self._reason: Finish = "done"
        self._ran_tools = False
        self._tie: Native = {}  # Added to each item that follows reasoning.

    def read(self, payload: bytes) -> None:
        event = _skim(payload)
        index = event.output_index
        if index is None:
            index = self._places.get(event.item_id)
        if event.type not in SHOWN:
            self._read_rare(msgspec.json.decode(payload), index)
        elif index in self._open and type(event.delta) is str:
            self.extend(self._open[index], event.delta)

    def _read_rare(self, event: Native, index: int | None) -> None:
        match event.get("type"):
            case "response.output_item.added":
                self._begin(self._place(event["item"], index), event["item"])
            case "response.output_item.done":
                self._close(self._place(event["item"], index), event["item"])
            case "response.reasoning_summary_part.added" if event.get("summary_index") and index in self._open:
                self.extend(self._open[index], "\n\n")
            case "response.completed" | "response.incomplete":
                self._complete(event["response"])
            case "response.failed":
                self.fail(event["response"].get("error"))
            case "error":
                self.fail(event.get("error") or event)
            case None if "error" in event:
                self.fail(event["error"])

    def _place(self, item: Native, index: int | None) -> int:
        key = string(item, "id") or string(item, "call_id")
        if index is None:
            index = self._places.get(key, self._unused())
        self._places |= {name: index for name in (key, string(item, "call_id")) if name}
        return index

    def _unused(self) -> int:
        return max((*self._open, *self._closed), default=-1) + 1

    def _begin(self, index: int, item: Native) -> None:
        if index in self._open or index in self._closed:
            return
        # Each item has two indexes, since a call that the provider ran holds its result too.
        match item.get("type"):
            case "message":
                self._open[index] = self.open_text(2 * index, item)
            case "reasoning":
                self._open[index] = self.open_reasoning(2 * index, item)
            case "function_call":
                self._open[index] = self.open_call(2 * index, string(item, "name"), item)
            case _:
                self._open[index] = Block(2 * index, None, item)

    def _close(self, index: int, item: Native) -> None:
        if index in self._closed:
            return
        self._begin(index, item)
        block = self._open.pop(index)
        self._closed.add(index)
        kind = string(item, "type")
        if kind != string(block.native, "type"):
            raise ValueError("an item changed its type")
        if kind == "message":
            self._close_message(block, item)
        elif kind == "reasoning":
            parts = item.get("summary") or item.get("content") or ()
            text = self._final(block, "\n\n".join(string(part, "text") for part in parts))
            signed = bool(item.get("encrypted_content"))
            self._tie = {TIED: True}
            self.emit(s.ReasoningEnd(block.index, text, item if signed or item.get("content") else None, signed))
        elif kind == "function_call" and item.get("status") == "incomplete":
            self.emit(s.ToolInputEnd(block.index))
        elif kind == "function_call":
            arguments = json_text(item.get("arguments")) or block.text
            extras = without(item, "type", "call_id", "name", "arguments")
            self.close_call(block.index, string(item, "call_id"), string(item, "name"), arguments, extras)
        elif kind.endswith("_call"):
            self._close_provider_call(block.index, kind, item | self._tie)
        else:
            self.emit(s.UnknownBlock(item | self._tie, block.index))

    def _final(self, block: Block, text: str) -> str | None:
        """The finished text, if it must replace what was shown."""
        if not block.pieces:
            self.extend(block, text)
        return text if text and text != block.text else None

    def _close_message(self, block: Block, item: Native) -> None:
        parts = item.get("content") or ()
        if any(part.get("type") == "refusal" for part in parts):
            self._reason = "refused"
        text = "".join(string(part, "text") or string(part, "refusal") for part in parts)
        extras = without(item, "type", "role")
        if not any(part.get("annotations") for part in parts):
            extras.pop("content", None)
        self.emit(s.TextEnd(block.index, self._final(block, text), extras or None))

    def _close_provider_call(self, index: int, kind: str, item: Native) -> None:
        self._ran_tools = True
        id, name = string(item, "id"), string(item, "name") or kind.removesuffix("_call")
        arguments = json_text(item.get("arguments") or item.get("action") or {})
        output = json_text(item.get("error") or item.get("output") or item.get("outputs") or item.get("results"))
        result = s.ToolError if item.get("error") or item.get("status") == "failed" else s.ToolResult
        self.emit(s.ToolCall(id, name, arguments, index, by_provider=True, native=item), result(id, output, index + 1))

    def _complete(self, response: Native) -> None:
        streamed = bool(self._open or self._closed)
        # Some gateways stream only part of a reply, and some give its items new ids here.
        for item in response.get("output") or ():
            known = self._places.get(string(item, "id"), self._places.get(string(item, "call_id")))
            if streamed and known is not None:
                self._close(known, item)
            elif not streamed or item.get("call_id"):
                self._close(self._unused(), item)
        if response.get("status") == "incomplete":
            filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
            self._reason = "refused" if filtered else "length"
        elif any(block.delta is s.ToolInputDelta for block in self._open.values()):
            raise ValueError("a call was never finished")
        counts = response.get("usage") or {}
        self.finish(self._reason, openai_usage(counts, "input_tokens", "output_tokens", ran_tools=self._ran_tools))
