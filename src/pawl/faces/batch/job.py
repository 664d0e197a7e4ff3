"""All that differs between running a task on this machine and on a fleet."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.core.errors import SessionNotFound
from pawl.faces.batch.results import Result
from pawl.faces.batch.tasks import Task
from pawl.faces.batch.working_copy import WorkingCopy
from pawl.ports import Journal, Store
from pawl.runtime.budget import Budget


class Job(ABC):
    """One task of one batch, with the places where its journal, files, cost and result outlast an attempt."""

    def __init__(self, task: Task, batch: str, store: Store, batch_budget: Budget, *, auto: bool) -> None:
        self.task, self.batch, self.store, self.batch_budget, self.auto = task, batch, store, batch_budget, auto
        self.session = task.session(batch)
        self.features: Sequence[Callable[[AgentSession], Feature]] = ()

    def open_journal(self, directory: str) -> Journal:
        try:
            return self.store.open(self.session)
        except SessionNotFound:
            return self.store.create(directory, title=self.task.id, id=self.session)

    @abstractmethod
    async def prepare_copy(self, copy: WorkingCopy, *, begun: bool) -> str:
        """Returns what a model that has `begun` must be told of the working copy, if anything."""

    @abstractmethod
    def record_cost(self, total: float) -> None:
        """Given what the task has cost so far."""

    @abstractmethod
    async def save_result(self, result: Result) -> None:
        """After this the task's working copy is not needed."""
