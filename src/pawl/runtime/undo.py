"""Takes a turn back, or brings it back: its files first, so that a crash in between is mended by doing it again."""

from collections.abc import Iterable

from pawl.core.entries import Changed, Entry, FileChange, Redone, Undone
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt
from pawl.core.parts import Value
from pawl.core.turns import Turns, replay
from pawl.ports import FileDiff, Journal, Restored, Snapshots
from pawl.runtime.recorder import Recorder

NO_COPY = "snapshots did not cover it"
UNCERTAIN = "it changed around a crash, so the change may be yours (`--all` takes it back too)"


class Reverted(Value, frozen=True):
    """What an undo or a redo did with one turn."""

    prompt: Prompt
    files: tuple[str, ...]  # Restored.
    left: dict[str, str]  # Files that were left alone, each with the reason.
    unsent: tuple[Prompt, ...]  # They were queued to follow the conversation as it was, so they are handed back.


class Diff(Value, frozen=True):
    """`skipped` may have changed too, but snapshots did not cover them."""

    files: list[FileDiff]
    skipped: list[str]


async def diff(stored: list[Entry], snapshots: Snapshots | None, whole: bool) -> Diff:
    turns = Turns(stored)
    entries = turns.live if whole else turns.newest()
    return Diff(await snapshots.diff(_changes_in(entries)) if snapshots else [], _skipped_in(entries))


def _skipped_in(entries: list[Entry]) -> list[str]:
    return list(dict.fromkeys(path for entry in entries if isinstance(entry, Changed) for path in entry.skipped))


def _changes_in(entries: Iterable[Entry]) -> list[FileChange]:
    return [change for entry in entries if isinstance(entry, Changed) for change in entry.files]


async def undo(recorder: Recorder, journal: Journal, snapshots: Snapshots | None, uncertain: bool) -> Reverted:
    if not (turn := Turns(journal.entries()).newest()):
        raise PawlError("There is nothing to undo in this session.")
    writes = [entry for entry in turn if isinstance(entry, Changed)]
    changes = _changes_in(write for write in writes if write.certain or uncertain)
    doubted = _changes_in(write for write in writes if not write.certain and not uncertain)
    restored = await snapshots.restore(changes[::-1]) if snapshots else Restored()
    left = {change.path: UNCERTAIN for change in doubted}
    return _conclude(recorder, journal, Undone(), turn, restored, left)


async def redo(recorder: Recorder, journal: Journal, snapshots: Snapshots | None) -> Reverted:
    if not (undone := Turns(journal.entries()).undone):
        raise PawlError("There is nothing to redo: no turn was undone since the last prompt.")
    changes = [FileChange(change.path, change.after, change.before) for change in _changes_in(undone[-1])]
    restored = await snapshots.restore(changes) if snapshots else Restored()
    return _conclude(recorder, journal, Redone(), undone[-1], restored, {})


def _conclude(
    recorder: Recorder, journal: Journal, entry: Entry, turn: list[Entry], restored: Restored, left: dict[str, str]
) -> Reverted:
    unsent = tuple(queued.prompt for queued in recorder.transcript.facts.queue)
    recorder.record(entry, durable=True)
    recorder.transcript = replay(journal.entries())
    prompt = next(prompt for prompt in turn if isinstance(prompt, Prompt))
    left = dict.fromkeys(_skipped_in(turn), NO_COPY) | restored.left | left
    return Reverted(prompt, restored.files, left, unsent)
