"""What the terminal keeps from one start to the next: a few choices, and what was typed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from prompt_toolkit.history import History

from pawl.app.config.files import updating
from pawl.app.folders import data_folder
from pawl.core.errors import ConfigError

HISTORY_BYTES = 2**20  # The newest are kept.


class Preferences(msgspec.Struct):
    vi: bool = False
    thinking: bool = False
    model: str = ""

    @staticmethod
    def load() -> "Preferences":
        try:
            return msgspec.json.decode(_file("terminal.json").read_bytes(), type=Preferences)
        except (OSError, ValueError):
            return Preferences()

    def change(self, **choices: object) -> None:
        for name, choice in choices.items():
            setattr(self, name, choice)
        with suppress(ConfigError), updating(_file("terminal.json"), lambda _: {}) as stored:
            stored.update(msgspec.structs.asdict(self.load()), **choices)


class Typed(History):
    """One JSON string a line. Several terminals may append at once, and a damaged line costs only itself."""

    def load_history_strings(self) -> Iterable[str]:
        lines: list[bytes] = []
        with suppress(OSError):
            stored = _file("typed.jsonl").read_bytes()
            lines = stored[-HISTORY_BYTES:].splitlines(keepends=True)
            if len(stored) > 2 * HISTORY_BYTES:
                _file("typed.jsonl").write_bytes(b"".join(lines[1:]))
        for line in reversed(lines):
            with suppress(ValueError):
                yield msgspec.json.decode(line, type=str)

    def store_string(self, string: str) -> None:
        if len(line := msgspec.json.encode(string)) < HISTORY_BYTES // 10:
            with suppress(OSError), open(_file("typed.jsonl"), "ab", opener=_private) as file:
                file.write(line + b"\n")


def _file(name: str) -> Path:
    return data_folder() / name


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
