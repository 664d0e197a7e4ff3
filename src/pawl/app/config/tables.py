"""Settings as plain nested dicts, and the layers that they come in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

PROGRAMS = ("opencode", "pawl")  # Whose files and variables are read. The later wins.

Table = dict[str, Any]
Key = tuple[str, ...]
Scope = Literal["built in", "user", "project", "override"]


class Layer(Struct, frozen=True):
    """What one source sets. Its `{file:}` paths start from `base`; a source without one has no placeholders."""

    source: str
    scope: Scope
    settings: Table
    base: Path | None = None
    written_rules: Table = {}  # Of a project: all that it sets under `permission` and `tools`, trusted or not.


def accumulates(key: Key) -> bool:
    """Whether a later list adds to an earlier one. Other lists replace it."""
    return key == ("instructions",) or key[:1] == ("hooks",)


def merged(earlier: Any, later: Any, key: Key = ()) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {name: merged(earlier.get(name), value, (*key, name)) for name, value in later.items()}
    if isinstance(earlier, list) and isinstance(later, list) and accumulates(key):
        return earlier + [item for item in later if item not in earlier]
    return later


def combined(layers: list[Layer]) -> Table:
    settings: Table = {}
    for layer in layers:
        settings = merged(settings, layer.settings)
    return settings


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
