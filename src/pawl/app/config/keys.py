"""Stored provider keys, in opencode's auth.json and in pawl's own."""

from collections.abc import Mapping
from pathlib import Path

from pawl.app.config.files import updating
from pawl.app.config.jsonc import parse_json, read_json
from pawl.app.config.notices import Notices
from pawl.app.config.tables import PROGRAMS
from pawl.app.folders import data_folder


def auth_file(program: str = "pawl") -> Path:
    return data_folder().with_name(program) / "auth.json"


def stored_keys(env: Mapping[str, str], notices: Notices) -> dict[str, tuple[str, str]]:
    """Each provider's key, and where it is stored."""
    keys = {}
    for program in PROGRAMS:
        variable, path = f"{program.upper()}_AUTH_CONTENT", auth_file(program)
        source = f"${variable}" if env.get(variable) else str(path)
        for provider, login in (parse_json(env[variable], source) if env.get(variable) else read_json(path)).items():
            match login:
                case {"type": "api", "key": str(key)}:
                    keys[provider] = (key.strip(), source)
                case _:
                    notices.ignored(source, f"the {provider} login, which is not an API key")
    return keys


def store_key(provider: str, key: str) -> None:
    with updating(auth_file(), read_json) as logins:
        logins[provider] = {"type": "api", "key": key}


def remove_key(provider: str) -> bool:
    """Returns whether pawl had stored one. A key in opencode's file stays there."""
    with updating(auth_file(), read_json) as logins:
        return logins.pop(provider, None) is not None
