"""A command's output: both its ends, in bounded memory."""

from collections.abc import Callable

from pawl.ports import Shelf

KEPT = 2_000_000  # Bytes of each end.


class Capture:
    def __init__(self) -> None:
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = KEPT - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-KEPT]

    def last(self, limit: int) -> str:
        """The newest output, in at most `limit` bytes."""
        newest = (self._head[-limit:] + self._tail[-limit:])[-limit:]
        return _text(newest).encode()[-limit:].decode(errors="ignore")

    def within(self, limit: int, shelf: Shelf, censor: Callable[[str], str] = str) -> tuple[str, str | None]:
        """The output in at most `limit` bytes and, if it had to be cut, the path of a fuller copy."""
        lost = self.size - len(self._head) - len(self._tail)
        text = censor(_text(self._head + (f"\n[{lost:,} bytes not kept]\n".encode() if lost else b"") + self._tail))
        data = text.encode()
        if len(data) <= limit:
            return text, None
        try:
            path = shelf.keep(text)
            copy = f"Read or search {'more' if lost else 'all'} of it in {path}"
        except OSError as error:
            path, copy = None, f"No copy could be kept: {error.strerror}"
        gap = f"\n[... cut from {self.size:,} bytes. {copy} ...]\n"
        # Errors and summaries come last, so the end gets most of the room.
        third = max(1, (limit - len(gap.encode())) // 3)
        head, tail = data[:third], data[-2 * third :]
        # Whole lines, unless that would cost much of the room.
        head = head[:at] if (at := head.rfind(b"\n", third // 2)) > 0 else head
        tail = tail[tail.find(b"\n", 0, third) + 1 :]
        return head.decode(errors="ignore") + gap + tail.decode(errors="ignore"), path


def _text(data: bytearray) -> str:
    # Some servers refuse a NUL, and it would make the copy a binary file.
    return data.decode(errors="replace").replace("\0", "\N{SYMBOL FOR NULL}")
