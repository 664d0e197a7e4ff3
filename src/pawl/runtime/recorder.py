"""The one way in which a session's state changes: to the journal, then the transcript, then the listeners."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from pawl.core.entries import Entry
from pawl.core.events import Event
from pawl.core.secrets import Secrets
from pawl.core.turns import replay
from pawl.ports import Journal

Listener = Callable[[Event], None]
E = TypeVar("E", bound=Entry)


class Recorder:
    def __init__(self, journal: Journal | None = None, secrets: Secrets | None = None) -> None:
        self.journal = journal
        self.session = journal.id if journal else ""
        self.transcript = replay(journal.recent() if journal else [])
        self._secrets = secrets or Secrets()
        self.mask = self._secrets.mask
        self._listeners: tuple[Listener, ...] = ()

    def listen(self, listener: Listener) -> Callable[[], None]:
        """`listener` is called on the event loop, so it must not block. Returns the function that removes it."""
        self._listeners += (listener,)

        def leave() -> None:
            self._listeners = tuple(other for other in self._listeners if other is not listener)

        return leave

    def publish(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception as error:  # A broken display must not cost the work.
                asyncio.get_running_loop().call_exception_handler({"message": "A listener failed", "exception": error})

    def record(self, entry: E, *, durable: bool = False) -> E:
        """Stamps the time, and returns the entry as it was stored."""
        entry = self._storable(entry if entry.time else replace(entry, time=time.time()))
        if self.journal:
            self.journal.append(entry, durable=durable)
        self.transcript.apply(entry)
        self.publish(entry)
        return entry

    def _storable(self, entry: E) -> E:
        try:
            stored, mended = msgspec.json.encode(entry).decode(), False
        except (UnicodeEncodeError, TypeError):  # A file name that is not UTF-8, or a tool's details that are not JSON.
            import json

            stored, mended = json.dumps(msgspec.to_builtins(entry, enc_hook=str), ensure_ascii=False), True
        if mended or self._secrets.found_in(stored):
            return msgspec.json.decode(self.mask(stored), type=type(entry))
        return entry
