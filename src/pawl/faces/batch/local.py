"""A batch on this machine. Its sessions are in the user's journal, and a working copy stays until its task ends."""

import asyncio
import os
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from pawl.app import sessions
from pawl.app.folders import output_folder
from pawl.core.errors import PawlError, SessionBusy, SessionNotFound
from pawl.faces.batch.bench import Bench, require_price
from pawl.faces.batch.copy import WorkingCopy
from pawl.faces.batch.git import remove
from pawl.faces.batch.pace import Holds
from pawl.faces.batch.progress import Progress
from pawl.faces.batch.results import Result
from pawl.faces.batch.site import Site
from pawl.faces.batch.spending import Spending
from pawl.faces.batch.tasks import Task
from pawl.ports import Store
from pawl.runtime.budget import Budget, Limits
from pawl.workspace.atomic import write_atomically

COPY_LOST = (
    "The working copy was lost, and has been made anew from the commit that the task starts at. None of your changes "
    "to files are in it. What your commands did elsewhere still stands."
)


class LocalBatch:
    def __init__(self, id: str, work: Path, progress: Progress, *, auto: bool) -> None:
        self.id, self.progress, self.auto = id, progress, auto
        self.bench, self.budget = Bench(work / id, os.environ, Holds()), Budget(Limits(cost=progress.max_cost))
        self.costs: dict[str, float] = {}  # Of the sessions that have begun and not ended.

    async def run(self, jobs: int) -> None:
        tasks = list(self.progress.pending.values())
        try:
            self._check_models(tasks)
            with closing(sessions.open_store()) as store:
                self._recall(store, tasks)
                line = iter(sorted(tasks, key=lambda task: task.session(self.id) not in self.costs))

                async def work() -> None:
                    for task in line:
                        await self._perform(LocalSite(task, self, store))

                try:
                    async with asyncio.TaskGroup() as group:
                        for _ in range(min(jobs, len(tasks))):
                            group.create_task(work())
                except* PawlError as errors:
                    raise errors.exceptions[0] from None
        finally:
            if not any(self.bench.folder.glob("ses_*")):
                await remove(self.bench.folder)

    def _check_models(self, tasks: list[Task]) -> None:
        """A missing key is one error now, and not one for each task."""
        project, limited = self.bench.project, self.budget.limits.cost is not None
        for name, variant, capped in {
            (task.model, task.variant, bool(task.max_cost)) for task in tasks if not task.agent
        }:
            model = project.model(name or project.agent(None).model, variant)
            if limited or capped:
                require_price(model)

    def _recall(self, store: Store, tasks: list[Task]) -> None:
        for task in tasks:
            with suppress(SessionNotFound):
                (spending := Spending(self.bench.project)).recall(store, task.session(self.id))
                self.costs[task.session(self.id)] = spending.cost
        self.budget.cost = self.progress.cost = self.progress.cost + sum(self.costs.values())

    async def _perform(self, site: "LocalSite") -> None:
        self.progress.running += 1
        try:
            if kept := site.kept():
                await self.bench.copy(site.session).remove()
            if result := kept or await self.bench.perform(site):
                self.progress.finish(result)
                self.costs.pop(site.session, None)
        except SessionBusy:
            self.progress.say(f"Session {site.session} is open in another pawl, so its task was left out.", "yellow")
        finally:
            self.progress.running -= 1


class LocalSite(Site):
    def __init__(self, task: Task, batch: LocalBatch, store: Store) -> None:
        super().__init__(task, batch.id, store, batch.budget, auto=batch.auto)
        self._batch = batch
        self._kept = output_folder() / self.session / "result.json"  # So it goes when the session is deleted.

    def kept(self) -> Result | None:
        """The result of a task whose line never reached the results file, or was lost from it."""
        try:
            return msgspec.json.decode(self._kept.read_bytes(), type=Result)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    async def furnish(self, copy: WorkingCopy, *, begun: bool) -> str:
        if begun and copy.reopen():
            return ""
        mirrors, task = self._batch.bench.mirrors, self.task
        await copy.create(mirrors.path(task.repo), await mirrors.commit(self.batch, task.repo, task.rev))
        return COPY_LOST if begun else ""

    def spend(self, total: float) -> None:
        costs = self._batch.costs
        self._batch.progress.cost += total - costs.get(self.session, 0.0)
        costs[self.session] = total

    async def keep(self, result: Result) -> None:
        try:
            if result.final:
                self._kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                await asyncio.to_thread(write_atomically, self._kept, msgspec.json.encode(result))
        except OSError as error:
            raise PawlError(f"{self._kept} cannot be written: {error.strerror}. Mend that, and run again.") from None
