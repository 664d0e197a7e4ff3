"""Markdown files with YAML front matter: agents, commands and skills."""

import re
from pathlib import Path
from typing import Any

import msgspec
import yaml

from pawl.app.config.files import MAX_DEPTH, read_text
from pawl.core.errors import ConfigError

_ENTRY = r"(?m)^([\w-]+) *: +(\S.*(?:\n+ +\S.*)*)"  # A key with text after it, and the indented lines that go on.


def split_markdown(path: Path) -> tuple[str, str]:
    """The front matter and the body. The front matter keeps its line numbers."""
    text = read_text(path)
    if not (opening := re.match(r"\s*---[^\S\n]*\n", text)):
        return "", text.strip()
    front, *body = re.split(r"(?m)^---[^\S\n]*$", text[opening.end() :], maxsplit=1)
    if not body:
        raise ConfigError(f"{path}, line 1: the front matter is never closed. End it with a line of ---.")
    return "\n" * opening[0].count("\n") + front, body[0].strip()


def read_markdown(path: Path) -> tuple[dict[str, Any], str]:
    front, body = split_markdown(path)
    if not front:
        return {}, body
    front = front.replace("\xa0", " ")  # Copied from a web page, it would turn an indented rule into an unknown key.
    try:
        try:
            fields = _load(front)
        except yaml.YAMLError:
            fields = _load(re.sub(_ENTRY, _quoted, front))
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it holds a control character")
        line = mark.line if mark else front.encode().count(b"\n", 0, getattr(error, "position", 0))
        raise ConfigError(
            f"{path}, line {line + 1}: the front matter cannot be read: {problem}. "
            "Indent with spaces, and put the value in quotes."
        ) from None
    if not isinstance(fields, dict | None):
        raise ConfigError(f"{path}, line 2: the front matter has no keys. Write each line as `key: value`.")
    return fields or {}, body


def _load(text: str) -> Any:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    depth = 0
    for event in yaml.parse(text, loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        # A few lines of aliases can stand for gigabytes.
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            problem = f"it has an alias (*name), or over {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
    try:
        return msgspec.json.decode(msgspec.json.encode(yaml.load(text, loader)))  # Dates and numeric keys become text.
    except (TypeError, ValueError) as error:
        raise yaml.MarkedYAMLError(problem=str(error)) from None


def _quoted(entry: re.Match[str]) -> str:
    """People write `description: Use when: ...` and `hint: [a] [b]`, which mean text, and which YAML refuses."""
    try:
        _load(entry[0])
    except yaml.YAMLError:
        lines = [line.strip() for line in entry[2].split("\n")]
        text = msgspec.json.encode("\n".join(lines)).decode()
        return f"{entry[1]}: {text}" + "\n" * (len(lines) - 1)  # The lines below keep their numbers.
    return entry[0]
