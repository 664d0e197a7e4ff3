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
from temporalio.exceptions import ActivityError
from temporalio.service import RPCError, RPCStatusCode

from pawl.core.errors import JournalError, PawlError
from pawl.faces.batch.progress import Progress
from pawl.faces.batch.results import Result
from pawl.faces.fleet.connect import connect, postgres_url
from pawl.faces.fleet.depot import Depot
from pawl.faces.fleet.workflow import MAX_ATTEMPTS, TaskWorkflow
from pawl.faces.text import one_line

AT_ONCE = 32  # Calls to Temporal, and tasks or results in one statement.
POLL = 0.25
CANCELLING = 15.0
OUTAGE = 600.0  # Seconds that a server may be away before the submitter leaves. The batch itself waits for any time.
REFUSALS = (
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
)
GIVEN_UP = f"{MAX_ATTEMPTS} attempts were lost or given up. The workers' logs say why."

T = TypeVar("T")


class Terms(Struct, frozen=True):
    queue: str
    auto: bool
    takeover: float


class Submitter:
    def __init__(self, batch: str, address: str, postgres: str | None, terms: Terms, progress: Progress) -> None:
        self._batch, self._address, self._url = batch, address, postgres_url(postgres)
        self._terms, self._progress = terms, progress
        self._pending = {task.session(batch): task for task in progress.pending.values()}
        self._given_up: list[str] = []

    async def run(self, *, watch: bool) -> None:
        async with self._servers() as (client, depot):
            await self._check_queue(client)
            self._progress.max_cost = await depot.open_batch(self._batch, self._progress.max_cost, self._terms.auto)
            submitted: list[str] = []
            for sessions in _groups(list(self._pending)):
                tasks = {session: self._pending[session] for session in sessions}
                submitted += await _patiently(partial(depot.submit, self._batch, tasks))
            self._progress.say(f"Batch {self._batch} has {len(submitted)} of its tasks on queue {self._terms.queue!r}.")
            await self._collect(depot)
            self._progress.start_clock()
            if watch:
                await self._watch(client, depot, submitted)
            else:
                await self._start_all(client, submitted)
                self._progress.say("Run the same command without --detach to collect the results.")

    async def cancel(self) -> None:
        async with self._servers() as (client, depot):
            for sessions in _groups(unfinished := await depot.unfinished(self._batch)):
                await asyncio.gather(*(_if_there(_handle(client, session).cancel) for session in sessions))
            try:
                await asyncio.wait_for(self._await_all(client, unfinished), self._terms.takeover + CANCELLING)
                state = "has stopped"
            except TimeoutError:
                state = "stops when its workers hear of it"
            advice = "Without --cancel, the same command goes on with them."
            self._progress.say(f"Batch {self._batch} {state}, with {len(unfinished)} unfinished. {advice}", None)

    @asynccontextmanager
    async def _servers(self) -> AsyncIterator[tuple[Client, Depot]]:
        client = await connect(self._address)
        try:
            with closing(Depot(self._url)) as depot:
                yield client, depot
        except RPCError as error:
            raise PawlError(f"Temporal at {self._address} says: {one_line(error.message, 300)}") from None

    async def _check_queue(self, client: Client) -> None:
        queue, kind = self._terms.queue, TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
        request = DescribeTaskQueueRequest(
            namespace=client.namespace, task_queue=TaskQueue(name=queue), task_queue_type=kind
        )
        if not (await client.workflow_service.describe_task_queue(request, retry=True)).pollers:
            self._progress.say(f"No worker is on queue {queue!r} yet. The tasks wait for a `pawl worker`.", "yellow")

    async def _start_all(self, client: Client, sessions: list[str]) -> None:
        async def start(session: str) -> None:
            await client.start_workflow(
                TaskWorkflow.run,
                args=[session, self._terms.takeover],
                id=_workflow(session),
                task_queue=self._terms.queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                task_timeout=timedelta(seconds=min(self._terms.takeover, 60)),
            )

        for group in _groups(sessions):
            await asyncio.gather(*(_patiently(partial(start, session)) for session in group))

    async def _watch(self, client: Client, depot: Depot, submitted: list[str]) -> None:
        """Results come from Postgres as they appear. Temporal tells when there will be no more."""

        async def see_through() -> None:
            await self._start_all(client, submitted)
            await self._await_all(client, submitted)

        ended = asyncio.create_task(see_through())
        try:
            while self._pending and not ended.done():
                await asyncio.wait([ended], timeout=POLL + len(self._pending) / 5000)
                await _patiently(partial(self._collect, depot))
            if self._pending:
                ended.result()
                await _patiently(partial(self._collect, depot))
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
                if isinstance(failure.cause, ActivityError):  # Else someone has cancelled it.
                    self._given_up.append(session)

    async def _collect(self, depot: Depot) -> None:
        ended = await depot.ended(self._pending)
        self._progress.cost, self._progress.running = depot.cost(self._batch), await depot.under_way(self._batch)
        for sessions in _groups(ended):
            for result in await depot.results(sessions):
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
