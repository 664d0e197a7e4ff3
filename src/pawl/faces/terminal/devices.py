"""prompt_toolkit's input and output, with what an inline conversation needs besides."""

import codecs
import os
import select
import sys
from contextlib import suppress

from prompt_toolkit.data_structures import Size
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.output.vt100 import Vt100_Output

from pawl.faces.terminal.theme import BACKGROUND

SHIFT_ENTER = (b"\x1b[27;2;13~", b"\x1b[13;2u")  # From the terminals that tell it from Enter.
BEGIN_FRAME, END_FRAME = "\x1b[?2026h", "\x1b[?2026l"


class Keyboard(Vt100Input):
    def __init__(self, typed: bytes) -> None:
        super().__init__(sys.stdin)
        self._typed, self._decoder = typed, codecs.getincrementaldecoder("utf-8")("replace")

    def read_keys(self) -> list[KeyPress]:
        data, self._typed = self._typed or self._read(), b""
        data = BACKGROUND.sub(b"", data)
        for sequence in SHIFT_ENTER:
            data = data.replace(sequence, b"\n")
        self.vt100_parser.feed(self._decoder.decode(data))
        keys, self._buffer = self._buffer, []
        return keys

    def flush_keys(self) -> list[KeyPress]:
        """An Esc that nothing followed is no Alt. A key after it keeps the bindings from waiting a second for one."""
        keys = super().flush_keys()
        return [*keys, KeyPress(Keys.Ignore)] if keys and keys[-1].key == Keys.Escape else keys

    def _read(self) -> bytes:
        if not select.select([self.fileno()], [], [], 0)[0]:
            return b""
        with suppress(OSError):
            if data := os.read(self.fileno(), 65_536):
                return data
        self.stdin_reader.closed = True
        return b""


class Display(Vt100_Output):
    """Sends each frame in one piece, so that nothing flickers."""

    def __init__(self) -> None:
        super().__init__(sys.stdout, _size, os.environ.get("TERM"), enable_cpr=False)
        self._framing = False

    def begin_frame(self) -> None:
        self._framing = True
        self.write_raw(BEGIN_FRAME)

    def end_frame(self) -> None:
        self._framing = False
        self.write_raw(END_FRAME)
        self.flush()

    def flush(self) -> None:
        if not self._framing:
            with suppress(OSError):  # The terminal is gone, and the session must still be closed.
                super().flush()

    def disable_bracketed_paste(self) -> None:
        if not self._framing:  # Else a paste could fall between two frames.
            super().disable_bracketed_paste()

    def erase_down(self) -> None:
        # From the very first cell, tmux and others would copy the screen to the scrollback before they clear it.
        self.write_raw("\r\x1b[K\x1b[C\x1b[J\r")


def _size() -> Size:
    columns = rows = 0
    with suppress(OSError):
        columns, rows = os.get_terminal_size()
    return Size(rows or 24, columns or 80)
