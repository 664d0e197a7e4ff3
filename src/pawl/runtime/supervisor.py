"""Sees one run through to its `Stopped`, whatever ends it: a verdict, the time limit, an interrupt or an error."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from pawl.core.entries import Stopped, StopReason
from pawl.core.errors import JournalError, PawlError
from pawl.core.messages import Prompt
from pawl.core.verdict import Stop
from pawl.runtime.loop import Loop
from pawl.runtime.processor import Processor
from pawl.runtime.settle import settle

DISK_REMEDY = "Check that the disk has room and that you may write there, and continue the session."

Work = Callable[[Loop], Awaitable[Stop]]


class Supervisor:
    """It begins at once. `prompts` are queued, and join the history before the work."""

    def __init__(self, processor: Processor, loop: Loop, work: Work, prompts: Sequence[Prompt]) -> None:
        self._recorder, self._changes, self.loop = processor.recorder, processor.changes, loop
        self._seconds = seconds = loop.budget.limits.seconds
        self._ends = None if seconds is None else asyncio.get_running_loop().time() + seconds
        self._deadline: asyncio.Timeout | None = None
        self._interrupt: Stop | None = None
        self.steered = False
        self.task = asyncio.create_task(self._supervise(work, prompts))

    @property
    def has_late_prompt(self) -> bool:
        """One came after the last verdict, or during work that asks for none, such as a compaction."""
        return self.steered and not self._interrupt and bool(self._recorder.transcript.facts.queue)

    def interrupt(self, why: Stop) -> None:
        """An interrupt is the time limit, brought forward."""
        self._interrupt, self._ends = self._interrupt or why, 0
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def _supervise(self, work: Work, prompts: Sequence[Prompt]) -> Stopped:
        try:
            stop = await self._in_time(work, prompts)
            while stop.reason == "done" and self.has_late_prompt:
                self.steered = False  # One more pass for each, even if an advisor stops it before the prompt.
                stop = await self._in_time(Loop.run, ())
            return self._recorder.record(Stopped(stop.reason, stop.text))
        except PawlError as error:
            return self._give_up("error", str(error))
        except OSError as error:
            return self._give_up("error", f"{error}. {DISK_REMEDY}")
        except Exception as error:
            self._give_up("error", f"{type(error).__name__}: {error}")
            raise
        except asyncio.CancelledError:  # Whoever holds the task has cancelled it.
            self._give_up("interrupted")
            raise

    async def _in_time(self, work: Work, prompts: Sequence[Prompt]) -> Stop:
        deadline = asyncio.timeout_at(self._ends)
        try:
            async with deadline as self._deadline:
                return await self.loop.admit(prompts) or await work(self.loop)
        except TimeoutError:
            if not deadline.expired():
                raise
            return self._interrupt or Stop("max_time", f"The limit of {self._seconds:g} s was reached.")
        finally:
            self._deadline = None
            await self._changes.flush()

    def _give_up(self, reason: StopReason, cause: str = "") -> Stopped:
        """Listeners hear of the stop even when the journal can take no more."""
        stopped = Stopped(reason, self._recorder.mask(cause))
        with suppress(JournalError):
            settle(self._recorder)
            return self._recorder.record(stopped)
        self._recorder.publish(stopped)
        return stopped
