"""Events in a few words, the same in every face."""

import os
from collections.abc import Callable, Iterator

from pawl.core.entries import Compacted, Stopped, StopReason
from pawl.core.events import Retrying
from pawl.core.messages import Prompt
from pawl.faces.text import one_line, printable
from pawl.runtime.undo import Reverted

MAX_NAMED = 20  # Of the paths in a folder that a turn made or deleted.
EXIT_CODES: dict[StopReason, int] = {
    "done": 0,
    "error": 1,
    "empty": 1,
    "refused": 1,
    "blocked": 3,
    "loop": 4,
    "too_long": 5,
    "output_limit": 5,
    "max_steps": 5,
    "max_cost": 5,
    "max_time": 5,
    "interrupted": 130,
}


def retrying(event: Retrying, seconds_left: float) -> str:
    return f"{one_line(event.failure.message, 200)} Retry {event.attempt} in {seconds_left:.0f} s."


def compacted(event: Compacted) -> str:
    how = "Summarised the history" if event.summary else "Cleared old output"
    if event.tokens >= event.tokens_before:
        return f"{how}. That saved nothing: it takes about {event.tokens:,} tokens."
    return f"{how}: from about {event.tokens_before:,} tokens to {event.tokens:,}."


def reverted(turn: Reverted, name: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """What an undo or a redo has just done, as a verb and its object. A whole virtualenv takes a line or two."""
    fates = {path: ("restored" if os.path.lexists(path) else "removed", "") for path in turn.files}
    fates |= {path: ("left", f": {reason}") for path, reason in turn.left.items()}
    groups: dict[tuple[str, str, str], list[str]] = {}
    for path, fate in fates.items():
        outermost = path
        while (parent := os.path.dirname(outermost)) in fates and parent != outermost:
            outermost = parent
        groups.setdefault((*fate, outermost), []).append(path)
    for (verb, why, folder), paths in groups.items():
        if len(paths) > MAX_NAMED:
            yield verb, f"{len(paths):,} paths in {name(folder)}{why}"
        else:
            yield from ((verb, name(path) + why) for path in paths)


def stopped(event: Stopped) -> str:
    if event.reason == "interrupted":
        return "Interrupted."
    return printable(f"Error: {event.text}" if event.reason == "error" else f"Stopped ({event.reason}): {event.text}")


def unsent(prompt: Prompt) -> str:
    return f"This message was still queued, and will not be sent:\n{prompt.text}"
