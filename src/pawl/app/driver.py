"""Drives a session for a person, who may send another prompt or interrupt at any moment."""

import asyncio
from collections.abc import Awaitable

from pawl.core.entries import Stopped
from pawl.runtime.session import Session


class Driver:
    """Holds one piece of work at a time, which can be more than a run.

    A command fills in its template before its run begins. A prompt that is steered after the run, but before the work
    is seen to be over, gets another run.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self.task: asyncio.Task[Stopped] | None = None  # The present work, or the last.
        self._interrupted = False

    @property
    def busy(self) -> bool:
        return self._session.busy or (self.task is not None and not self.task.done())

    def start(self, work: Awaitable[Stopped]) -> "asyncio.Task[Stopped]":
        """Call it only when not `busy`. An interrupt ends the task with a `Stopped`, however early it comes."""
        self._interrupted = False
        self.task = asyncio.create_task(self._see_through(work))
        return self.task

    def interrupt(self) -> None:
        self._interrupted = self.busy
        if self._session.busy:
            self._session.interrupt()
        elif self.task:  # Not at once: a task that is cancelled before its first step runs none of its code.
            asyncio.get_running_loop().call_soon(self.task.cancel)

    async def stop(self) -> None:
        """Interrupts the work, and waits for its cleanup."""
        self.interrupt()
        await self.wait_if_interrupted()

    async def wait_if_interrupted(self) -> None:
        """Work that is being interrupted takes up no more prompts, so the next one waits for its end."""
        if not self._interrupted:
            return
        if self.task and not self.task.done():
            await asyncio.wait([self.task])
        else:
            await self._session.stop()  # A run that was begun elsewhere, such as a subagent's.

    async def _see_through(self, work: Awaitable[Stopped]) -> Stopped:
        try:
            stopped = await work
            while stopped.reason == "done" and not self._interrupted and self._session.has_late_prompt:
                stopped = await self._session.run()
        except asyncio.CancelledError:
            if not self._interrupted:
                raise
            return Stopped("interrupted")
        return stopped
