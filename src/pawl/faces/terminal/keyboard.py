"""prompt_toolkit's input, beginning with what was typed before it was loaded."""

import codecs
import os
import select
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from pawl.faces.terminal.early import is_linux_console, write_now
from pawl.faces.terminal.key_codes import REPORTS_OFF, REPORTS_ON, classic
from pawl.faces.terminal.theme import BACKGROUND

LONE_ESCAPE = f"escape {Keys.Ignore.value}"
"""What to bind for the Esc key. A plain "escape" would also match Alt with any key that has no binding."""


class Keyboard(Vt100Input):
    def __init__(self, typed: bytes) -> None:
        super().__init__(sys.stdin)
        self._typed, self._decoder = typed, codecs.getincrementaldecoder("utf-8")("replace")
        self._keys: list[KeyPress] = []
        self._parser = Vt100Parser(self._keys.append)
        self._is_gone = False

    @property
    def closed(self) -> bool:
        return self._is_gone

    def read_keys(self) -> list[KeyPress]:
        data, self._typed = self._typed or self._read(), b""
        self._parser.feed(classic(self._decoder.decode(BACKGROUND.sub(b"", data))))
        return self._take()

    def flush_keys(self) -> list[KeyPress]:
        """Called when nothing has come for a moment. So an Esc that came last was the key itself, and no Alt."""
        self._parser.flush()
        keys = self._take()
        return [*keys, KeyPress(Keys.Ignore)] if keys and keys[-1].key == Keys.Escape else keys

    def raw_mode(self) -> AbstractContextManager[None]:
        return _switched(super().raw_mode(), REPORTS_ON, REPORTS_OFF)

    def cooked_mode(self) -> AbstractContextManager[None]:
        """For as long as an editor or the shell has the terminal."""
        return _switched(super().cooked_mode(), REPORTS_OFF, REPORTS_ON)

    def _take(self) -> list[KeyPress]:
        keys = self._keys.copy()
        self._keys.clear()
        return keys

    def _read(self) -> bytes:
        if not select.select([self.fileno()], [], [], 0)[0]:
            return b""
        with suppress(OSError):
            if data := os.read(self.fileno(), 65_536):
                return data
        self._is_gone = True
        return b""


@contextmanager
def _switched(mode: AbstractContextManager[None], enter: str, leave: str) -> Iterator[None]:
    if is_linux_console():
        enter = leave = ""
    write_now(enter)
    try:
        with mode:
            yield
    finally:
        write_now(leave)
