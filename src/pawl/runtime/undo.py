"""Takes a turn back, or brings it back: its files first, so that a crash in between is mended by doing it again."""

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
    """The turn's prompt, the files that were restored, and those that were left alone, each with the reason."""

    prompt: Prompt
    files: tuple[str, ...]
    left: dict[str, str]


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


def _changes_in(entries: list[Entry]) -> list[FileChange]:
    return [change for entry in entries if isinstance(entry, Changed) for change in entry.files]


async def undo(recorder: Recorder, journal: Journal, snapshots: Snapshots | None, uncertain: bool) -> Reverted:
    if not (turn := Turns(journal.entries()).newest()):
        raise PawlError("There is nothing to undo in this session.")
    doubted = [entry for entry in turn if isinstance(entry, Changed) and not entry.certain and not uncertain]
    changes = _changes_in([entry for entry in turn if not (isinstance(entry, Changed) and entry in doubted)])
    restored = await snapshots.restore(changes[::-1]) if snapshots else Restored()
    left = dict.fromkeys((change.path for change in _changes_in([*doubted])), UNCERTAIN)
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
    recorder.record(entry, durable=True)
    recorder.transcript = replay(journal.entries())
    prompt = next(prompt for prompt in turn if isinstance(prompt, Prompt))
    return Reverted(prompt, restored.files, {**dict.fromkeys(_skipped_in(turn), NO_COPY), **restored.left, **left})
