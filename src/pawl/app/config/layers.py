"""A layer is what one file or variable sets, as plain nested dicts. Later layers are merged over earlier ones."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

PROGRAMS = ("opencode", "pawl")  # Whose files and variables are read. The later wins.
VARIABLE = r"\{env:([^{} ]+)(?: as JSON)?\}"  # `parse_json` adds "as JSON" to one that stood outside quotes.

Table = dict[str, Any]
Key = tuple[str, ...]  # The way to a value, such as ("agent", "plan", "steps").
Scope = Literal["built in", "user", "project", "override"]


class Layer(Struct, frozen=True):
    source: str  # The file or variable, for messages.
    scope: Scope
    settings: Table
    base: Path | None = None  # Set while there are placeholders to fill in: where their paths start from.
    written_rules: Table = {}  # A project's `permission` and `tools` as written, with those that are not trusted.


def combined(layers: list[Layer]) -> Table:
    settings: Table = {}
    for layer in layers:
        settings = merged(settings, layer.settings)
    return settings


def merged(earlier: Any, later: Any, key: Key = ()) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {name: merged(earlier.get(name), value, (*key, name)) for name, value in later.items()}
    if isinstance(earlier, list) and isinstance(later, list) and accumulates(key):
        return earlier + [item for item in later if item not in earlier]
    return later


def accumulates(key: Key) -> bool:
    """Whether a later list adds to an earlier one. Other lists replace it."""
    return key == ("instructions",) or key[:1] == ("hooks",)


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every value but the tables that hold others."""
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from leaves(inner, (*key, name))
    else:
        yield key, value


def put(settings: Table, key: Key, value: Any) -> None:
    """Sets a value, or adds to the list that is there."""
    for name in key[:-1]:
        settings = settings.setdefault(name, {})
    settings[key[-1]] = settings[key[-1]] + value if key[-1] in settings else value


def dotted(key: Key) -> str:
    return ".".join(name if name.lstrip("$").replace("-", "_").isidentifier() else f'"{name}"' for name in key)


def is_rule(key: Key) -> bool:
    """Whether the key lies under `permission` or `tools`, an agent's or everyone's."""
    inner = key[2:] if key[0] == "agent" else key
    return inner[:1] in (("permission",), ("tools",))


def has_variable(value: Any) -> bool:
    return isinstance(value, str) and "{env:" in value and re.search(VARIABLE, value) is not None
