"""A page of a text file of any size, read in constant memory, with directions to the next one."""

import asyncio
import os
from collections.abc import Sequence
from typing import BinaryIO

from pawl.core.errors import ToolFailure
from pawl.core.window import size
from pawl.workspace.text import BLOCK, Decoder, clip, encodable, unix

FOOTER = 160  # Bytes kept free for saying how to go on.
_COUNTED_BYTES = 8_000_000  # A larger file is not read to its end just to count its lines.


class Pager:
    def __init__(self, name: str, file: BinaryIO, head: bytes) -> None:
        self._name = name
        self._file = file
        self._decoder = Decoder(name, head)
        self._text = self._decoder.decode(head)  # What is decoded and not yet passed.
        self._line = 1  # The line at which `_text` begins.
        self._midline = False  # Some of that line has been passed.

    async def page(self, line: int, column: int, lines: int, room: int) -> tuple[str, bool]:
        """Numbered lines from a place on, in `room` bytes, and whether more follows. Lines and columns count from 1."""
        room -= FOOTER
        await self._go_to(line)
        await self._skip(column - 1)
        while len(self._text) <= room + 1 and await self._more():
            pass
        if not self._text and not self._midline:
            if line == 1:
                return "[The file is empty.]", False
            raise ToolFailure(f"{self._name} has only {self._line - 1} lines. Use a smaller offset.")
        window = encodable(unix(self._text[: room + 2]))
        available = window.removesuffix("\n").split("\n", lines)
        rows = [f"{number}|{text}" for number, text in enumerate(available[:lines], line)]
        whole = fitting(rows, room)
        following = line + whole
        notes = [] if self._decoder.encoding == "utf-8" else [f"Encoding: {self._decoder.encoding}."]
        more = whole < len(available)
        # A line that fits a page of its own is left for the next one. A longer one fills this page up.
        left = room - sum(size(row) + 1 for row in rows[:whole]) if more else 0
        if whole < len(rows) and (not whole or left > room // 2):
            rows[whole] = clip(rows[whole], left)
            column = (1 if whole else column) + len(rows[whole]) - len(f"{following}|")
            notes.append(f"Cut inside line {following}{await self._extent()}. Go on with offset={following} {column=}.")
            whole += 1
        elif more:
            notes.append(f"Lines {line}-{following - 1}{await self._extent()}. Go on with offset={following}.")
        elif line > 1 or column > 1:
            notes.append("End of file.")
        return "\n".join(rows[:whole] + ([f"[{' '.join(notes)}]"] if notes else [])), more

    async def _more(self) -> bool:
        block = self._file.read(BLOCK) or b""
        if block:
            await asyncio.sleep(0)
        self._text += (text := self._decoder.decode(block))
        return bool(block or text)

    async def _go_to(self, line: float) -> None:
        while self._line + (count := self._text.count("\n")) < line:
            self._line += count
            self._midline = not self._text.endswith("\n") if self._text else self._midline
            self._text = ""
            if not await self._more():
                self._line, self._midline = self._line + self._midline, False
                return
        self._text = self._text.split("\n", int(line) - self._line)[-1]
        self._line, self._midline = int(line), False

    async def _skip(self, columns: int) -> None:
        while columns:
            if "\n" in self._text[:columns] or not (self._text or await self._more()):
                raise ToolFailure(f"{self._name} has no such column in that line. Leave `column` out.")
            self._text, columns = self._text[columns:], max(columns - len(self._text), 0)
            self._midline = True

    async def _extent(self) -> str:
        if (length := os.fstat(self._file.fileno()).st_size) > _COUNTED_BYTES:
            return f" of a file of {length:,} bytes"
        await self._go_to(float("inf"))
        return f" of {self._line - 1} ({length:,} bytes)"


def fitting(rows: Sequence[str], room: int) -> int:
    """How many of the first rows fit, a line each."""
    if size("\n".join(rows)) < room:
        return len(rows)
    for count, row in enumerate(rows):
        if (room := room - size(row) - 1) < 0:
            return count
    return len(rows)
