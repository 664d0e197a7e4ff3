"""A task on a fleet. All that outlasts an attempt is in Postgres, and each attempt makes its working copy anew."""

from contextlib import suppress
from functools import partial

from pawl.core.errors import JournalError
from pawl.core.verdict import Stop
from pawl.faces.batch.copy import WorkingCopy
from pawl.faces.batch.mirrors import Mirrors
from pawl.faces.batch.results import Result
from pawl.faces.batch.site import Site
from pawl.faces.fleet.courier import Courier, Dispatch, news_of_move
from pawl.faces.fleet.depot import Depot, Order
from pawl.ports import Journal
from pawl.runtime.budget import Budget, Limits


class FleetSite(Site):
    def __init__(self, order: Order, depot: Depot, mirrors: Mirrors) -> None:
        super().__init__(order.task, order.batch, depot.store, _BatchBudget(order, depot), auto=order.auto)
        self._depot, self._mirrors = depot, mirrors
        self.courier: Courier | None = None

    def claim(self, directory: str) -> Journal:
        journal = super().claim(directory)
        self._lease = self._depot.store.held[journal.id].lease
        return journal

    async def furnish(self, copy: WorkingCopy, *, begun: bool) -> str:
        task, cargo = self.task, await self._depot.cargo(self.session)
        base = await self._mirrors.commit(self.batch, task.repo, cargo.base or task.rev)
        await copy.create(self._mirrors.path(task.repo), base, cargo.patches)
        if cargo.base is None:  # The branch may have moved by the time that a successor looks.
            await self._depot.ship(self._lease, self.session, base, b"", [])
        self.courier = Courier(self._depot, self._lease, self.session, copy)
        await self.courier.begin()
        self.features = [partial(Dispatch, courier=self.courier)]
        return news_of_move(copy.files, cargo.left_behind) if begun else ""

    def spend(self, total: float) -> None:
        with suppress(JournalError):  # The journal's next entry meets the same fault, and ends the attempt.
            self._depot.spend(self.session, total)

    async def keep(self, result: Result) -> None:
        await self._depot.keep(self._lease, result)


class _BatchBudget(Budget):
    """Counts what every worker has spent."""

    def __init__(self, order: Order, depot: Depot) -> None:
        super().__init__(Limits(cost=order.max_cost))
        self._cost = partial(depot.cost, order.batch)

    def spent(self) -> Stop | None:
        if self.limits.cost is not None:
            self.cost = self._cost()
        return super().spent()
