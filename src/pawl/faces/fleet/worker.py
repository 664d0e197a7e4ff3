"""A worker: it takes attempts from Temporal, and runs each as a local batch would."""

import asyncio
import fcntl
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from datetime import timedelta
from itertools import count
from pathlib import Path

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from pawl import __version__
from pawl.core.errors import PawlError
from pawl.faces.batch.bench import Bench
from pawl.faces.batch.git import remove
from pawl.faces.fleet.connect import connect, credentials, postgres_url, task_environment
from pawl.faces.fleet.depot import Depot, SharedHolds
from pawl.faces.fleet.site import FleetSite
from pawl.faces.fleet.workflow import ACTIVITY, TaskWorkflow
from pawl.faces.text import one_line

BEATS = 4  # In each span of silence that would lose the task.
LONGEST_RETRY = 60
Log = Callable[[str, str | None], None]


class Attempts:
    def __init__(self, depot: Depot, bench: Bench, log: Log) -> None:
        self._depot, self._bench, self._log = depot, bench, log
        self._running: dict[str, asyncio.Task[None]] = {}

    @activity.defn(name=ACTIVITY)
    async def attempt(self, session: str) -> None:
        info, former = activity.info(), self._running.get(session)
        work = self._running[session] = asyncio.create_task(self._attempt(session, info.attempt, former))
        try:
            while not work.done():
                activity.heartbeat()
                await asyncio.wait([work], timeout=(info.heartbeat_timeout or timedelta(5)).total_seconds() / BEATS)
        finally:
            work.cancel()
            await asyncio.wait([work])
            if self._running.get(session) is work:
                del self._running[session]
            error = None if work.cancelled() else work.exception()
        if work.cancelled() or error:
            why = str(error) if isinstance(error, PawlError) else repr(error or "A later attempt has begun here.")
            self._log(f"{session}  attempt {info.attempt} given up: {one_line(why, 400)}", "yellow")
            delay = timedelta(seconds=min(2 ** (info.attempt - 2), LONGEST_RETRY))
            # The cause stays in the log: an error's text may hold anything, and the history is to hold nothing.
            raise ApplicationError("The worker gave this attempt up. Its log says why.", next_retry_delay=delay)

    async def _attempt(self, session: str, number: int, former: "asyncio.Task[None] | None") -> None:
        if former:  # This worker fell silent, and has been given its own task again.
            former.cancel()
            await asyncio.wait([former])
        if not (order := await self._depot.order(session)):
            return
        name = f"{session}  {one_line(order.task.id, 60)}"
        self._log(f"{name}  {'begun' if number == 1 else f'taken over (attempt {number})'}", "dim")
        try:
            result = await self._bench.perform(FleetSite(order, self._depot, self._bench.mirrors))
        finally:
            await self._bench.copy(session).remove()
        why = f": {one_line(result.text, 300)}" if result and not result.final else ""
        self._log(f"{name}  {result.reason if result else 'stopped at the cost limit'}{why}", None)


async def serve(
    address: str | None, postgres: str | None, queue: str, jobs: int, work: Path, stop: asyncio.Event, log: Log
) -> None:
    url, client = postgres_url(postgres), await connect(address)
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # It would repeat our log, with tracebacks.
    with closing(Depot(url)) as depot:
        async with _own_folder(work) as folder:
            bench = Bench(folder, task_environment(), SharedHolds(depot.store.db), *credentials(url))
            worker = Worker(
                client,
                task_queue=queue,
                workflows=[TaskWorkflow],
                activities=[Attempts(depot, bench, log).attempt],
                build_id=__version__,  # Or every module that is loaded would be hashed for one.
                max_concurrent_activities=jobs,
                max_heartbeat_throttle_interval=timedelta(seconds=1),
                max_cached_workflows=0,  # A cached workflow waits for its worker, which may be dead.
                disable_eager_activity_execution=True,  # It would let a task jump the queue.
                debug_mode=True,  # Or a pause of two seconds counts as a deadlock in the workflow.
            )
            log(f"Working for queue {queue!r}, {jobs} tasks at once, in {folder}.", None)
            running, stopping = asyncio.create_task(worker.run()), asyncio.create_task(stop.wait())
            await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
            stopping.cancel()
            try:
                await asyncio.gather(running, worker.shutdown())
            except RuntimeError as error:
                raise PawlError(
                    f"Temporal refused this worker: {one_line(str(error.__cause__ or error), 400)}"
                ) from None


@asynccontextmanager
async def _own_folder(work: Path) -> AsyncIterator[Path]:
    """The first that no other worker has. Machines that are set up alike use the same path, which keeps the cache."""
    for number in count(1):
        with (work / f"worker-{number}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            await remove(folder := work / f"worker-{number}")
            try:
                yield folder
            finally:
                await remove(folder)
            return
