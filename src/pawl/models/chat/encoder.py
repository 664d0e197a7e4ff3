"""From a request to the body of a chat completion."""

import re
from collections.abc import Sequence

import msgspec

from pawl.core.messages import Reply, Step
from pawl.core.parts import Attachment, Call, Native, Reasoning
from pawl.models import encoding
from pawl.models import turns as t
from pawl.models.decoding import without
from pawl.models.encoding import CACHE
from pawl.models.endpoint import Endpoint
from pawl.ports import Request

STREAMS_CALLS = r"glm-(4\.[67]|5(\.\d)?)"  # These send a call in one piece, unless they are asked.
UNSIGNED_CALL = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class Encoder(encoding.Encoder):
    path = "/chat/completions"

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        model = endpoint.id.lower()
        self._mistral = endpoint.dialect == "mistral" or "stral" in model  # Its rules are in its chat template too.
        self._cached = endpoint.dialect == "openrouter" and "claude" in model

    def fields(self, request: Request) -> Native:
        endpoint, dialect = self.endpoint, self.endpoint.dialect
        tools: list[Native] = [{"type": "function", "function": msgspec.structs.asdict(tool)} for tool in request.tools]
        if tools and endpoint.web_search:
            tools.append({"type": "openrouter:web_search"})  # No other server offers a search beside tools.
        fields: Native = {
            "model": endpoint.id,
            "stream": True,
            "stream_options": None if dialect in ("mistral", "groq") else {"include_usage": True},  # Sent unasked.
            "tools": tools or None,
        }
        if endpoint.output:  # Too high a limit is an error, so none is sent on a guess.
            renamed = dialect == "openai" or endpoint.id.startswith(("gpt-5", "gpt-6", "o1", "o3", "o4"))
            fields["max_completion_tokens" if renamed else "max_tokens"] = request.max_output
        if dialect in ("openai", "mistral") and "api-version=" not in endpoint.base:  # Azure's dated API refuses it.
            fields["prompt_cache_key"] = request.session or None
        if dialect == "zai" and tools and re.fullmatch(STREAMS_CALLS, endpoint.id):
            fields["tool_stream"] = True
        return fields | self._effort()

    def _effort(self) -> Native:
        effort, dialect = self.endpoint.effort, self.endpoint.dialect
        if not effort:
            return {}
        if dialect == "openrouter":
            return {"reasoning": {"effort": effort}}
        if effort == "none" and dialect in ("deepseek", "moonshotai", "zai"):
            return {"thinking": {"type": "disabled"}}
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
        content = [*_parts(said.text), *map(self._file, said.attachments)] if said.attachments else said.text
        role = messages[-1]["role"] if messages else ""
        if role == "user":
            before = messages.pop()["content"]
            plain = isinstance(before, str) and isinstance(content, str)
            content = f"{before}\n\n{content}" if plain else _parts(before) + _parts(content)
        elif role == "tool" and self._mistral:
            messages.append({"role": "assistant", "content": "I have the results."})
        messages.append({"role": "user", "content": content})

    def _file(self, attachment: Attachment) -> Native:
        url, name = t.data_url(attachment), attachment.name or "document.pdf"
        if t.is_image(attachment) or self.endpoint.dialect == "google":
            return {"type": "image_url", "image_url": {"url": url}}
        if self.endpoint.dialect == "mistral":
            return {"type": "document_url", "document_url": url, "document_name": name}
        return {"type": "file", "file": {"filename": name, "file_data": url}}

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
        thinking = {"type": "thinking", "thinking": _parts(part.text), **without(native, "field")}
        message["content"] = [thinking, *_parts(message["content"])]
    elif field := required or native.get("field"):
        message[field] = message.get(field, "") + part.text


def _parts(content: str | list[Native]) -> list[Native]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _mark(message: Native) -> None:
    """OpenRouter takes a marker only on text."""
    message["content"] = _parts(message["content"])
    if texts := [part for part in message["content"] if part["type"] == "text"]:
        texts[-1]["cache_control"] = CACHE
