"""Writes to standard output and error from a thread, so that a slow reader never holds up the session."""

import os
import select
import threading
from contextlib import suppress
from queue import SimpleQueue

import click

STDOUT, STDERR = 1, 2


class Outbox:
    def __init__(self) -> None:
        self.terminal = os.isatty(STDERR)
        self.failure: OSError | None = None  # Why standard output lost text, unless it was that the reader left.
        self._colour = self.terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._mid_line = False
        self._interleaved = False
        with suppress(OSError):
            self._interleaved = os.path.sameopenfile(STDOUT, STDERR)
        self._queue: SimpleQueue[tuple[int, str] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def out(self, text: str) -> None:
        if text:
            self._queue.put((STDOUT, text))
            self._mid_line = not text.endswith("\n")

    def end_line(self) -> None:
        self.out("\n" * self._mid_line)

    def err(self, text: str, colour: str | None = "dim", end: str = "\n") -> None:
        """`colour` is one of click's, or "dim"."""
        if self._interleaved:
            self.end_line()
        if colour and self._colour:
            text = click.style(text, dim=True) if colour == "dim" else click.style(text, fg=colour)
        self._queue.put((STDERR, text + end))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _drain(self) -> None:
        while letter := self._queue.get():
            target, data = letter[0], memoryview(letter[1].encode(errors="replace"))
            while data:
                try:
                    data = data[os.write(target, data) :]
                except BlockingIOError:  # Whoever shares the pipe has made it non-blocking.
                    select.select([], [target], [])
                except OSError as error:  # The work goes on, and is in the journal.
                    if target == STDOUT and not isinstance(error, BrokenPipeError):
                        self.failure = error
                    break
