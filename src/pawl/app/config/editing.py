"""Adds to the user's own config file, and leaves each byte that is there as it is."""

import fcntl
import json
import os
import re
from pathlib import Path
from textwrap import indent
from typing import Any

from pawl.app.config.jsonc import parse_json, read_json
from pawl.app.folders import config_folder
from pawl.core.errors import ConfigError, ToolFailure
from pawl.workspace.atomic import write_atomically
from pawl.workspace.text import Document, Splice

MAX_PLACES = 200


def add_setting(section: str, name: str, value: dict[str, Any]) -> Path:
    """Sets `section.name`, which must be new, and returns the file. Raises `ConfigError`."""
    path = config_folder() / "pawl.jsonc"
    path = path if path.exists() else path.with_suffix(".json")
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        lock = os.open(path.parent, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            data = _with_setting(path, section, name, value)
            if data:
                write_atomically(path, data, mode=0o600)
                return path
        finally:
            os.close(lock)
        cause = "it cannot be changed without harm to what it holds"
    except (OSError, ToolFailure) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise ConfigError(f"{path} is as it was: {cause}. Add this yourself:\n{_member(section, {name: value}, 1)}")


def _with_setting(path: Path, section: str, name: str, value: dict[str, Any]) -> bytes | None:
    """Tries each place that looks right, since it may lie in a comment or a string. The parser says which one is."""
    before = read_json(path)
    siblings = before.get(section, {})
    if not isinstance(siblings, dict):
        return None
    if name in siblings:
        raise ConfigError(f"{path} has {section}.{name} already. Change it there, or choose another name.")
    if section in before:
        opening, member, first = rf"""\b{section}["']?\s*:\s*\{{""", _member(name, value, 2), not siblings
    else:
        opening, member, first = r"\{", _member(section, {name: value}, 1), not before
    closing = "\n  " if section in before else "\n"
    document = Document(str(path), path.read_bytes() if path.exists() else b"")
    text = document.text
    places = [Splice(at.end(), at.end(), f"\n{member}{closing if first else ','}") for at in re.finditer(opening, text)]
    whole = Splice(len(text), len(text), "\n" * bool(text) + f"{{\n{member}\n}}\n")
    for splice in (*places[:MAX_PLACES], whole):
        try:
            after = parse_json(text[: splice.start] + splice.new + text[splice.end :], str(path))
        except ConfigError:
            continue
        if after == {**before, section: {**siblings, name: value}}:
            return document.spliced([splice])
    return None


def _member(name: str, value: Any, depth: int) -> str:
    return indent(f"{json.dumps(name)}: {json.dumps(value, indent=2)}", "  " * depth)
