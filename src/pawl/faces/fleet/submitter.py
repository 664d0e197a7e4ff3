"""Hands a batch to the fleet, and collects its results. It holds nothing that a later one could not find again."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from datetime import timedelta
from functools import partial
from typing import TypeVar

from msgspec import Struct
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ActivityError, RetryState, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from pawl.core.errors import JournalError, PawlError
from pawl.faces.batch.progress import Progress
from pawl.faces.batch.results import Result, ResultsFile
from pawl.faces.fleet.connect import connect, postgres_url
from pawl.faces.fleet.database import FleetDatabase
from pawl.faces.fleet.workflow import MAX_ATTEMPTS, TaskWorkflow
from pawl.faces.formatting import plural
from pawl.faces.text import one_line

AT_ONCE = 32  # Calls to Temporal, and tasks or results in one statement.
POLL = 0.25
CANCELLING = 15.0
OUTAGE = 600.0  # Seconds that a server may be away before the submitter leaves.
REFUSALS = (
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
)
GIVEN_UP = f"{MAX_ATTEMPTS} attempts were lost or given up. The workers' logs say why."

T = TypeVar("T")


class Settings(Struct, frozen=True):
    temporal: str
    postgres: str | None
    queue: str
    auto: bool
    takeover: float


class Submitter:
    def __init__(self, results: ResultsFile, settings: Settings, progress: Progress) -> None:
        self._results, self._batch, self._settings, self._progress = results, results.batch, settings, progress
        self._pending = {task.session(self._batch): task for task in progress.pending.values()}
        self._given_up: list[str] = []

    async def run(self, *, watch: bool) -> None:
        progress, settings = self._progress, self._settings
        async with self._servers() as (client, database):
            await self._check_queue(client)
            progress.max_cost = await database.open_batch(self._batch, progress.max_cost, settings.auto)
            self._results.begin()
            submitted: dict[str, bool] = {}
            for sessions in _groups(list(self._pending)):
                tasks = {session: self._pending[session] for session in sessions}
                submitted |= await _patiently(partial(database.submit, self._batch, tasks))
            progress.say(f"Batch {self._batch} has {plural(len(submitted), 'task')} on queue {settings.queue!r}.")
            await self._collect(database)
            progress.start_clock()
            if watch:
                await self._watch(client, database, submitted)
            else:
                await self._start_all(client, submitted)
                progress.say("Run the same command without --detach to collect the results.")

    async def cancel(self) -> None:
        if self._results.is_new:
            raise PawlError(f"{self._results.path} has no batch to cancel. Give its --out, or its id with --batch.")
        async with self._servers() as (client, database):
            for sessions in _groups(unfinished := await database.unfinished(self._batch)):
                await asyncio.gather(*(_if_there(_handle(client, session).cancel) for session in sessions))
            try:
                await asyncio.wait_for(self._await_all(client, unfinished), self._settings.takeover + CANCELLING)
                state = "has stopped"
            except TimeoutError:
                state = "stops when its workers hear of it"
            advice = "Without --cancel, the same command goes on with them."
            self._progress.say(f"Batch {self._batch} {state}, with {len(unfinished)} unfinished. {advice}", None)

    @asynccontextmanager
    async def _servers(self) -> AsyncIterator[tuple[Client, FleetDatabase]]:
        with closing(FleetDatabase(postgres_url(self._settings.postgres))) as database:
            if not self._results.is_new and not await database.has_batch(self._batch):  # It would all be done again.
                remedy = "Check the id and the database or, to start anew, choose another --out and no --batch."
                raise PawlError(f"This Postgres has no batch {self._batch}. {remedy}")
            try:
                yield await connect(self._settings.temporal), database
            except RPCError as error:
                raise PawlError(f"Temporal at {self._settings.temporal} says: {one_line(error.message, 300)}") from None

    async def _check_queue(self, client: Client) -> None:
        queue, kind = self._settings.queue, TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
        request = DescribeTaskQueueRequest(
            namespace=client.namespace, task_queue=TaskQueue(name=queue), task_queue_type=kind
        )
        if not (await client.workflow_service.describe_task_queue(request, retry=True)).pollers:
            self._progress.say(f"No worker is on queue {queue!r} yet. The tasks wait for a `pawl worker`.", "yellow")

    async def _start_all(self, client: Client, submitted: dict[str, bool]) -> None:
        for sessions in _groups(list(submitted)):
            starts = (partial(self._start, client, session, failed=submitted[session]) for session in sessions)
            await asyncio.gather(*map(_patiently, starts))

    async def _start(self, client: Client, session: str, *, failed: bool) -> None:
        """A workflow that the task has already stays, unless it will never run the task."""
        queue, takeover = self._settings.queue, self._settings.takeover

        async def start(policy: WorkflowIDConflictPolicy) -> None:
            await client.start_workflow(
                TaskWorkflow.run,
                args=[session, takeover],
                id=_workflow(session),
                task_queue=queue,
                id_conflict_policy=policy,
                task_timeout=timedelta(seconds=min(takeover, 60)),
            )

        try:
            await start(WorkflowIDConflictPolicy.FAIL)
        except WorkflowAlreadyStartedError:
            old = (await _handle(client, session).describe()).raw_description
            about_to_end = failed or old.workflow_extended_info.cancel_requested
            on_an_idle_queue = old.workflow_execution_info.task_queue != queue and not old.pending_activities
            if about_to_end or on_an_idle_queue:
                await start(WorkflowIDConflictPolicy.TERMINATE_EXISTING)

    async def _watch(self, client: Client, database: FleetDatabase, submitted: dict[str, bool]) -> None:
        """Results come from Postgres as they appear. Temporal tells when there will be no more."""

        async def see_through() -> None:
            await self._start_all(client, submitted)
            await self._await_all(client, list(submitted))

        ended = asyncio.create_task(see_through())
        try:
            while self._pending and not ended.done():
                await asyncio.wait([ended], timeout=POLL + len(self._pending) / 5000)
                await _patiently(partial(self._collect, database))
            if self._pending:
                ended.result()
                await _patiently(partial(self._collect, database))
        finally:
            ended.cancel()
        for session in self._given_up:
            if task := self._pending.pop(session, None):
                self._progress.finish(Result(id=task.id, reason="error", text=GIVEN_UP, session=session))

    async def _await_all(self, client: Client, sessions: list[str]) -> None:
        for session in sessions:
            try:
                if session in self._pending:
                    await _if_there(_handle(client, session).result)
            except WorkflowFailureError as failure:
                cause = failure.cause  # Otherwise someone has cancelled it.
                if isinstance(cause, ActivityError) and cause.retry_state == RetryState.MAXIMUM_ATTEMPTS_REACHED:
                    self._given_up.append(session)

    async def _collect(self, database: FleetDatabase) -> None:
        ended = await database.ended(self._pending)
        self._progress.cost, self._progress.running = database.cost(self._batch), await database.under_way(self._batch)
        for sessions in _groups(ended):
            for result in await database.results(sessions):
                self._progress.finish(result)
                del self._pending[result.session]


async def _if_there(call: Callable[[], Awaitable[object]]) -> None:
    """A workflow may never have been started, or have ended, or be past its retention."""
    try:
        await _patiently(call)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


async def _patiently(call: Callable[[], Awaitable[T]]) -> T:
    deadline = None
    while True:
        try:
            return await call()
        except (RPCError, JournalError) as error:
            now = asyncio.get_running_loop().time()
            deadline = deadline or now + OUTAGE
            if now > deadline or (isinstance(error, RPCError) and error.status in REFUSALS):
                raise
        await asyncio.sleep(1)


def _workflow(session: str) -> str:
    return f"pawl-{session}"


def _handle(client: Client, session: str) -> WorkflowHandle[TaskWorkflow, None]:
    return client.get_workflow_handle(_workflow(session))


def _groups(items: Sequence[str]) -> list[Sequence[str]]:
    return [items[at : at + AT_ONCE] for at in range(0, len(items), AT_ONCE)]
