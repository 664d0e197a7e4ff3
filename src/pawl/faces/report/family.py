"""A session's lines and those of its subagents, in the order that a person reads them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, zip_longest

from msgspec import Struct

from pawl.app.account import Account, Line
from pawl.core.entries import Redone, Switched, Undone
from pawl.core.errors import SessionNotFound
from pawl.core.messages import Reply
from pawl.core.turns import Turns
from pawl.ports import SessionInfo, Store


class Placed(Struct):
    line: Line
    following: Line | None  # In its own session.
    session: str
    depth: int
    undone: bool
    label: str  # A step's number. A subagent's steps are numbered under their parent's, as in 4.2.


def family(store: Store, session: SessionInfo, ancestors: tuple[str, ...] = ()) -> list[Placed]:
    """What a subagent did follows the step during which it did it."""
    entries = store.entries(session.id)
    lines, live = list(_without_idle_switches(Account(entries).lines)), set(map(id, Turns(entries).live))
    under = _subagents(store, session, lines, ancestors) if lines else {}
    ordered, step, numbers = [], "", count(1)
    for at, (line, following) in enumerate(zip_longest(lines, lines[1:])):
        undone = id(line.entry) not in live and not isinstance(line.entry, Undone | Redone)
        if label := str(line.entry.step) if isinstance(line.entry, Reply) else "":
            step, numbers = label, count(1)
        ordered.append(Placed(line, following, session.id, len(ancestors), undone, label))
        for placed in under.get(at, ()):
            placed.undone, placed.label = placed.undone or undone, placed.label and f"{step}.{next(numbers)}"
            ordered.append(placed)
    return ordered


def _without_idle_switches(lines: list[Line]) -> Iterator[Line]:
    """The first model is recorded as a switch too, and again if its turn is undone."""
    model = None
    for line in lines:
        if not isinstance(line.entry, Switched) or model not in (None, line.model):
            yield line
        model = line.model or model


def _subagents(
    store: Store, session: SessionInfo, lines: list[Line], ancestors: tuple[str, ...]
) -> dict[int, list[Placed]]:
    """Their lines, by the position of the last line that their parent had recorded before each."""
    recorded, under = [line.entry.time for line in lines], defaultdict(list)
    for child in _children(store, session, lines):
        for placed in () if child.id in ancestors else family(store, child, (*ancestors, session.id)):
            at = max(bisect_right(recorded, placed.line.start) - 1, 0)
            # A fork shares its original's subagents, which may have gone on to work for the original alone.
            if child.parent == session.id or placed.line.start <= lines[at].end:
                under[at].append(placed)
    return under


def _children(store: Store, session: SessionInfo, lines: list[Line]) -> Iterator[SessionInfo]:
    named = (act.result.details.get("sessionId") for line in lines for act in line.acts if act.result)
    own = sorted(store.sessions(parent=session.id), key=lambda child: child.created)
    for id in dict.fromkeys([*(id for id in named if isinstance(id, str)), *(child.id for child in own)]):
        with suppress(SessionNotFound):
            if (child := store.info(id)).parent:
                yield child
