"""Adds up what a session and its subagents have used."""

import asyncio
from collections.abc import Callable, Iterable

from pawl.app.pricing import price
from pawl.app.wiring import Project
from pawl.core.entries import Compacted
from pawl.core.events import Event
from pawl.core.messages import Reply
from pawl.core.parts import Usage


class Meter:
    def __init__(self, project: Project, changed: Callable[[], None]) -> None:
        self._project, self._changed = project, changed
        self._unpriced: list[tuple[str, Usage]] = []
        self._pricing: asyncio.Task[None] | None = None
        self.usage = Usage()
        self.cost: float | None = None

    @property
    def sent(self) -> int:
        return self.usage.input + self.usage.cache_read + self.usage.cache_write

    def count(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Reply | Compacted) and event.usage != Usage():
                self.usage += event.usage
                self._unpriced.append((event.model if isinstance(event, Reply) else event.facts.model, event.usage))
        if self._unpriced and (self._pricing is None or self._pricing.done()):
            self._pricing = asyncio.create_task(self._price())

    async def _price(self) -> None:
        """In a thread, because the list of prices is slow to load. Each request by itself: rates depend on its size."""
        while batch := self._unpriced:
            self._unpriced = []
            for dollars in await asyncio.to_thread(self._prices, batch):
                self.cost = self.cost if dollars is None else (self.cost or 0) + dollars
            self._changed()

    def _prices(self, requests: list[tuple[str, Usage]]) -> list[float | None]:
        return [price(self._project, model, usage) for model, usage in requests]
