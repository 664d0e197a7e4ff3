"""Bounds the time that a ruling takes. A line may hold thousands of commands that each search a tree or ask Git."""

import time
from contextvars import ContextVar

_in_force: ContextVar[tuple["Deadline", ...]] = ContextVar("deadlines", default=())


class Overdue(Exception):
    """Not a `TimeoutError`: that is an `OSError`, and would be taken for a folder that cannot be read."""


class Deadline:
    """In its block, `check_time` raises `error` once `seconds` have passed."""

    def __init__(self, seconds: float, error: Exception) -> None:
        self.end, self.error = time.monotonic() + seconds, error

    def __enter__(self) -> None:
        self._token = _in_force.set((*_in_force.get(), self))

    def __exit__(self, *_: object) -> None:
        _in_force.reset(self._token)
        self.end = 0  # A thread that was started in the block, and is still at work, stops.


def passed(ahead: float = 0) -> Deadline | None:
    """A deadline that has passed, or will have in `ahead` seconds."""
    now = time.monotonic()
    return next((deadline for deadline in _in_force.get() if now + ahead > deadline.end), None)


def check_time(ahead: float = 0) -> None:
    """`ahead` is how long the next piece of work takes at least, if that cannot be broken off."""
    if deadline := passed(ahead):
        raise deadline.error
