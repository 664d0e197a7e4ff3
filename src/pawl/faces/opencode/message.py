"""One of opencode's messages. Each change to it is announced as one of opencode's events."""

import time
from collections.abc import Callable

from pawl.faces.opencode.shapes import Json, digest, millis

Emit = Callable[[str, Json], None]
"""Takes an event's type and properties. They may change later, so it encodes them at once or copies them."""


class Message:
    """`stamp` is its moment in microseconds. Ids follow from it alone, so they sort by time and never change."""

    def __init__(self, session: str, stamp: int, emit: Emit, **fields: object) -> None:
        self._session, self._emit = session, emit
        # opencode's ids are unique across sessions, and a fork has the stamps of its original.
        self._stem, self._tag = f"{stamp:014x}", digest(session)
        self.id = f"msg_{self._stem}0000{self._tag}"
        self.info: Json = {"id": self.id, "sessionID": session, "time": {"created": stamp // 1000}}
        self.parts: dict[int, Json] = {}  # By slot, which is their order.
        self.update(**fields)

    @property
    def whole(self) -> Json:
        return {"info": self.info, "parts": [self.parts[slot] for slot in sorted(self.parts)]}

    def update(self, **fields: object) -> None:
        self.info.update(fields)
        self._emit("message.updated", {"sessionID": self._session, "info": self.info})

    def complete(self, seconds: float, **fields: object) -> None:
        created = self.info["time"]["created"]
        self.update(time={"created": created, "completed": max(millis(seconds), created)}, **fields)

    def address(self, slot: int) -> Json:
        return {"id": f"prt_{self._stem}{slot:04x}{self._tag}", "sessionID": self._session, "messageID": self.id}

    def put(self, slot: int, fields: Json) -> None:
        part = self.address(slot) | fields
        if part != self.parts.get(slot):
            self.parts[slot] = part
            self._emit("message.part.updated", {"sessionID": self._session, "part": part, "time": millis(time.time())})

    def announce_text(self, slot: int, text: str) -> None:
        self._emit("message.part.delta", {**self._locate(slot), "field": "text", "delta": text})

    def drop(self, slot: int) -> None:
        self._emit("message.part.removed", self._locate(slot))
        del self.parts[slot]

    def remove(self) -> None:
        self._emit("message.removed", {"sessionID": self._session, "messageID": self.id})

    def _locate(self, slot: int) -> Json:
        return {"sessionID": self._session, "messageID": self.id, "partID": self.parts[slot]["id"]}
