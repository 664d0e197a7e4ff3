"""Errors in a file, and which of them an edit added."""

import re
from collections import Counter
from collections.abc import Callable, Hashable

from msgspec import Struct


class Position(Struct, frozen=True):
    line: int
    character: int


class Range(Struct, frozen=True):
    start: Position
    end: Position


class Diagnostic(Struct, frozen=True):
    range: Range
    message: str
    severity: int | None = 1

    @property
    def is_error(self) -> bool:
        return self.severity in (1, None)


class Report(Struct, frozen=True):
    text: str = ""
    errors: list[Diagnostic] = []

    def column(self, position: Position) -> int:
        """In characters, from 1. The protocol counts UTF-16 units."""
        line = "".join(self.text.split("\n")[position.line : position.line + 1])
        return len(line.encode("utf-16-le")[: 2 * position.character].decode("utf-16-le", "ignore")) + 1


def added(before: Report, after: Report) -> list[Diagnostic]:
    """An old error may have moved, and its line may have been reworded. So it is known by its line, or by its words."""

    def by_line(report: Report) -> Callable[[Diagnostic], Hashable]:
        lines = dict(enumerate(report.text.split("\n")))
        return lambda error: (_wording(error), lines.get(error.range.start.line, "").strip())

    old_key, new_key = by_line(before), by_line(after)
    new = _beyond(after.errors, new_key, Counter(map(old_key, before.errors)))
    gone = _beyond(before.errors, old_key, Counter(map(new_key, after.errors)))
    return _beyond(new, _wording, Counter(map(_wording, gone)))


def _wording(error: Diagnostic) -> str:
    """A message may name a line, which moves too."""
    return re.sub(r"\bline \d+", "line", error.message)


def _beyond(
    errors: list[Diagnostic], key: Callable[[Diagnostic], Hashable], known: Counter[Hashable]
) -> list[Diagnostic]:
    """Those that are left once each of the `known` has been paired off with one."""
    rest = []
    for error in errors:
        known[found := key(error)] -= 1
        if known[found] < 0:
            rest.append(error)
    return rest
