"""Tells the editor how full the window is, and what the session has cost with its subagents."""

import asyncio
from collections import defaultdict

from acp import schema as s

from pawl.app.account import Line
from pawl.app.pricing import total_price
from pawl.app.session import AgentSession
from pawl.core.parts import Usage
from pawl.faces.acp.outbox import Outbox


class Meter:
    def __init__(self, session: AgentSession, outbox: Outbox) -> None:
        self._session, self._outbox = session, outbox
        self._unpriced: dict[str, list[Usage]] = defaultdict(list)
        self._cost: float | None = None
        self._due = False

    def charge(self, line: Line) -> None:
        if line.usage:
            self._unpriced[line.model].append(line.usage)
        self.show()

    def show(self) -> None:
        if not self._due:
            self._due = True
            self._outbox.put(self._reading)

    async def _reading(self) -> s.UsageUpdate:
        session, self._due = self._session, False
        unpriced, self._unpriced = self._unpriced, defaultdict(list)
        for model, usages in unpriced.items():
            if (cost := await asyncio.to_thread(total_price, session.project, model, usages)) is not None:
                self._cost = (self._cost or 0.0) + cost
        window = session.transcript.fit(await session.model.window())
        spent = None if self._cost is None else s.Cost(amount=self._cost, currency="USD")
        return s.UsageUpdate(used=session.transcript.tokens, size=window.context, cost=spent)
