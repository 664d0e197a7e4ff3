"""Piped input. It joins the prompt, and a pipe that stays silent does not hold up the run."""

import asyncio
import fcntl
import os
import select
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pawl.core.errors import PawlError, ToolFailure
from pawl.runtime.session import MAX_PROMPT
from pawl.workspace.text import Decoder

STDIN = 0
PATIENCE = 3.0
PAUSE = 0.3  # Late input is taken as one message when it pauses for this long.


def joined(words: str, needed: bool) -> tuple[str, bool]:
    """The words with the piped input, and whether a pipe is open that has said nothing yet."""
    if words == "-" or (not words and needed and _is_piped()):
        return _read_all().strip() if _is_readable() else "", False
    if not _is_piped():
        return words.strip(), False
    if _has_begun(PATIENCE):
        return f"{words}\n{_read_all()}".strip(), False
    return words.strip(), True


def _is_piped() -> bool:
    return _is_readable() and not os.isatty(STDIN)


def _is_readable() -> bool:
    """It may be closed or, as `nohup` leaves it, open only for writing."""
    try:
        return fcntl.fcntl(STDIN, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
    except OSError:
        return False


def _has_begun(within: float | None) -> bool:
    return bool(select.select([STDIN], [], [], within)[0])


def _read_all() -> str:
    data = bytearray()
    while _has_begun(None) and (chunk := os.read(STDIN, 1 << 20)):
        data += chunk
        if len(data) > MAX_PROMPT:
            raise PawlError("Standard input is over 32 MB. Put it in a file, and name the file in the prompt.")
    return _text(data)


def _text(data: bytearray) -> str:
    try:
        decoder = Decoder("Standard input", bytes(data))
    except ToolFailure:
        raise PawlError("Standard input is binary, not text. If it is an image or a PDF, attach it with -f.") from None
    return decoder.decode(bytes(data)) + decoder.decode(b"")


@contextmanager
def forwarding(deliver: Callable[[str], None], warn: Callable[[str], None]) -> Iterator[None]:
    """Hands on what arrives while the block runs."""
    loop, data = asyncio.get_running_loop(), bytearray()
    timer: asyncio.TimerHandle | None = None

    def flush() -> None:
        if timer:
            timer.cancel()
        pending = data.copy()
        data.clear()
        try:
            if (text := _text(pending)).strip():
                deliver(text)
        except PawlError as error:
            warn(f"Late input was left out. {error}")

    def read() -> None:
        nonlocal timer
        data.extend(chunk := os.read(STDIN, 1 << 20))
        if not chunk:
            loop.remove_reader(STDIN)
        if not chunk or len(data) > MAX_PROMPT // 2:
            flush()
        else:
            if timer:
                timer.cancel()
            timer = loop.call_later(PAUSE, flush)

    loop.add_reader(STDIN, read)
    try:
        yield
    finally:
        loop.remove_reader(STDIN)
        flush()
