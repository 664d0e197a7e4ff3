"""Changes pawl's own files of keys, trust and settings. Each is replaced whole, by one process at a time."""

import fcntl
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import indent
from typing import Any

from pawl.app.config.credentials import auth_file
from pawl.app.config.files import parse_json, read_json
from pawl.app.config.layers import Table
from pawl.app.config.trust import RiskyPart, trust_file
from pawl.app.folders import config_folder
from pawl.core.errors import ConfigError, ToolFailure
from pawl.workspace.atomic import write_atomically
from pawl.workspace.text import Document, Splice

MAX_PLACES = 200


def store_key(provider: str, key: str) -> None:
    with updating(auth_file()) as logins:
        logins[provider] = {"type": "api", "key": key}


def remove_key(provider: str) -> bool:
    """Returns whether pawl had stored one. A key in opencode's file stays there."""
    with updating(auth_file()) as logins:
        return logins.pop(provider, None) is not None


def grant_trust(root: Path, parts: list[RiskyPart]) -> None:
    with updating(trust_file()) as projects:
        projects[str(root)] = sorted({*projects.get(str(root), ()), *(part.digest for part in parts)})


def revoke_trust(root: Path) -> bool:
    """Returns whether anything was trusted."""
    with updating(trust_file()) as projects:
        return projects.pop(str(root), None) is not None


@contextmanager
def updating(path: Path, read: Callable[[Path], Table] = read_json) -> Iterator[Table]:
    """Gives a JSON file's content to change. A new file is for its owner only."""
    try:
        with _locked(path.parent):
            yield (content := read(path))
            write_atomically(path, json.dumps(content, indent=2).encode(), mode=0o600)
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}. Check the disk and the folder.") from None


def add_setting(section: str, name: str, value: Table) -> Path:
    """Adds `section.name` to the user's config file, whose other bytes stay as they are. Returns the file."""
    path = config_folder() / "pawl.jsonc"
    path = path if path.exists() else path.with_suffix(".json")
    try:
        with _locked(path.parent):
            if data := _with_setting(path, section, name, value):
                write_atomically(path, data, mode=0o600)
                return path
        cause = "it cannot be changed without harm to what it holds"
    except (OSError, ToolFailure) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise ConfigError(f"{path} is as it was: {cause}. Add this yourself:\n{_member(section, {name: value}, 1)}")


def _with_setting(path: Path, section: str, name: str, value: Table) -> bytes | None:
    """Tries each brace that looks right, since one may lie in a comment or a string. The parser says which one is."""
    before = read_json(path)
    siblings = before.get(section, {})
    if not isinstance(siblings, dict):
        return None
    if name in siblings:
        raise ConfigError(f"{path} has {section}.{name} already. Change it there, or choose another name.")
    if section in before:
        brace, addition = rf"""\b{section}["']?\s*:\s*\{{""", _member(name, value, 2) + ("," if siblings else "\n  ")
    else:
        brace, addition = r"\{", _member(section, {name: value}, 1) + ("," if before else "\n")
    document = Document(str(path), path.read_bytes() if path.exists() else b"")
    text = document.text
    after_braces = [Splice(found.end(), found.end(), f"\n{addition}") for found in re.finditer(brace, text)]
    first_object = Splice(len(text), len(text), ("\n" if text else "") + f"{{\n{addition}}}\n")
    for splice in (*after_braces[:MAX_PLACES], first_object):
        try:
            after = parse_json(text[: splice.start] + splice.new + text[splice.end :], str(path))
        except ConfigError:
            continue
        if after == {**before, section: {**siblings, name: value}}:
            return document.spliced([splice])
    return None


def _member(name: str, value: Any, depth: int) -> str:
    return indent(f"{json.dumps(name)}: {json.dumps(value, indent=2)}", "  " * depth)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder, because a file that is replaced would lose it."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)
