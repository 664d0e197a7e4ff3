"""Many sessions, added up."""

from collections import Counter, defaultdict
from functools import cache, partial
from operator import attrgetter
from pathlib import Path

from msgspec import Struct

from pawl.app.account import Account, Line
from pawl.app.pricing import project_at, total_price
from pawl.app.wiring import Project
from pawl.core.entries import Compacted, Failed, Stopped
from pawl.core.errors import JournalError, SessionNotFound
from pawl.core.messages import Prompt, Reply
from pawl.core.parts import Usage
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
    sessions: int
    subagents: int
    prompts: int
    steps: int
    failed_requests: int
    compactions: int
    stops: dict[str, int]
    total: Spending
    models: dict[str, Spending]  # The dearest first.
    tools: dict[str, ToolUse]  # The most used first.
    unreadable: list[str]


def add_up(store: Store, here: Project, *, since: float = 0.0, under: Path | None = None) -> Stats:
    tally, unreadable = _Tally(here), []
    sessions = [info for info in store.sessions() if not under or Path(info.directory).is_relative_to(under)]
    for session in sessions:
        sessions += store.sessions(parent=session.id)
        if session.updated < since - LONGEST_RUN:
            continue
        try:
            tally.add(session, [line for line in Account(store.entries(session.id)).lines if line.end >= since])
        except SessionNotFound:
            continue  # It was deleted just now.
        except JournalError:
            unreadable.append(session.id)
    return tally.stats(unreadable)


class _Tally:
    def __init__(self, here: Project) -> None:
        self._rates_at = cache(partial(_rates_at, here))
        self._seen: set[int] = set()
        self._sessions: Counter[bool] = Counter()  # By whether it is a subagent's, like the prompts.
        self._prompts: Counter[bool] = Counter()
        self._kinds: Counter[type] = Counter()
        self._stops: Counter[str] = Counter()
        self._usages: dict[str, dict[str, list[Usage]]] = defaultdict(lambda: defaultdict(list))  # By model and folder.
        self._tools: dict[str, ToolUse] = defaultdict(ToolUse)

    def add(self, session: SessionInfo, lines: list[Line]) -> None:
        is_child = session.parent is not None
        self._sessions[is_child] += bool(lines)
        # A fork's copies of its original's entries keep their times, and were paid for once.
        marks = [(type(line.entry), line.start, line.entry.time, line.usage) for line in lines]
        for line, mark in zip(lines, marks, strict=True):
            if hash(mark) in self._seen:
                continue
            self._kinds[type(entry := line.entry)] += 1
            if usage := mark[-1]:
                self._usages[line.model][session.directory].append(usage)
            elif isinstance(entry, Prompt):
                self._prompts[is_child] += 1
            elif isinstance(entry, Stopped) and not is_child:
                self._stops[entry.reason] += 1
            for act in line.acts:
                tool, (start, end) = self._tools[act.call.name], act.ran or (0, 0)
                tool.calls += 1
                tool.failed += bool(act.result and act.result.outcome != "ok")
                tool.seconds += end - start
        self._seen.update(map(hash, marks))

    def stats(self, unreadable: list[str]) -> Stats:
        models = {model: self._spending(model) for model in self._usages}
        sums = (sum(getattr(model, name) for model in models.values()) for name in ("requests", *COUNTS))
        return Stats(
            sessions=self._sessions[False],
            subagents=self._sessions[True],
            prompts=self._prompts[False],
            steps=self._kinds[Reply],
            failed_requests=self._kinds[Failed],
            compactions=self._kinds[Compacted],
            stops=dict(self._stops.most_common()),
            total=Spending(_known([model.cost for model in models.values()] or [0.0]), *sums),
            models=dict(sorted(models.items(), key=lambda model: (-(model[1].cost or 0), -model[1].sent))),
            tools=dict(sorted(self._tools.items(), key=lambda tool: -tool[1].calls)),
            unreadable=unreadable,
        )

    def _spending(self, model: str) -> Spending:
        by_project: dict[Project, list[Usage]] = defaultdict(list)
        for directory, usages in self._usages[model].items():
            by_project[self._rates_at(directory)] += usages
        cost = _known([total_price(project, model, usages) for project, usages in by_project.items()])
        every = [usage for usages in by_project.values() for usage in usages]
        return Spending(cost, len(every), *(sum(map(attrgetter(name), every)) for name in COUNTS))


def _rates_at(here: Project, directory: str) -> Project:
    """Most folders set no rates of their own, and their requests can be priced together."""
    own = project_at(directory, here)
    return here if own.config.provider == here.config.provider else own


def _known(costs: list[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None
