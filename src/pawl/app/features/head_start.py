"""Gets ready for a session's first shell command while the model is still writing it."""

from pawl.app.features.base import Feature
from pawl.core.events import Event
from pawl.core.stream import ToolInputStart


class HeadStart(Feature):
    async def open(self) -> None:
        self._leave = self.session.listen(self._hear)

    def _hear(self, event: Event) -> None:
        if isinstance(event, ToolInputStart) and event.name == "bash":
            self._leave()
            if self.session.snapshots:
                self.session.snapshots.prepare()
