"""Fills in `{env:NAME}` and `{file:path}`. It works on parsed values, so nothing that they hold can change the JSON."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from pawl.app.config.files import MAX_BYTES, read_text
from pawl.app.config.layers import VARIABLE, has_variable
from pawl.core.errors import ConfigError

_FILE = r"\{file:((?:[^{}]|\{env:[^{}]+\})+)\}"  # The path may hold variables.
_PLACEHOLDER = f"{_FILE}|{VARIABLE}"


class Placeholders:
    """Fills in one source's placeholders.

    With `confined_to`, it reads only the files that pass that test, and no variable. It leaves the other
    placeholders as they are, and lists in `refused` what they would read.
    """

    def __init__(
        self, source: str, base: Path, env: Mapping[str, str], confined_to: Callable[[Path], bool] | None = None
    ) -> None:
        self._source, self._base, self._env, self._confined_to = source, base, env, confined_to
        self._size = 0
        self.refused: list[str] = []
        self.files: dict[Path, str] = {}

    def fill(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._variables(name): self.fill(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        if not isinstance(value, str) or not any(mark in value for mark in ("{env:", "{file:")):
            return value
        text = re.sub(_PLACEHOLDER, lambda found: self._file(found) if found[1] else self._variables(found[0]), value)
        if value.endswith(" as JSON}"):
            with suppress(msgspec.DecodeError, UnicodeError):
                return msgspec.json.decode(text or "null")
        return text

    def _variables(self, text: str) -> str:
        if not has_variable(text):
            return text
        if self._confined_to:
            self.refused += (f"the variable {name}" for name in re.findall(VARIABLE, text))
            return text
        return re.sub(VARIABLE, lambda found: self._env.get(found[1], ""), text)

    def _file(self, found: re.Match[str]) -> str:
        name = self._variables(found[1])
        path = real_path(self._base, name)
        if self._confined_to and ("{" in name or not self._confined_to(path)):
            self.refused.append(name if "{" in name else str(path))
            return found[0]
        try:
            text = self.files[path] = read_text(path).strip()
        except ConfigError as error:
            raise ConfigError(f"{self._source}: {found[0]}: {error}") from None
        self._size += len(text)
        if self._size > MAX_BYTES:
            raise ConfigError(f"{self._source} takes in over {MAX_BYTES // 2**20} MiB of files. Name fewer.")
        return text


def real_path(base: Path, name: str) -> Path:
    """Where a path that a setting names leads, after `~` and links."""
    return Path(os.path.realpath(base / os.path.expanduser(name.replace("\0", ""))))
