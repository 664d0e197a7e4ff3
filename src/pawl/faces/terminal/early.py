"""Takes the terminal over, and echoes keys while the rest of pawl is still being imported."""

import os
import re
import select
import signal
import sys
import termios
import threading
from contextlib import suppress

from pawl.core.errors import PawlError

PROMPT = "› "
CLEAR_LINE = "\r\x1b[K"
ASK_BACKGROUND = "\x1b]11;?\x1b\\"
PASTE_ON, PASTE_OFF, SHOW_CURSOR = "\x1b[?2004h", "\x1b[?2004l", "\x1b[?25h"
INPUT_FLAGS, LOCAL_FLAGS = 0, 3


class Early:
    """Leaving the `with` block puts the terminal back as it was."""

    def __init__(self, banner: str = "") -> None:
        if not (os.isatty(0) and os.isatty(1)) or os.environ.get("TERM") in ("dumb", "unknown"):
            raise PawlError('This needs a terminal that can move its cursor. Without one, use `pawl run "PROMPT"`.')
        self._banner, self._typed = banner, b""
        self._woken, self._wake = os.pipe()
        self._thread = threading.Thread(target=self._echo, daemon=True)

    def __enter__(self) -> "Early":
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
        self._modes, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
        quiet[INPUT_FLAGS] &= ~(termios.ICRNL | termios.IXON)
        quiet[LOCAL_FLAGS] &= ~(termios.ECHO | termios.ICANON)
        termios.tcsetattr(0, termios.TCSANOW, quiet)
        if select.select([0], [], [], 0)[0]:  # Until now the terminal has been turning Enter into a line feed.
            self._typed = os.read(0, 65_536).replace(b"\n", b"\r")
        write_now(CLEAR_LINE + PASTE_ON + ("" if is_linux_console() else ASK_BACKGROUND) + self._banner)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.hand_over()
        write_now(CLEAR_LINE + PASTE_OFF + SHOW_CURSOR)
        with suppress(termios.error):  # The terminal is gone.
            termios.tcsetattr(0, termios.TCSANOW, self._modes)

    def hand_over(self) -> bytes:
        """Stops reading, and gives all that the terminal has sent."""
        os.write(self._wake, b".")
        self._thread.join()
        return self._typed

    def _echo(self) -> None:
        with suppress(OSError):
            while True:
                write_now(CLEAR_LINE + PROMPT + _as_shown(self._typed, os.get_terminal_size().columns // 2 - 2))
                if self._woken in select.select([0, self._woken], [], [])[0] or not (more := os.read(0, 65_536)):
                    return
                self._typed += more


def is_linux_console() -> bool:
    """It has 16 colours, and prints parts of the sequences that it does not know."""
    return os.environ.get("TERM") == "linux"


def write_now(text: str) -> None:
    with suppress(OSError):
        os.write(1, text.encode(errors="replace"))


def _as_shown(typed: bytes, room: int) -> str:
    """The end of the text. Only Backspace edits it here: the editor replays every key."""
    shown: list[str] = []
    for char in re.sub(rb"\x1b(\][^\a\x1b]*\a?|\[[\d;]*.|.)?", b"", typed[-4096:]).decode(errors="ignore"):
        if char == "\x7f":
            del shown[-1:]
        else:
            shown.append(char if char.isprintable() else " ")
    return "".join(shown[-max(room, 1) :])
