"""prompt_toolkit's output, fitted to rows that are redrawn beneath the terminal's own scrollback."""

import os
import sys
from contextlib import suppress

from prompt_toolkit.data_structures import Size
from prompt_toolkit.output.vt100 import Vt100_Output

BEGIN_FRAME, END_FRAME = "\x1b[?2026h", "\x1b[?2026l"  # Synchronised output.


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
