"""What the protocols' encoders share. An encoder is pure: a request in, a body out."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, ClassVar

import msgspec

from pawl.core.messages import Message
from pawl.core.parts import Native
from pawl.models.endpoint import Endpoint
from pawl.models.turns import Turn, is_seam, turns
from pawl.ports import Request

CACHE = {"type": "ephemeral"}


class _Settled:
    """The start of a history, encoded for good: each message with a comma after it."""

    def __init__(self) -> None:
        self.count = 0
        self.data = bytearray()


class Encoder:
    path: ClassVar[str]
    history_field: ClassVar[str] = "messages"
    headers: ClassVar[dict[str, str]] = {}
    version_first: ClassVar[bool] = False  # The protocol's bases are usually written without "/v1".

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def fields(self, request: Request) -> Native:
        """The body, but for the history. Fields that are None are left out."""
        raise NotImplementedError

    def messages(self, turns: Sequence[Turn]) -> list[Native]:
        raise NotImplementedError

    def preamble(self, request: Request) -> list[Native]:
        """Messages that go before the history."""
        return []

    def mark(self, messages: list[Native]) -> None:
        """Puts cache markers on the newest messages."""

    def body(self, request: Request) -> bytes:
        """Only the last two steps are encoded afresh: they carry the cache markers, and what follows can alter them."""
        history = request.history
        settled = request.memo.setdefault(f"{self.endpoint.name} {self.endpoint.protocol}", _Settled())
        seams = (at for at in range(len(history) - 1, settled.count, -1) if is_seam(history, at))
        if seam := next(islice(seams, 1, None), None):  # The last but one.
            settled.data += _items(self._messages(history, settled.count, seam))
            settled.count = seam
        newest = self._messages(history, settled.count, len(history))
        self.mark(newest)
        fields = _encode(merged(self.fields(request), self.endpoint.options))
        # The history is spliced in as bytes: "{fields" + ',"messages":[' + settled + "newest]" + "}".
        opening = b'%b,"%b":[%b' % (fields[:-1], self.history_field.encode(), _items(self.preamble(request)))
        return b"".join((opening, settled.data, memoryview(_encode(newest))[1:], b"}"))

    def _messages(self, history: Sequence[Message], start: int, end: int) -> list[Native]:
        return self.messages(turns(history[start:end], self.endpoint, opening=start == 0))


def merged(base: Native, over: Native) -> Native:
    """Objects merge, anything else replaces, and None removes."""
    result = base | over
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
    return {key: value for key, value in result.items() if value is not None}


def request_ends(messages: list[Native]) -> list[Native]:
    """The last message of this request and of the one before. A marker finds a cached prefix only close behind it."""
    ends = [
        message
        for message, after in zip(messages, [*messages[1:], {"role": "assistant"}], strict=True)
        if message["role"] != "assistant" and after["role"] == "assistant"
    ]
    return ends[-2:]


def _items(messages: list[Native]) -> bytes:
    return _encode(messages)[1:-1] + b"," if messages else b""


def _encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # A lone surrogate, as in the name of a file that is not UTF-8.
        import json

        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
