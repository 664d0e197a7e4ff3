"""A batch on this machine. Its sessions are in the user's journal, and a working copy stays until its task ends."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from pawl.app import sessions
from pawl.app.folders import output_folder
from pawl.core.errors import SessionBusy, SessionNotFound
from pawl.faces.batch.git import remove
from pawl.faces.batch.job import Job
from pawl.faces.batch.progress import Progress
from pawl.faces.batch.rate_limits import Pauses
from pawl.faces.batch.results import Result, ResultsFile, unwritable
from pawl.faces.batch.runner import Runner, require_price
from pawl.faces.batch.spending import Spending
from pawl.faces.batch.tasks import Task
from pawl.faces.batch.working_copy import WorkingCopy
from pawl.ports import Store
from pawl.runtime.budget import Budget, Limits
from pawl.workspace.atomic import write_atomically

COPY_LOST = (
    "The working copy was lost, and has been made anew from the commit that the task starts at. None of your changes "
    "to files are in it. What your commands did elsewhere still stands."
)


class LocalBatch:
    def __init__(self, results: ResultsFile, work: Path, progress: Progress, *, auto: bool) -> None:
        self._results, self.id, self.progress, self.auto = results, results.batch, progress, auto
        self.runner, self.budget = Runner(work / self.id, os.environ, Pauses()), Budget(Limits(cost=progress.max_cost))
        self.costs: dict[str, float] = {}  # Of the sessions that have begun and not ended.

    async def run(self, jobs: int) -> None:
        tasks = list(self.progress.pending.values())
        try:
            self._check_models(tasks)
            with closing(sessions.open_store()) as store:
                self._results.begin()
                self._recall_costs(store, tasks)
                begun_first = iter(sorted(tasks, key=lambda task: task.session(self.id) not in self.costs))
                async with asyncio.TaskGroup() as group:
                    for _ in range(min(jobs, len(tasks))):
                        group.create_task(self._work_through(begun_first, store))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            if not any(self.runner.folder.glob("ses_*")):
                await remove(self.runner.folder)

    async def _work_through(self, tasks: Iterator[Task], store: Store) -> None:
        for task in tasks:
            await self._run_job(LocalJob(task, self, store))

    def _check_models(self, tasks: list[Task]) -> None:
        """A missing key is one error now, and not one for each task."""
        project, limited = self.runner.project, self.budget.limits.cost is not None
        choices = {(task.model, task.variant, bool(task.max_cost)) for task in tasks if not task.agent}
        for name, variant, capped in choices:
            model = project.model(name or project.agent(None).model, variant)
            if limited or capped:
                require_price(model)

    def _recall_costs(self, store: Store, tasks: list[Task]) -> None:
        for task in tasks:
            session, spending = task.session(self.id), Spending(self.runner.project)
            with suppress(SessionNotFound):
                spending.recall(store, session)
                self.costs[session] = spending.cost
        self.budget.cost = self.progress.cost = self.progress.cost + sum(self.costs.values())

    async def _run_job(self, job: "LocalJob") -> None:
        self.progress.running += 1
        try:
            if saved := job.saved_result():
                await self.runner.copy(job.session).remove()
            if result := saved or await self.runner.run(job):
                self.progress.finish(result)
                self.costs.pop(job.session, None)
        except SessionBusy:
            self.progress.say(f"Session {job.session} is open in another pawl, so its task was left out.", "yellow")
        finally:
            self.progress.running -= 1


class LocalJob(Job):
    def __init__(self, task: Task, batch: LocalBatch, store: Store) -> None:
        super().__init__(task, batch.id, store, batch.budget, auto=batch.auto)
        self._batch = batch
        self._result_file = output_folder() / self.session / "result.json"  # So it goes when the session is deleted.

    def saved_result(self) -> Result | None:
        """The result of a task whose line never reached the results file, or was lost from it."""
        try:
            return msgspec.json.decode(self._result_file.read_bytes(), type=Result)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    async def prepare_copy(self, copy: WorkingCopy, *, begun: bool) -> str:
        if begun and copy.reopen():
            return ""
        mirrors, task = self._batch.runner.mirrors, self.task
        await copy.create(mirrors.path(task.repo), await mirrors.commit(self.batch, task.repo, task.rev))
        return COPY_LOST if begun else ""

    def record_cost(self, total: float) -> None:
        costs = self._batch.costs
        self._batch.progress.cost += total - costs.get(self.session, 0.0)
        costs[self.session] = total

    async def save_result(self, result: Result) -> None:
        if not result.final:
            return
        try:
            self._result_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            await asyncio.to_thread(write_atomically, self._result_file, msgspec.json.encode(result))
        except OSError as error:
            raise unwritable(self._result_file, error) from None
