"""Reasoning and calls that arrive as tagged text, from a server that does not parse its model's format."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from pawl.core.parts import ToolSpec
from pawl.models.turns import as_object

OPEN, CLOSE = "<think>", "</think>"
WRAPPED = r"<tool_call>(.*?)(?:</tool_call>|\Z)"
BARE = r"(<function=.*?(?:</function>|\Z))(?:\s*</tool_call>)?"  # Qwen often drops the opening tag.


class Thoughts:
    """Splits a leading <think> block off a text that arrives in pieces."""

    def __init__(self) -> None:
        self.held = ""  # What may yet prove to be a tag.
        self.inside = False
        self.done = False  # All that follows is plain text.
        self._closed = False

    def feed(self, piece: str) -> tuple[str, str]:
        """The reasoning and the text that are now certain."""
        text, self.held, thought = self.held + piece, "", ""
        if not self.inside and not self._closed:
            start = text.lstrip()
            if start.startswith(OPEN):
                self.inside, text = True, start.removeprefix(OPEN)
            elif OPEN.startswith(start) and len(text) < 100:
                self.held, text = text, ""
        if self.inside:
            thought, tag, text = text.partition(CLOSE)
            self.inside, self._closed = not tag, bool(tag)
            if self.inside and (at := thought.rfind("<")) >= 0 and CLOSE.startswith(thought[at:]):
                thought, self.held = thought[:at], thought[at:]
        if self._closed:
            text = text.lstrip()
        self.done = bool(text)
        return thought, text


def written_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[str, list[tuple[str, str]]]:
    """The text before any tagged calls, and each call's name and arguments.

    A model can also quote such tags. So they count only if they start a line outside a code fence, and end the reply.
    """
    if "<tool_call>" not in text and "<function=" not in text:
        return text, []
    start = re.search(r"^[ \t]*(?=<tool_call>|<function=)", text, re.MULTILINE)
    if not start or text.count("```", 0, start.start()) % 2:
        return text, []
    calls, at = [], start.end()
    tagged = re.compile(f"(?:{WRAPPED}|{BARE})\\s*", re.DOTALL)
    while at < len(text):
        found = tagged.match(text, at)
        if not found or not (call := _call((found[1] or found[2] or "").strip(), tools)):
            return text, []
        calls.append(call)
        at = found.end()
    return text[: start.start()].rstrip(), calls


def _call(body: str, tools: Sequence[ToolSpec]) -> tuple[str, str] | None:
    """Arguments that cannot be read stay broken, so that the model is told to send the call again."""
    if head := re.match(r"<function=([\w.-]+)>", body):
        values = _parameters(body[head.end() :], next((tool for tool in tools if tool.name == head[1]), None))
        return head[1], body if values is None else msgspec.json.encode(values).decode()
    match as_object(body):
        case {"name": str(name), **rest}:
            arguments = rest.get("arguments", rest.get("parameters", {}))
            return name, arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    named = re.match(r'\{\s*"name"\s*:\s*"([\w.-]+)"', body)
    return (named[1], body) if named else None


def _parameters(body: str, tool: ToolSpec | None) -> dict[str, Any] | None:
    """Qwen's form, in which only the tool's schema tells a string from other JSON."""
    *entries, rest = body.split("</parameter>")
    if rest.strip() != "</function>":
        return None
    schemas = tool.parameters.get("properties", {}) if tool else {}
    values = {}
    for entry in entries:
        if not (head := re.match(r"\s*<parameter=([\w.-]+)>\n?", entry)):
            return None
        text = entry[head.end() :].removesuffix("\n")
        parsed = None if _takes_text(schemas.get(head[1], {})) else as_object(f'{{"value":{text}}}')
        values[head[1]] = parsed["value"] if parsed else text
    return values


def _takes_text(schema: dict[str, Any]) -> bool:
    return "string" in schema.get("type", "") or any(map(_takes_text, schema.get("anyOf", ())))
