"""What the user has typed, kept from one start to the next."""

import os
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from prompt_toolkit.history import History

from pawl.app.folders import data_folder

KEPT_BYTES = 2**20  # The newest.


class TypedHistory(History):
    """One JSON string a line. Several terminals may append at once, and a damaged line costs only itself."""

    def __init__(self) -> None:
        super().__init__()
        self._file = data_folder() / "typed.jsonl"

    def load_history_strings(self) -> Iterable[str]:
        lines: list[bytes] = []
        with suppress(OSError):
            stored = self._file.read_bytes()
            lines = stored[-KEPT_BYTES:].splitlines(keepends=True)
            if len(stored) > 2 * KEPT_BYTES:
                self._file.write_bytes(b"".join(lines[1:]))
        for line in reversed(lines):
            with suppress(ValueError):
                yield msgspec.json.decode(line, type=str)

    def store_string(self, string: str) -> None:
        if len(line := msgspec.json.encode(string)) < KEPT_BYTES // 10:
            with suppress(OSError), open(self._file, "ab", opener=_private) as file:
                file.write(line + b"\n")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
