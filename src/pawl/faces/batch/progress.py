"""Writes each result, and shows how far a batch has come."""

import asyncio
import shutil
import time
from collections import Counter
from collections.abc import Sequence

from pawl.faces.batch.results import Result, ResultsFile, WrittenResult
from pawl.faces.batch.tasks import Task
from pawl.faces.cli.outbox import Outbox
from pawl.faces.formatting import dollars, duration, plural
from pawl.faces.text import one_line

CLEAR = "\r\x1b[K"


class Progress:
    def __init__(self, tasks: Sequence[Task], results: ResultsFile, outbox: Outbox, max_cost: float | None) -> None:
        self._results, self._outbox, self.total, self.max_cost = results, outbox, len(tasks), max_cost
        finished = results.take_up({task.id for task in tasks})
        self.pending = {task.id: task for task in tasks if task.id not in finished}
        self.reasons: Counter[str] = Counter()
        self._checks: Counter[bool] = Counter()
        self._unpriced = False
        for line in finished.values():
            self._count(line)
        self.cost = sum(line.cost or 0.0 for line in finished.values())  # With what unfinished tasks have spent.
        self._skipped, self._began = len(finished), time.monotonic()
        self._backlog = 0  # Results that came while nobody watched. They say nothing about the pace.
        self.running = 0

    def say(self, text: str, colour: str | None = "dim") -> None:
        self.clear()
        self._outbox.err(text, colour)

    def clear(self) -> None:
        if self._outbox.terminal:
            self._outbox.err(CLEAR, None, end="")

    def finish(self, result: Result) -> None:
        self._results.add(result)
        del self.pending[result.id]
        self._count(result)
        check = "" if result.check is None else f", check {'passed' if result.check.passed else 'failed'}"
        why = "" if result.reason == "done" else f": {one_line(result.text, 300)}"
        left_out = f" ({plural(len(result.left_out), 'file')} too large for the patch)" if result.left_out else ""
        good = result.reason == "done" and (result.check is None or result.check.passed)
        line = f"{one_line(result.id, 60)}  {result.reason}{check}{left_out}{why}"
        self.say(
            line if self._outbox.terminal else f"[{self._status()}] {line}",
            "green" if good else "yellow" if result.final else "red",
        )

    def start_clock(self) -> None:
        self._backlog, self._began = self.reasons.total() - self._skipped, time.monotonic()

    async def show(self) -> None:
        """Keeps the last line of a terminal up to date."""
        while self._outbox.terminal:
            line = f"{self._status()}, {self.running} running"
            self._outbox.err(CLEAR + line[: shutil.get_terminal_size().columns - 1], None, end="")
            await asyncio.sleep(0.25)

    def summary(self) -> str:
        reasons = ", ".join(f"{count} {reason}" for reason, count in self.reasons.most_common())
        parts = [
            f"{self.reasons.total()} of {plural(self.total, 'task')} ended" + (f": {reasons}." if reasons else ".")
        ]
        if self._checks:
            parts.append(f"{self._checks[True]} of {plural(self._checks.total(), 'check')} passed.")
        parts.append(f"Cost: {self._dollars()}.")
        return " ".join(parts)

    def _count(self, result: Result | WrittenResult) -> None:
        self.reasons[result.reason] += 1
        self._unpriced |= result.cost is None
        if result.check:
            self._checks[result.check.passed] += 1

    def _status(self) -> str:
        parts = [f"{self.reasons.total()}/{self.total}", self._dollars()]
        if self.pending and (watched := self.reasons.total() - self._skipped - self._backlog):
            parts.append(f"{duration((time.monotonic() - self._began) / watched * len(self.pending))} left")
        return ", ".join(parts)

    def _dollars(self) -> str:
        known = dollars(self.cost)
        return known if not self._unpriced else f"over {known}" if self.cost else "no known price"
