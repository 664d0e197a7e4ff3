"""The session processor: one reply's events in, one verdict out."""

import asyncio
from collections.abc import AsyncIterable, Iterable

from pawl.core.compaction import result_limit
from pawl.core.entries import Failed
from pawl.core.messages import Message
from pawl.core.parts import Failure
from pawl.core.stream import StreamEvent
from pawl.core.verdict import Tolerance, Verdict, decide
from pawl.core.window import Window
from pawl.ports import Shelf, Snapshots, Tool
from pawl.runtime.attempt import Attempt
from pawl.runtime.changes import ChangeLog
from pawl.runtime.gate import Gate
from pawl.runtime.recorder import Recorder
from pawl.runtime.scheduler import Scheduler
from pawl.runtime.toolbox import Toolbox


class Processor:
    """Usable alone: give it tools, then the events of each reply."""

    def __init__(
        self,
        tools: Iterable[Tool] = (),
        *,
        recorder: Recorder | None = None,
        gate: Gate | None = None,
        snapshots: Snapshots | None = None,
        shelf: Shelf | None = None,
        window: Window = Window(),
        tolerance: Tolerance = Tolerance(),
    ) -> None:
        self.recorder, self.gate = recorder or Recorder(), gate or Gate()
        self.toolbox, self.changes = Toolbox(tools, shelf), ChangeLog(self.recorder, snapshots)
        self.window, self.tolerance = window, tolerance

    @property
    def history(self) -> list[Message]:
        """What the next request should hold."""
        return self.recorder.transcript.history

    @property
    def real_window(self) -> Window:
        return self.recorder.transcript.fit(self.window)

    def verdict(self) -> Verdict:
        return decide(self.recorder.transcript, self.real_window, self.tolerance)

    async def process(self, events: AsyncIterable[StreamEvent], *, gate: Gate | None = None) -> Verdict:
        """Cancel it to interrupt: what was done is kept, and the step is settled before the cancellation goes on."""
        window = self.real_window
        limit = min(result_limit(self.recorder.transcript, window), self.tolerance.result_bytes)
        calls = Scheduler(self.recorder, self.toolbox, gate or self.gate, self.changes, limit)
        attempt = Attempt(self.recorder, calls, window.context)
        try:
            ending = await attempt.consume(events)
            if isinstance(ending, Failure):
                model = self.recorder.transcript.facts.model
                self.recorder.record(Failed(ending, model, self.window.context, attempt.started))
            else:
                attempt.commit(ending)
                if ending.reason not in ("refused", "repeating"):
                    await calls.finish()
        except asyncio.CancelledError:
            attempt.salvage()
            raise
        finally:
            await calls.close()
        return self.verdict()
