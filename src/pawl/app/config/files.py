"""Finds and reads files as people save them: text in any encoding, and JSON with comments and trailing commas."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from pawl.core.errors import ConfigError, ToolFailure
from pawl.workspace.text import Document

MAX_BYTES = 4 * 2**20
MAX_FOLDERS = 10_000
MAX_DEPTH = 32  # pyjson5's.
_NEVER_SEARCHED = (".git", "node_modules", "__pycache__", ".venv")
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_STRING = r""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?"""
_TOKEN = rf"(?s){_COMMENT}|(?P<string>{_STRING})|\{{env:(?P<variable>\w+)\}}"
_CAUSES = {
    "Json5EOF": "a quote, bracket or comment is never closed. Close it",
    "Json5ExtraData": "there is text after the closing brace. Remove it, or the brace that closes too early",
    "Json5NestingTooDeep": f"it is nested more than {MAX_DEPTH} levels deep. Flatten it",
}


def files_under(folder: Path, wanted: Callable[[str], bool], may_read: Callable[[Path], bool]) -> Iterator[Path]:
    """The files with wanted names, in a stable order. A link is followed once, if `may_read` allows it."""
    if not os.path.isdir(folder) or not may_read(folder):
        return
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        if len(seen) > MAX_FOLDERS:
            raise ConfigError(f"{folder} holds over {MAX_FOLDERS:,} folders. Keep only config there.")
        folders[:] = [
            name
            for name in sorted(folders)
            if name not in _NEVER_SEARCHED and (not os.path.islink(f"{parent}/{name}") or may_read(Path(parent, name)))
        ]
        paths = (Path(parent, name) for name in sorted(names) if wanted(name))
        yield from (path for path in paths if os.path.isfile(path) and may_read(path))


def read_text(path: Path) -> str:
    """The file's text, whatever its encoding, with plain line ends."""
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        raise ConfigError(f"{path} is not a file. Create it, or remove the setting that names it.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is larger than {MAX_BYTES // 2**20} MiB. Shorten it, or move it elsewhere.")
        text = Document(str(path), path.read_bytes()).text
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}. Check its owner and mode.") from None
    except ToolFailure:
        raise ConfigError(f"{path} is not text. Save it as UTF-8.") from None
    return text.encode(errors="replace").decode().lstrip("\ufeff").replace("\r", "\n")


def read_json(path: Path) -> dict[str, Any]:
    """A file's object. A missing file counts as an empty one."""
    return parse_json(read_text(path), str(path)) if os.path.exists(path) else {}


def parse_json(text: str, source: str) -> dict[str, Any]:
    with suppress(msgspec.DecodeError, UnicodeError):  # Most files are small and plain, and need no second parser.
        if text.count("{") + text.count("[") <= MAX_DEPTH:
            return msgspec.json.decode(text, type=dict[str, Any])
    import pyjson5

    if "{env:" in text or "\\" in text:
        text = re.sub(_TOKEN, lambda token: _prepared(token, source), text)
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
    string, variable = token["string"], token["variable"]
    if string and re.search(r"""\\(?!["'/bfnrt\n]|u[0-9a-fA-F]{4})""", string.replace("\\\\", "")):
        raise _error(source, token.string, token.start(), "a backslash starts no escape. Write it twice")
    return f'"{{env:{variable} as JSON}}"' if variable else token[0]


def _error(source: str, text: str, position: int, cause: str) -> ConfigError:
    line = text.count("\n", 0, position) + 1
    return ConfigError(f"{source}, line {line}: {cause}.")
