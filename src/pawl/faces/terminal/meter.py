"""Adds up what a session and its subagents have used."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable

from pawl.app.account import usage_of
from pawl.app.pricing import total_price
from pawl.app.project import Project
from pawl.core.entries import Compacted
from pawl.core.events import Event
from pawl.core.messages import Reply
from pawl.core.parts import Usage


class Meter:
    def __init__(self, project: Project, changed: Callable[[], None]) -> None:
        self._project, self._changed = project, changed
        self._unpriced: dict[str, list[Usage]] = defaultdict(list)  # By model.
        self._pricing: asyncio.Task[None] | None = None
        self.usage = Usage()
        self.cost: float | None = None

    def count(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Reply | Compacted) and (usage := usage_of(event)):
                self.usage += usage
                self._unpriced[event.model if isinstance(event, Reply) else event.facts.model].append(usage)
        if self._unpriced and (self._pricing is None or self._pricing.done()):
            self._pricing = asyncio.create_task(self._price())

    async def _price(self) -> None:
        """In a thread, because the list of prices is slow to load."""
        while self._unpriced:
            dollars = await asyncio.to_thread(total_price, self._project, *self._unpriced.popitem())
            if dollars is not None:
                self.cost = (self.cost or 0) + dollars
                self._changed()
