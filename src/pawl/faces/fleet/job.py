"""A task on a fleet. All that outlasts an attempt is in Postgres, and each attempt makes its working copy anew."""

from contextlib import suppress
from functools import partial

from pawl.core.errors import JournalError
from pawl.core.verdict import Stop
from pawl.faces.batch.job import Job
from pawl.faces.batch.mirrors import Mirrors
from pawl.faces.batch.results import Result
from pawl.faces.batch.working_copy import WorkingCopy
from pawl.faces.fleet.database import Assignment, FleetDatabase
from pawl.faces.fleet.file_sync import FileSync, SyncAfterCalls, news_of_move
from pawl.ports import Journal
from pawl.runtime.budget import Budget, Limits


class FleetJob(Job):
    def __init__(self, assignment: Assignment, database: FleetDatabase, mirrors: Mirrors) -> None:
        budget = _BatchBudget(assignment, database)
        super().__init__(assignment.task, assignment.batch, database.store, budget, auto=assignment.auto)
        self._database, self._mirrors = database, mirrors
        self.sync: FileSync | None = None

    def open_journal(self, directory: str) -> Journal:
        journal = super().open_journal(directory)
        self._lease = self._database.store.held[journal.id].lease
        return journal

    async def prepare_copy(self, copy: WorkingCopy, *, begun: bool) -> str:
        task, saved = self.task, await self._database.saved_files(self.session)
        base = await self._mirrors.commit(self.batch, task.repo, saved.base or task.rev)
        await copy.create(self._mirrors.path(task.repo), base, saved.patches)
        if saved.base is None:  # The branch may have moved by the time that a successor looks.
            await self._database.save_files(self._lease, self.session, base, b"", [])
        self.sync = FileSync(self._database, self._lease, self.session, copy)
        await self.sync.begin()
        self.features = [partial(SyncAfterCalls, sync=self.sync)]
        return news_of_move(copy.files, saved.left_behind) if begun else ""

    def record_cost(self, total: float) -> None:
        with suppress(JournalError):  # The journal's next entry meets the same fault, and ends the attempt.
            self._database.record_cost(self.session, total)

    async def save_result(self, result: Result) -> None:
        await self._database.save_result(self._lease, result)


class _BatchBudget(Budget):
    """Counts what every worker has spent."""

    def __init__(self, assignment: Assignment, database: FleetDatabase) -> None:
        super().__init__(Limits(cost=assignment.max_cost))
        self._cost = partial(database.cost, assignment.batch)

    def spent(self) -> Stop | None:
        if self.limits.cost is not None:
            self.cost = self._cost()
        return super().spent()
