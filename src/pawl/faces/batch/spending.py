"""What a task has used, by its journal. So it counts over every attempt, and for subagents too."""

from collections.abc import Callable

from pawl.app import sessions
from pawl.app.pricing import price
from pawl.app.project import Project
from pawl.core.entries import Compacted, Entry
from pawl.core.events import Event
from pawl.core.messages import Reply, Result
from pawl.core.parts import Usage
from pawl.faces.batch.results import Tokens
from pawl.ports import Store


class Spending:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.steps, self.cost, self.priced = 0, 0.0, True
        self._usage = Usage()

    @property
    def tokens(self) -> Tokens:
        return Tokens(*(getattr(self._usage, name) for name in Tokens.__struct_fields__))

    def recall(self, store: Store, session: str) -> None:
        for member in sessions.family(store, session):
            for entry in store.entries(member):
                self.hear(entry)

    def hear(self, event: Event, report: Callable[[float], None] | None = None) -> None:
        if isinstance(event, Reply):
            self.steps += 1
            model = event.model
        elif isinstance(event, Compacted) and event.usage.output:
            model = event.facts.model
        else:
            return
        dollars = price(self._project, model, event.usage)
        self._usage += event.usage
        self.cost, self.priced = self.cost + (dollars or 0.0), self.priced and dollars is not None
        if report and dollars:
            report(self.cost)


def seconds_worked(entries: list[Entry]) -> float:
    """From each request to the end of its step's last call. The time between attempts does not count."""
    total = until = 0.0
    for entry in entries:
        if isinstance(entry, Reply):
            total, until = total + entry.time - entry.started, entry.time
        elif isinstance(entry, Result) and entry.outcome != "interrupted" and entry.time > until:
            total, until = total + entry.time - until, entry.time
    return total
