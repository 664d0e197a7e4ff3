"""All that differs between running a task on this machine and on a fleet."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.core.errors import SessionNotFound
from pawl.faces.batch.copy import WorkingCopy
from pawl.faces.batch.results import Result
from pawl.faces.batch.tasks import Task
from pawl.ports import Journal, Store
from pawl.runtime.budget import Budget


class Site(ABC):
    """Where one task keeps what must outlast an attempt, and what it shares with the rest of its batch."""

    def __init__(self, task: Task, batch: str, store: Store, budget: Budget, *, auto: bool) -> None:
        self.task, self.batch, self.store, self.budget, self.auto = task, batch, store, budget, auto
        self.session = task.session(batch)
        self.features: Sequence[Callable[[AgentSession], Feature]] = ()

    def claim(self, directory: str) -> Journal:
        try:
            return self.store.open(self.session)
        except SessionNotFound:
            return self.store.create(directory, title=self.task.id, id=self.session)

    @abstractmethod
    async def furnish(self, copy: WorkingCopy, *, begun: bool) -> str:
        """Makes the working copy ready. Returns what a model that has `begun` must be told of it, if anything."""

    @abstractmethod
    def spend(self, total: float) -> None:
        """Learns what the task has cost so far."""

    @abstractmethod
    async def keep(self, result: Result) -> None:
        """After this the task's working copy is not needed."""
