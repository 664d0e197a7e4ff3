"""Makes one provider's rate limit slow all tasks together."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pawl.core.parts import Failure, Usage
from pawl.core.retry import LONGEST_HINT
from pawl.core.stream import StepFinish, StreamError, StreamEvent
from pawl.core.window import Window
from pawl.ports import Model, Request

LIMITED = (429, 529)
USUAL_PAUSE = 1.0
FIRST_GAP, LONGEST_GAP = 0.05, 10.0
SLOWING, RECOVERY = 1.4, 0.99  # The gap between requests is multiplied by these, after a refusal and after a reply.


class Pauses:
    """Until when each provider is to be left alone. A fleet's workers share theirs."""

    def __init__(self) -> None:
        self._until: defaultdict[str, float] = defaultdict(float)

    def pause(self, provider: str, seconds: float) -> None:
        self._until[provider] = max(self._until[provider], _now() + seconds)

    def left(self, provider: str) -> float:
        return self._until[provider] - _now()


class Throttle:
    """After a refusal, all wait as long as it asks. Then they start one by one, or each would be refused again."""

    def __init__(self, provider: str, pauses: Pauses) -> None:
        self._provider, self._pauses = provider, pauses
        self._queue = asyncio.Lock()
        self._gap = self._last_start = self._last_refusal = 0.0

    async def wait(self) -> float:
        """Returns when the request may start, with the time."""
        async with self._queue:
            while (left := max(self._pauses.left(self._provider), self._last_start + self._gap - _now())) > 0:
                await asyncio.sleep(left)
            self._last_start = _now()
            return self._last_start

    def refused(self, failure: Failure, started: float) -> None:
        if failure.kind != "transient" or failure.status not in LIMITED or (failure.retry_after or 0) > LONGEST_HINT:
            return
        self._pauses.pause(self._provider, failure.retry_after or USUAL_PAUSE)
        if started > self._last_refusal:  # Requests that were under way together are one sign, not many.
            self._gap, self._last_refusal = min(max(SLOWING * self._gap, FIRST_GAP), LONGEST_GAP), _now()

    def answered(self) -> None:
        self._gap = self._gap * RECOVERY if self._gap > FIRST_GAP / 20 else 0.0


class ThrottledModel:
    def __init__(self, model: Model, throttle: Throttle) -> None:
        self.name, self._model, self._throttle = model.name, model, throttle

    async def window(self) -> Window:
        return await self._model.window()

    def price(self, usage: Usage) -> float | None:
        return self._model.price(usage)

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        started = await self._throttle.wait()
        async with aclosing(self._model.stream(request)) as events:
            async for event in events:
                if isinstance(event, StreamError):
                    self._throttle.refused(event.failure, started)
                elif isinstance(event, StepFinish):
                    self._throttle.answered()
                yield event


def _now() -> float:
    return asyncio.get_running_loop().time()
