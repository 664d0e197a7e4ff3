"""A worker: one process that takes attempts from Temporal."""

import asyncio
import fcntl
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from datetime import timedelta
from itertools import count
from pathlib import Path

from temporalio.worker import Worker

from pawl import __version__
from pawl.core.errors import PawlError
from pawl.faces.batch.git import remove
from pawl.faces.batch.runner import Runner
from pawl.faces.fleet.activity import Attempts, Log
from pawl.faces.fleet.connect import connect, credentials, postgres_url, task_environment
from pawl.faces.fleet.database import FleetDatabase, SharedPauses
from pawl.faces.fleet.workflow import TaskWorkflow
from pawl.faces.text import one_line


async def serve(
    address: str | None, postgres: str | None, queue: str, jobs: int, work: Path, stop: asyncio.Event, log: Log
) -> None:
    url, client = postgres_url(postgres), await connect(address)
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # It would repeat our log, with tracebacks.
    with closing(FleetDatabase(url)) as database:
        async with _own_folder(work) as folder:
            runner = Runner(folder, task_environment(), SharedPauses(database.store.db), *credentials(url))
            runner.project.model(None)  # A worker with no key would take every task, and fail it.
            worker = Worker(
                client,
                task_queue=queue,
                workflows=[TaskWorkflow],
                activities=[Attempts(database, runner, log).attempt],
                build_id=__version__,  # Or every module that is loaded would be hashed for one.
                max_concurrent_activities=jobs,
                max_heartbeat_throttle_interval=timedelta(seconds=0.25),  # So that no beat is held back.
                max_cached_workflows=0,  # A cached workflow waits for its worker, which may be dead.
                disable_eager_activity_execution=True,  # It would let a task jump the queue.
                debug_mode=True,  # Or a worker that is held up for two seconds reports a deadlock in the workflow.
            )
            log(f"Working for queue {queue!r}, {jobs} tasks at once, in {folder}.", None)
            running, stopping = asyncio.create_task(worker.run()), asyncio.create_task(stop.wait())
            await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
            stopping.cancel()
            try:
                await asyncio.gather(running, worker.shutdown())
            except RuntimeError as error:
                why = one_line(str(error.__cause__ or error), 400)
                raise PawlError(f"Temporal refused this worker: {why}") from None


@asynccontextmanager
async def _own_folder(work: Path) -> AsyncIterator[Path]:
    """The first that no other worker has. So machines that are alike use the same path, and prompts stay cached."""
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
