"""`--trace`: each event on a line of its own, as it happens."""

import time

import msgspec

from pawl.core.calls import CallMoved
from pawl.core.events import CallProgress, Event
from pawl.core.messages import Timed
from pawl.core.stream import Wire
from pawl.core.verdict import Verdict
from pawl.faces.cli.outbox import Outbox
from pawl.faces.text import one_line

WIDTH = 400


class Tracer:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox, self._start = outbox, time.monotonic()

    def __call__(self, event: Event) -> None:
        layer, text = _describe(event)
        self._outbox.err(f"{time.monotonic() - self._start:8.3f} {layer:7} {one_line(text, WIDTH)}", "dim")


def _describe(event: Event) -> tuple[str, str]:
    if isinstance(event, Wire):
        return "wire", event.text
    if isinstance(event, CallMoved):
        return "call", f"{event.key} {event.name} → {event.state}"
    fields = msgspec.to_builtins(event)
    kind = fields.pop("type")
    shown = (f"{name}={msgspec.json.encode(value).decode()}" for name, value in fields.items() if name != "time")
    text = " ".join([kind, *shown])
    if isinstance(event, Verdict):
        return "verdict", text
    if isinstance(event, Timed):
        return "journal", text
    return "call" if isinstance(event, CallProgress) else "event", text
