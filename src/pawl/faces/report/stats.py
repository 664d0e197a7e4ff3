"""Many sessions, added up."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from pathlib import Path

from msgspec import Struct, field

from pawl.app.account import run_time, usage_of
from pawl.app.pricing import total_price
from pawl.app.project import Project
from pawl.app.sessions import family
from pawl.core.entries import Compacted, Entry, Failed, Settled, Started, Stopped, Switched
from pawl.core.errors import JournalError, SessionNotFound
from pawl.core.messages import Prompt, Reply, Result
from pawl.core.parts import Usage
from pawl.faces.report.settings import project_at
from pawl.ports import SessionInfo, Store

LONGEST_RUN = 7 * 86_400  # A session's `updated` stands still during a run.
COUNTS = ("input", "output", "reasoning", "cache_read", "cache_write")


class Spending(Struct, rename="camel"):
    """`input` leaves out the cached tokens, and `output` includes `reasoning`."""

    cost: float | None
    requests: int = 0
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_hit_rate: float | None = None

    def __post_init__(self) -> None:
        self.cache_hit_rate = self.cache_read / self.sent if self.sent else None

    @property
    def sent(self) -> int:
        return self.input + self.cache_read + self.cache_write


class ToolUse(Struct):
    calls: int = 0
    failed: int = 0
    seconds: float = 0.0


class Stats(Struct, rename="camel"):
    sessions: int = 0
    subagents: int = 0
    prompts: int = 0
    steps: int = 0
    failed_requests: int = 0
    compactions: int = 0
    stops: dict[str, int] = {}
    total: Spending = field(default_factory=lambda: Spending(0.0))
    models: dict[str, Spending] = {}  # The dearest first.
    tools: dict[str, ToolUse] = {}  # The most used first.
    unreadable: list[str] = []


def add_up(store: Store, warn: Callable[[str], None], *, since: float = 0.0, under: Path | None = None) -> Stats:
    tally, unreadable = _Tally(since), []
    for session in store.sessions():
        if session.updated < since - LONGEST_RUN or (under and not Path(session.directory).is_relative_to(under)):
            continue
        for id in family(store, session.id):
            try:
                tally.add(session if id == session.id else store.info(id), store.entries(id))
            except SessionNotFound:
                continue  # It was deleted just now.
            except JournalError:
                unreadable.append(id)

    stats = tally.stats
    models = _spending(tally.usages, warn)
    sums = (sum(getattr(model, name) for model in models.values()) for name in ("requests", *COUNTS))
    stats.total = Spending(_known([model.cost for model in models.values()]) if models else 0.0, *sums)
    stats.models = dict(sorted(models.items(), key=lambda model: (-(model[1].cost or 0), -model[1].sent)))
    stats.tools = dict(sorted(tally.tools.items(), key=lambda tool: -tool[1].calls))
    stats.stops, stats.unreadable = dict(tally.stops.most_common()), unreadable
    return stats


class _Tally:
    """Counts straight from the entries: making an `Account` of each session would add half to the time."""

    def __init__(self, since: float) -> None:
        self._since = since
        self._seen: set[int] = set()
        self.stats = Stats()
        self.stops: Counter[str] = Counter()
        self.tools: dict[str, ToolUse] = defaultdict(ToolUse)
        self.usages: dict[tuple[str, str], list[Usage]] = defaultdict(list)  # By model and folder.

    def add(self, session: SessionInfo, entries: list[Entry]) -> None:
        if not entries or entries[-1].time < self._since:
            return
        if session.parent:
            self.stats.subagents += 1
        else:
            self.stats.sessions += 1
        model, marks = "", []
        tools: dict[str, ToolUse] = {}  # By the call's key, like the intents.
        intents: dict[str, Started] = {}
        for entry in entries:
            if type(entry) is Settled:
                continue
            if type(entry) is Result:
                if tool := tools.get(entry.key):
                    tool.failed += entry.outcome != "ok"
                    if ran := run_time(intents.get(entry.key), entry):
                        tool.seconds += ran[1] - ran[0]
            elif type(entry) is Started:
                intents[entry.key] = entry
            elif type(entry) is Switched:
                model = entry.model
            elif entry.time >= self._since:
                # A fork's copies of its original's entries keep their times, and were paid for once.
                marks.append(mark := hash((type(entry), entry.time, usage := usage_of(entry))))
                if mark in self._seen:
                    continue
                if usage:
                    self.usages[entry.model if type(entry) is Reply else model, session.directory].append(usage)
                self._count(entry, tools, is_subagent=bool(session.parent))
        self._seen.update(marks)

    def _count(self, entry: Entry, tools: dict[str, ToolUse], *, is_subagent: bool) -> None:
        match entry:
            case Reply():
                self.stats.steps += 1
                for call in entry.calls:
                    tools[call.key] = tool = self.tools[call.name]
                    tool.calls += 1
            case Failed():
                self.stats.failed_requests += 1
            case Compacted():
                self.stats.compactions += 1
            case Prompt() if not is_subagent:
                self.stats.prompts += 1
            case Stopped() if not is_subagent:
                self.stops[entry.reason] += 1


def _spending(usages: dict[tuple[str, str], list[Usage]], warn: Callable[[str], None]) -> dict[str, Spending]:
    """By model. Most folders set no rates of their own, so their requests are priced together."""
    distinct: list[Project] = []

    @cache
    def rates_at(directory: str) -> Project:
        project = project_at(directory, warn)
        for known in distinct:
            if known.config.provider == project.config.provider:
                return known
        distinct.append(project)
        return project

    by_model: dict[str, dict[Project, list[Usage]]] = defaultdict(lambda: defaultdict(list))
    for (model, directory), some in usages.items():
        by_model[model][rates_at(directory)] += some
    spending = {}
    for model, by_rates in by_model.items():
        cost = _known([total_price(project, model, some) for project, some in by_rates.items()])
        every = [usage for some in by_rates.values() for usage in some]
        spending[model] = Spending(cost, len(every), *(sum(map(attrgetter(name), every)) for name in COUNTS))
    return spending


def _known(costs: list[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None
