"""JSON with comments and trailing commas."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from pawl.app.config.files import read_text
from pawl.core.errors import ConfigError

MAX_DEPTH = 32  # pyjson5's.
_TOKENS = r"""(?s)//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)|\{env:(\w+)\}"""
_CAUSES = {
    "Json5EOF": "a quote, bracket or comment is never closed. Close it",
    "Json5ExtraData": "there is text after the closing brace. Remove it, or the brace that closes too early",
    "Json5NestingTooDeep": f"it is nested more than {MAX_DEPTH} levels deep. Flatten it",
}


def read_json(path: Path) -> dict[str, Any]:
    """A file's object. A missing file counts as an empty one."""
    return parse_json(read_text(path), str(path)) if os.path.exists(path) else {}


def parse_json(text: str, source: str) -> dict[str, Any]:
    with suppress(msgspec.DecodeError):  # Most files are small and plain, which saves loading a second parser.
        if text.count("{") + text.count("[") <= MAX_DEPTH:
            return msgspec.json.decode(text, type=dict[str, Any])
    import pyjson5

    if "{env:" in text or "\\" in text:
        text = re.sub(_TOKENS, lambda token: _prepared(token, source), text)
    try:
        value = pyjson5.decode(text)
    except pyjson5.Json5DecoderException as error:
        if "No JSON data" in str(error.message):
            return {}
        near = re.search(r"near (\d+)", str(error.message))
        position = max(int(near[1]) - 1, 0) if near else 0
        if isinstance(error, pyjson5.Json5ExtraData):  # It gives where the object ended.
            position = len(text) - len(text[position + 1 :].lstrip())
        cause = _CAUSES.get(type(error).__name__) or (
            f"{text[position : position + 1]!r} is unexpected. Check the commas, colons and straight quotes before it"
        )
        raise _error(source, text, position, cause) from None
    if not isinstance(value, dict):
        raise ConfigError(f'{source}, line 1: this is not a JSON object. Write it as {{"key": value}}.')
    return value


def _prepared(token: re.Match[str], source: str) -> str:
    """Quotes a placeholder that stands in place of a value, and refuses the escapes that JSON5 would silently drop."""
    string, variable = token.groups()
    if string and re.search(r"""\\(?!["'/bfnrt\n]|u[0-9a-fA-F]{4})""", string.replace("\\\\", "")):
        raise _error(source, token.string, token.start(), "a backslash starts no escape. Write it twice")
    return f'"{{env:{variable} as JSON}}"' if variable else token[0]


def _error(source: str, text: str, position: int, cause: str) -> ConfigError:
    line = text.count("\n", 0, position) + 1
    return ConfigError(f"{source}, line {line}: {cause}.")
