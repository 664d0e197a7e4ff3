"""Prices for those who cannot wait for them: the list takes a quarter of a second to load."""

import asyncio
import threading
from contextlib import suppress

from pawl.app.pricing import price
from pawl.app.project import Project
from pawl.core.parts import Usage


class Prices:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._loads: dict[str, asyncio.Event] = {}

    def __call__(self, model: str, usage: Usage) -> float | None:
        """None if the price is unknown, or is not loaded yet."""
        return price(self._project, model, usage) if usage.cost is not None or self.at_hand(model) else None

    def at_hand(self, model: str) -> bool:
        has_rates = bool(self._project.config.model_settings(model).cost)
        return has_rates or (model in self._loads and self._loads[model].is_set())

    def load(self, model: str) -> asyncio.Event:
        """Begins to load the price, in a thread that no exit waits for. The event is set when that is over."""
        if model not in self._loads:
            self._loads[model] = asyncio.Event()
            threading.Thread(target=self._load, args=(model, asyncio.get_running_loop()), daemon=True).start()
        return self._loads[model]

    def _load(self, model: str, loop: asyncio.AbstractEventLoop) -> None:
        try:
            price(self._project, model, Usage(input=1))
        finally:
            with suppress(RuntimeError):  # The loop has ended meanwhile.
                loop.call_soon_threadsafe(self._loads[model].set)
