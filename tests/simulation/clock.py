"""An event loop whose clock jumps over every wait, and which notices when nothing will ever happen again."""

import asyncio
import selectors


class Stuck(BaseException):
    pass


class _Jumping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise Stuck("every task waits, and no deadline is set")
        self.now += timeout
        return []


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Jumping()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now
