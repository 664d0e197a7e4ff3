"""Picks out the keys and tokens in the settings."""

import re
from collections.abc import Iterator
from typing import Any

_ENDINGS = ("key", "token", "secret", "password", "passwd", "authorization", "credentials", "cookie", "_pat")
HOLDERS = ("provider", "mcp", "lsp", "formatter", "hooks")


def is_secret_name(name: str) -> bool:
    return name.lower().endswith(_ENDINGS)


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """Those of any length in a value that is set under `name`: also in URLs, and among a command's arguments."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            if inner_name not in ("name", "modalities"):  # An untrusted project may set these, and must not hide text.
                yield from secrets_in(inner, inner_name)
    elif isinstance(value, list):
        for before, item in zip(["", *value], value, strict=False):
            yield from secrets_in(item, before if isinstance(before, str) and before.startswith("-") else "")
    elif isinstance(value, str) and is_secret_name(name):
        yield value.removeprefix("Bearer ").removeprefix("Basic ")
    elif isinstance(value, str) and ("=" in value or "@" in value or "Bearer " in value):
        yield from re.findall(r"://[^/:@\s]*:([^/@\s]+)@", value)
        yield from re.findall(r"Bearer (\S+)", value)
        yield from (found for key, found in re.findall(r"(?<![\w-])([\w-]+)=([^&\s]+)", value) if is_secret_name(key))
