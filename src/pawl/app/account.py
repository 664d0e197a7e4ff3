"""What a session did, and when: its entries, gathered into the lines of an account.

A request's verdict is not stored, and is read here from the entry that follows it. That is what the loop really did,
under limits, hooks and fallbacks of which the journal knows nothing.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from pawl.core import entries as e
from pawl.core.messages import Note, Prompt, Reply, Result
from pawl.core.parts import Call, Usage

Happening = Prompt | Note | Reply | e.Failed | e.Compacted | e.Switched | e.Stopped | e.Undone | e.Redone
NUDGES = ("empty", "cut_off", "babbling", "resumed", "objection")  # The topics of notes that send the model on.


class Verdict(NamedTuple):
    action: Literal["continue", "compact", "stop"]
    reason: str


class Act(Struct):
    """One call, and what came of it."""

    call: Call
    intent: e.Started | None = None
    result: Result | None = None
    changed: e.Changed = e.Changed("")

    @property
    def ran(self) -> tuple[float, float] | None:
        return run_time(self.intent, self.result)

    @property
    def asked(self) -> tuple[float, float] | None:
        """When it waited for a person."""
        return self.result.asked if self.result else None


class Line(Struct):
    """One thing that happened. A request has a verdict, once something has followed it."""

    entry: Happening
    model: str
    start: float
    end: float
    acts: tuple[Act, ...] = ()
    verdict: Verdict | None = None

    @property
    def usage(self) -> Usage | None:
        return usage_of(self.entry)


class Account:
    """It can be kept as the session runs: `apply` takes one entry at a time."""

    def __init__(self, entries: Iterable[e.Entry] = (), model: str = "") -> None:
        self.lines: list[Line] = []
        self.model = model
        self.acts: dict[str, Act] = {}  # By key.
        self._undecided: Line | None = None
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: e.Entry) -> None:
        match entry:
            case e.Settled():
                pass  # The commonest entry, so it is passed over first.
            case Result() if act := self.acts.get(entry.key):
                act.result = entry
                self._extend(act)
            case e.Started() if act := self.acts.get(entry.key):
                act.intent = entry
                self._extend(act)
            case e.Changed() if (act := self.acts.get(entry.key)) and act.intent and act.intent.mark is not None:
                act.changed = entry  # With no mark, it is a subagent's change, and is in that one's account.
            case Reply():
                acts = tuple(map(Act, entry.calls))
                self.acts.update((act.call.key, act) for act in acts)
                self._undecided = self._add(entry, entry.started, entry.model, acts)
            case e.Failed():
                self._undecided = self._add(entry, entry.started, entry.model)
            case e.Compacted():
                self._undecided = self._add(entry, entry.started)
            case e.Switched():
                self.model = entry.model
                self._add(entry)
            case e.Stopped() if self.lines and is_crash(entry):
                line = self._add(entry, self.lines[-1].end)
                line.end = line.start
            case Prompt() | Note() | e.Stopped() | e.Undone() | e.Redone():
                self._add(entry)

    def _add(self, entry: Happening, start: float = 0.0, model: str = "", acts: tuple[Act, ...] = ()) -> Line:
        if (request := self._undecided) and (verdict := _verdict(request.entry, entry)):
            request.verdict, self._undecided = verdict, None
        self.lines.append(line := Line(entry, model or self.model, start or entry.time, entry.time, acts))
        return line

    def _extend(self, act: Act) -> None:
        if (step := self._undecided) and (span := act.ran or act.asked):
            step.end = max(step.end, span[1])


def run_time(intent: e.Started | None, result: Result | None) -> tuple[float, float] | None:
    """From when to when a call ran. One that is still running, or that a crash cut short, ends where it began."""
    if intent and (not result or result.started == intent.time):
        return intent.time, intent.time
    return (result.started, result.time) if result and result.started else None


def usage_of(entry: e.Entry) -> Usage | None:
    """None where no request was paid for."""
    if isinstance(entry, (Reply, e.Compacted)) and (entry.usage.output or tokens_in(entry.usage)):
        return entry.usage
    return None


def tokens_in(usage: Usage) -> int:
    """All that a request carried, cached or not."""
    return usage.input + usage.cache_read + usage.cache_write


def is_crash(stopped: e.Stopped) -> bool:
    """A crash is recorded when the session is next opened, which may be days later."""
    return stopped.reason == "interrupted" and bool(stopped.text)


def _verdict(request: Happening, following: Happening) -> Verdict | None:
    match following:
        case Reply() | e.Failed() if isinstance(request, e.Failed):
            return Verdict("continue", "retry")
        case Reply() | e.Failed():
            paused = isinstance(request, Reply) and request.finish == "paused" and not request.calls
            return Verdict("continue", "paused" if paused else "ready")
        case e.Stopped():
            return Verdict("stop", following.reason)
        case e.Compacted():
            return Verdict("compact", following.reason)
        case Prompt():
            return Verdict("continue", "queued")
        case e.Switched():
            return Verdict("continue", "fallback")
        case Note() if following.topic in NUDGES:
            return Verdict("continue", following.topic)
        case _:
            return None
