"""Finds keys and tokens: those in auth.json, opencode's and pawl's own, and those written among the settings."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pawl.app.config.files import parse_json, read_json
from pawl.app.config.layers import PROGRAMS
from pawl.app.config.notices import Notices
from pawl.app.folders import data_folder

SECTIONS_WITH_SECRETS = ("provider", "mcp", "lsp", "formatter", "hooks")
_ENDINGS = ("key", "token", "secret", "password", "passwd", "authorization", "credentials", "cookie", "_pat")


def auth_file(program: str = "pawl") -> Path:
    return data_folder().with_name(program) / "auth.json"


def stored_keys(env: Mapping[str, str], notices: Notices) -> dict[str, tuple[str, str]]:
    """Each provider's key, and where it is stored."""
    keys = {}
    for program in PROGRAMS:
        variable, path = f"{program.upper()}_AUTH_CONTENT", auth_file(program)
        source = f"${variable}" if env.get(variable) else str(path)
        logins = parse_json(env[variable], source) if env.get(variable) else read_json(path)
        for provider, login in logins.items():
            match login:
                case {"type": "api", "key": str(key)}:
                    keys[provider] = (key.strip(), source)
                case _:
                    notices.unsupported(source, f"the {provider} login, which is not an API key")
    return keys


def is_secret_name(name: str) -> bool:
    return name.lower().endswith(_ENDINGS)


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """The secrets in a value that is set under `name`: also in URLs, and among a command's arguments."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            if inner_name not in ("name", "modalities"):  # An untrusted project may set these, and must not hide text.
                yield from secrets_in(inner, inner_name)
    elif isinstance(value, list):  # In `--api-key VALUE`, the item before a value names it.
        for before, item in zip(["", *value], value, strict=False):
            yield from secrets_in(item, before if isinstance(before, str) and before.startswith("-") else "")
    elif isinstance(value, str) and is_secret_name(name):
        yield value.removeprefix("Bearer ").removeprefix("Basic ")
    elif isinstance(value, str) and ("=" in value or "@" in value or "Bearer " in value):
        yield from re.findall(r"://[^/:@\s]*:([^/@\s]+)@", value)
        yield from re.findall(r"Bearer (\S+)", value)
        yield from (found for key, found in re.findall(r"(?<![\w-])([\w-]+)=([^&\s]+)", value) if is_secret_name(key))
