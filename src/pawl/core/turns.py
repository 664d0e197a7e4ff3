"""Undo and redo are entries too. This works out which of the others still count."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pawl.core.entries import Compacted, Entry, Redone, Undone
from pawl.core.messages import Prompt, Reply
from pawl.core.transcript import Transcript


class Turns:
    """A turn is a prompt and all that follows it, up to the next prompt."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.live: list[Entry] = []
        self.undone: list[list[Entry]] = []  # The turn that a redo would bring back is last.
        for entry in entries:
            if isinstance(entry, Undone):
                self.undone.append(self.newest())
                del self.live[len(self.live) - len(self.undone[-1]) :]
            elif isinstance(entry, Redone):
                self.live += self.undone.pop()
            elif isinstance(entry, Prompt | Compacted):
                self.undone.clear()
            self.live.append(entry)

    def newest(self) -> list[Entry]:
        for at in range(len(self.live) - 1, -1, -1):
            if isinstance(self.live[at], Prompt):
                return self.live[at:]
        return []


def replay(entries: Sequence[Entry]) -> Transcript:
    """Takes all of a session's entries, or those from a `Compacted` on if no undo or redo follows it."""
    transcript = Transcript(Turns(entries).live)
    # Calls are known by their step, so the number of a step that was undone is not given out again.
    last = next((entry.step for entry in reversed(entries) if isinstance(entry, Reply)), 0)
    transcript.facts = replace(transcript.facts, steps=max(last, transcript.facts.steps))
    return transcript
