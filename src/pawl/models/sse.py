"""Server-sent events, from bytes that are split anywhere."""

import msgspec

MAX_EVENT = 64 << 20
BOM = b"\xef\xbb\xbf"


class EventTooLong(Exception):
    pass


class EventReader:
    """Gives each event's data. Every protocol repeats an event's name in its data, so only "error" needs keeping."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._after_cr = False
        self._fresh = True

    def feed(self, data: bytes) -> list[bytes]:
        if self._after_cr or b"\r" in data:
            data = self._with_plain_newlines(data)
        pending = self._pending
        unsearched = max(len(pending) - 1, 0)
        pending += data
        end = pending.rfind(b"\n\n", unsearched)
        if end < 0:
            if len(pending) > MAX_EVENT:
                raise EventTooLong(f"one event is longer than {MAX_EVENT >> 20} MB")
            return []
        whole = bytes(memoryview(pending)[:end])
        del pending[: end + 2]
        if self._fresh:
            whole, self._fresh = whole.removeprefix(BOM), False
        return _payloads(whole)

    def close(self) -> list[bytes]:
        """Some servers leave the blank line off their last event."""
        self._after_cr = False
        return self.feed(b"\n\n")

    def _with_plain_newlines(self, data: bytes) -> bytes:
        if not data:
            return data
        rest = data.removeprefix(b"\n") if self._after_cr else data
        self._after_cr = data.endswith(b"\r")
        return rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _payloads(events: bytes) -> list[bytes]:
    payloads = []
    usual: bytes | None = None  # What came before the data of the last plain event.
    for event in events.split(b"\n\n"):
        head, _, data = event.partition(b"data: ")
        if data and 10 not in data and (head == usual or _is_plain(head)):
            usual = head
            payloads.append(data)
        elif data := _any_payload(event):
            payloads.append(data)
    return payloads


def _is_plain(head: bytes) -> bool:
    return not head or (head.startswith(b"event:") and head.find(b"\n") == len(head) - 1 and b"error" not in head)


def _any_payload(event: bytes) -> bytes:
    lines, failed = [], False
    for line in event.split(b"\n"):
        field, _, value = line.partition(b":")
        if field in (b"data", b"error"):  # The second is not standard: llama-box sends it.
            lines.append(value.removeprefix(b" "))
        failed = failed or field == b"error" or (field == b"event" and value.strip() == b"error")
    data = b"\n".join(lines)
    return msgspec.json.encode({"type": "error", "error": data.decode(errors="replace")}) if failed else data
