"""Temporal's activity: one attempt at a task, which goes on from wherever the last one stopped."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from temporalio import activity
from temporalio.exceptions import ApplicationError

from pawl.core.errors import PawlError
from pawl.faces.batch.runner import Runner
from pawl.faces.fleet.database import FleetDatabase
from pawl.faces.fleet.job import FleetJob
from pawl.faces.fleet.workflow import ACTIVITY
from pawl.faces.text import one_line

BEATS = 4  # In each span of silence that would lose the task.
FIRST_RETRY, LONGEST_RETRY = 0.5, 60  # Seconds after an attempt that was given up, as when Postgres is away.
Log = Callable[[str, str | None], None]


class Attempt:
    """Only its work is ever cancelled, and only once. So when it is `over`, nothing of it touches the working copy."""

    def __init__(
        self, database: FleetDatabase, runner: Runner, session: str, former: "Attempt | None", log: Log
    ) -> None:
        self._database, self._runner, self._session, self._log = database, runner, session, log
        self._job: FleetJob | None = None
        self._work = asyncio.create_task(self._run(former, activity.info().attempt))
        self.over = asyncio.create_task(self._clean_up(former))

    def cancel(self) -> None:
        if not self._work.cancelling():
            self._work.cancel()

    async def _run(self, former: "Attempt | None", number: int) -> None:
        if former:
            await asyncio.wait([former.over])
        if not (assignment := await self._database.assignment(self._session)):
            return
        name = f"{self._session}  {one_line(assignment.task.id, 60)}"
        self._log(f"{name}  {'begun' if number == 1 else f'taken over (attempt {number})'}", "dim")
        self._job = FleetJob(assignment, self._database, self._runner.mirrors)
        result = await self._runner.run(self._job)
        why = f": {one_line(result.text, 300)}" if result and not result.final else ""
        self._log(f"{name}  {result.reason if result else 'stopped at the cost limit'}{why}", None)

    async def _clean_up(self, former: "Attempt | None") -> bool:
        """Returns whether the work came to its end."""
        await asyncio.wait([self._work, former.over] if former else [self._work])
        if self._job and self._job.sync:
            await self._job.sync.idle()
        await self._runner.copy(self._session).remove()
        if self._work.cancelled():
            self._log(f"{self._session}  interrupted", "yellow")
            return False
        if error := self._work.exception():
            why = str(error) if isinstance(error, PawlError) else repr(error)
            self._log(f"{self._session}  given up: {one_line(why, 400)}", "yellow")
        return error is None


class Attempts:
    """Those that run in one worker."""

    def __init__(self, database: FleetDatabase, runner: Runner, log: Log) -> None:
        self._begin = partial(Attempt, database, runner, log=log)
        self._running: dict[str, Attempt] = {}

    @activity.defn(name=ACTIVITY)
    async def attempt(self, session: str) -> None:
        info = activity.info()
        if former := self._running.get(session):  # This worker fell silent, and has been given its own task again.
            former.cancel()
        attempt = self._running[session] = self._begin(session, former)
        attempt.over.add_done_callback(lambda _: self._forget(session, attempt))
        beat = info.heartbeat_timeout.total_seconds() / BEATS if info.heartbeat_timeout else None
        try:
            while not attempt.over.done():
                activity.heartbeat()
                await asyncio.wait([attempt.over], timeout=beat)
        finally:
            attempt.cancel()
            await asyncio.wait([attempt.over])
        if not attempt.over.result():
            delay = timedelta(seconds=min(FIRST_RETRY * 2 ** (info.attempt - 1), LONGEST_RETRY))
            # The cause stays in the log: an error's text may hold anything, and the history is to hold nothing.
            raise ApplicationError("The worker gave this attempt up. Its log says why.", next_retry_delay=delay)

    def _forget(self, session: str, attempt: Attempt) -> None:
        if self._running.get(session) is attempt:
            del self._running[session]
