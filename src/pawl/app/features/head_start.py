"""Walks the project for its first snapshot while the model is at work, so that no shell command waits for that."""

import asyncio

from pawl.app.features.base import Feature
from pawl.core.events import Event
from pawl.core.stream import StepStart, StreamEnd, ToolInputStart

IDLE = 0.5  # Seconds that one request has taken. A model that answers sooner leaves no time to spare.


class HeadStart(Feature):
    _timer: asyncio.TimerHandle | None = None

    async def open(self) -> None:
        self._leave = self.session.listen(self._hear)

    async def close(self) -> None:
        self._stand_down()

    def _hear(self, event: Event) -> None:
        if isinstance(event, ToolInputStart) and event.name == "bash":
            self._walk()
        elif isinstance(event, StepStart) and "bash" in self.session.processor.toolbox.tools:
            self._stand_down()
            self._timer = asyncio.get_running_loop().call_later(IDLE, self._walk)
        elif isinstance(event, StreamEnd):
            self._stand_down()

    def _stand_down(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _walk(self) -> None:
        self._leave()
        if self.session.snapshots:
            self.session.snapshots.prepare()
