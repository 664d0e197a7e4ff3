"""A real program on a real pty, seen through a terminal emulator."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time

import pyte

UP, DOWN, ENTER, ESC, TAB = "\x1b[A", "\x1b[B", "\r", "\x1b", "\t"
BLACK, WHITE = b"1c1c/1c1c/1c1c", b"ffff/ffff/ffff"
UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>=?][\d;]*[umq]|\x1b\[\d* q|\x1b[P_].*?\x1b\\", re.DOTALL)


def ctrl(letter):
    return chr(ord(letter.upper()) - 64)


def paste(text):
    return f"\x1b[200~{text}\x1b[201~"


class Screen(pyte.Screen):
    """Keeps the rows that scroll off the top, and counts bells."""

    def __init__(self, columns, rows):
        super().__init__(columns, rows)
        self.scrollback, self.bells = [], 0

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self.row(0))
        super().index()

    def bell(self, *_):
        self.bells += 1

    def row(self, y):
        cells = self.buffer[y]
        return "".join(cells[x].data for x in range(min(max(cells, default=0) + 1, self.columns))).rstrip()


class Terminal:
    def __init__(self, command, *, cwd, env, columns=100, rows=30, shade="dark", typed=""):
        self.screen, self.raw, self._shade = Screen(columns, rows), b"", shade
        self._stream = pyte.ByteStream(self.screen)
        self.fd, self.tty = os.openpty()
        self.screen.write_process_input = self.press
        self.resize(columns, rows)
        self.modes = termios.tcgetattr(self.tty)
        self.press(typed)
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env={"TERM": "xterm-256color", "LANG": "C.UTF-8", **env},
            stdin=self.tty,
            stdout=self.tty,
            stderr=self.tty,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    @property
    def visible(self):
        return "\n".join(map(self.screen.row, range(self.screen.lines))).rstrip()

    @property
    def text(self):
        """The scrollback and the screen."""
        return "\n".join([*self.screen.scrollback, self.visible])

    @property
    def input(self):
        """The row that the cursor is in."""
        return self.screen.row(self.screen.cursor.y)

    def cell(self, text):
        """The first cell of some text, where it is last on the screen."""
        y = max(y for y in range(self.screen.lines) if text in self.screen.row(y))
        return self.screen.buffer[y][self.screen.row(y).index(text)]

    def press(self, *keys):
        data = "".join(keys).encode()
        while data:
            data = data[os.write(self.fd, data[:1024]) :]
            if data:
                self.pump(0)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def read(self, seconds):
        """What the program has written, without showing it."""
        data = b""
        while select.select([self.fd], [], [], 0 if data else seconds)[0] and len(data) < 2**20:
            data += os.read(self.fd, 65_536)
        for number in re.findall(rb"\x1b\](1[01]);\?", data) if self._shade else ():
            os.write(
                self.fd,
                b"\x1b]%b;rgb:%b\x1b\\" % (number, BLACK if (number == b"11") == (self._shade == "dark") else WHITE),
            )
        return data

    def pump(self, seconds):
        data = self.read(seconds)
        self.raw += data
        self._stream.feed(UNKNOWN_TO_PYTE.sub(b"", data))
        return data

    def until(self, holds, what="", seconds=30):
        deadline = time.monotonic() + seconds
        while self.raw.rfind(b"\x1b[?2026h") > self.raw.rfind(b"\x1b[?2026l") or not holds():
            assert time.monotonic() < deadline, f"waited in vain for {what or 'a condition'}:\n{self.text}"
            self.pump(0.05)

    def see(self, *texts):
        self.until(lambda: all(text in self.text for text in texts), repr(texts))

    def lose(self, text):
        self.until(lambda: text not in self.visible, f"{text!r} to go")

    def wait(self):
        """Gives the exit code."""
        self.until(lambda: self.process.poll() is not None, "the exit")
        self.pump(0)
        return self.process.returncode

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.fd)
        os.close(self.tty)
