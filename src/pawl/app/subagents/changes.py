"""Makes the children's changes their parent's, so that undo takes them back with its turn.

A shell command is credited with all that changed while it ran. So where children work at once, two writes can list the
same change, or parts of one. Undo needs one chain of states for each file, and gets it by joining those.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pawl.core.entries import Changed, FileChange, Started
from pawl.ports import Store

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


class Write(Struct, frozen=True):
    """It ended at the time of `changed`."""

    start: float
    changed: Changed


Sighting = tuple[Write, FileChange]


def adopt_changes(parent: "AgentSession", keys: Mapping[str, str]) -> None:
    """`keys` are those of the parent's calls, by child. Safe to repeat: an entry keeps its time, and is known by it."""
    writes = [write for child, key in keys.items() for write in _writes(parent.store, child, key)]
    adopted = {entry.time for entry in parent.journal.entries() if isinstance(entry, Changed)} if writes else ()
    for changed in untangled([write for write in writes if write.changed.time not in adopted]):
        parent.processor.recorder.record(changed)


def untangled(writes: list[Write]) -> list[Changed]:
    """An entry for each write, oldest first. Of the writes that saw one change, only one keeps it."""
    writes = sorted(writes, key=lambda write: write.changed.time)
    sightings: dict[str, list[Sighting]] = defaultdict(list)
    for write in writes:
        for change in write.changed.files:
            sightings[change.path].append((write, change))
    kept: dict[int, list[FileChange]] = defaultdict(list)
    for seen in sightings.values():
        for write, change in map(_joined, _tangles(seen)):
            if change.before != change.after:
                kept[id(write)].append(change)
    return [replace(write.changed, files=tuple(kept[id(write)])) for write in writes]


def _writes(store: Store, session: str, key: str) -> Iterator[Write]:
    """Those that a session and its descendants made themselves. What it adopted has no mark."""
    starts: dict[str, float] = {}
    for entry in store.entries(session):
        if isinstance(entry, Started) and entry.mark is not None:
            starts[entry.key] = entry.time
        elif isinstance(entry, Changed) and entry.key in starts and (entry.files or entry.skipped):
            yield Write(starts[entry.key], replace(entry, key=key))
    for child in store.sessions(parent=session):
        yield from _writes(store, child.id, key)


def _tangles(seen: list[Sighting]) -> Iterator[list[Sighting]]:
    """Splits one file's sightings where someone else changed it: between writes, and to a state that none had seen."""
    tangle: list[Sighting] = []
    states: set[str | None] = set()
    end = 0.0
    for write, change in sorted(seen, key=lambda sighting: sighting[0].start):
        if tangle and write.start > end and change.before not in states:
            yield tangle
            tangle, states = [], set()
        tangle.append((write, change))
        states |= {change.before, change.after}
        end = max(end, write.changed.time)
    yield tangle


def _joined(tangle: list[Sighting]) -> Sighting:
    """A scan takes time, so the order of the states counts for more than that of the entries."""
    befores = [change.before for _, change in tangle]
    newest_first = sorted(tangle, key=lambda sighting: -sighting[0].changed.time)
    afters = [change.after for _, change in newest_first]
    left, reached = set(befores), set(afters)
    before = next((state for state in befores if state not in reached), befores[0])
    after = next((state for state in afters if state not in left), afters[0])
    witnesses = [write for write, change in newest_first if change.after == after]
    keeper = next((write for write in witnesses if write.changed.certain), witnesses[0])
    return keeper, FileChange(tangle[0][1].path, before, after)
