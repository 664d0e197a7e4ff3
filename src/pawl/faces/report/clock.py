"""Where the time went. A session's clock runs only while the session does, and not while its user is away."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from pawl.app.account import Act
from pawl.core.entries import Compacted, Failed, Redone, Stopped, Undone
from pawl.core.messages import Reply
from pawl.faces.report.family import Placed

Use = Literal["person", "model", "retry", "tools", "other"]
USES: tuple[Use, ...] = ("person", "model", "retry", "tools", "other")  # A moment goes to the first that claims it.


class Span(NamedTuple):
    use: Use
    start: float
    end: float


class Clock:
    def __init__(self, family: Iterable[Placed]) -> None:
        self.total = 0.0
        self._starts: list[float] = []
        self._runs: list[tuple[float, float]] = []  # The clock's reading at each one's start, and at its end.
        running = False
        for placed in family:
            if isinstance((line := placed.line).entry, Undone | Redone):
                continue
            if not running:
                self._starts.append(line.start)
                self._runs.append((self.total, self.total))
            first = self._runs[-1][0]
            self.total = max(self.total, first + line.end - self._starts[-1])
            self._runs[-1], running = (first, self.total), bool(placed.depth) or not isinstance(line.entry, Stopped)

    def read(self, moment: float) -> float:
        """The seconds of work before a moment."""
        if (run := bisect_right(self._starts, moment) - 1) < 0:
            return 0.0
        first, last = self._runs[run]
        return round(min(first + moment - self._starts[run], last), 4)

    def span(self, use: Use, start: float, end: float) -> Span:
        return Span(use, self.read(start), self.read(max(start, end)))


def request_spans(clock: Clock, placed: Placed) -> Iterator[Span]:
    """What a line spent, apart from its calls."""
    line, entry, following = placed.line, placed.line.entry, placed.following
    if isinstance(entry, Reply | Failed | Compacted):
        yield clock.span("model", line.start, entry.time)
    if following and isinstance(entry, Failed):
        yield clock.span("retry", line.end, following.start)
    elif following and isinstance(following.entry, Stopped) and following.entry.reason in ("interrupted", "max_time"):
        yield clock.span("model", line.end, following.start)  # A request that had said nothing left no entry.


def call_spans(clock: Clock, act: Act) -> Iterator[Span]:
    if act.asked:
        yield clock.span("person", *act.asked)
    if act.ran:
        yield clock.span("person" if act.call.name == "question" else "tools", *act.ran)


def shares(spans: Iterable[Span], total: float) -> dict[Use, float]:
    """Seconds by use, which add up to the total however many things ran at once."""
    seconds, active, last = dict.fromkeys(USES, 0.0), dict.fromkeys(USES, 0), 0.0
    edges = [edge for span in spans for edge in ((span.start, 1, span.use), (span.end, -1, span.use))]
    for moment, change, use in sorted([*edges, (total, 0, "other")]):
        seconds[next((use for use in USES if active[use] > 0), "other")] += moment - last
        active[use] += change
        last = moment
    return seconds
