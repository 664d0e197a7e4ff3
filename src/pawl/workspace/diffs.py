"""Which lines differ, in close to linear time. `difflib` takes quadratic time on a file with many small changes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from msgspec import Struct

from pawl.workspace.text import Splice, encodable, lines_of

CONTEXT = 3


def differences(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
    """Each `old[a:b]` that became `new[c:d]`, by the patience method."""
    a = c = 0
    for next_a, next_c in (*_anchors(old, new), (len(old), len(new))):
        b, d = next_a, next_c
        while a < b and c < d and old[a] == new[c]:
            a, c = a + 1, c + 1
        while a < b and c < d and old[b - 1] == new[d - 1]:
            b, d = b - 1, d - 1
        if a < b or c < d:
            yield a, b, c, d
        a, c = next_a + 1, next_c + 1


def rewrite(old: str, new: str) -> list[Splice]:
    """Splices of `old` that make it `new`, and leave alone the lines that stay."""
    before, after = lines_of(old), lines_of(new)
    offsets = [0, *accumulate(map(len, before))]
    return [Splice(offsets[a], offsets[b], "".join(after[c:d])) for a, b, c, d in differences(before, after)]


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run of lines that occur once on each side, in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if in_new[line] == 1 and in_old.get(line) == 1}
    pairs = [(at, places[line]) for at, line in enumerate(old) if line in places]
    tops: list[int] = []
    piles = []
    for _, place in pairs:
        piles.append(pile := bisect_left(tops, place))
        tops[pile : pile + 1] = [place]
    run: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(tops) - len(run) - 1:
            run.append(pair)
    return run[::-1]


class _Hunk(Struct, frozen=True):
    old_start: int
    new_start: int
    rows: list[str]

    def header(self, rows: int) -> str:
        signs = Counter(row[0] for row in self.rows[:rows])
        old, new = signs[" "] + signs["-"], signs[" "] + signs["+"]
        return f"@@ -{self.old_start + bool(old)},{old} +{self.new_start + bool(new)},{new} @@\n"


class Diff:
    """What splices do to a text. Only the lines around them are looked at."""

    def __init__(self, name: str, text: str, splices: Sequence[Splice]) -> None:
        self._name = name
        self._hunks: list[_Hunk] = []
        self.additions = self.deletions = 0
        line = counted = 0
        for start, end, group in _regions(text, splices):
            line, counted = line + text.count("\n", counted, start), start
            self._add(line, lines_of(text[start:end]), lines_of(_applied(text, start, end, group)))

    @property
    def counts(self) -> dict[str, int]:
        return {"additions": self.additions, "deletions": self.deletions}

    def _add(self, line: int, old: list[str], new: list[str]) -> None:
        hunk = _Hunk(line, line + self.additions - self.deletions, [])
        done = 0
        for a, b, c, d in differences(old, new):
            for sign, lines in (" ", old[done:a]), ("-", old[a:b]), ("+", new[c:d]):
                hunk.rows.extend(sign + each for each in lines)
            self.additions += d - c
            self.deletions += b - a
            done = b
        if hunk.rows:
            hunk.rows.extend(" " + each for each in old[done:])
            self._hunks.append(hunk)

    def unified(self, room: float = float("inf")) -> str:
        """A patch of about `room` characters at most. One that is cut short still parses."""
        parts = [f"--- {self._name}\n+++ {self._name}\n"]
        for hunk in self._hunks:
            rows = []
            for row in hunk.rows:
                if (room := room - len(row)) < 0:
                    break
                rows.append(row if row.endswith("\n") else row + "\n\\ No newline at end of file\n")
            if not rows:
                break
            parts += hunk.header(len(rows)), *rows
        return encodable("".join(parts))


def _regions(text: str, splices: Sequence[Splice]) -> Iterator[tuple[int, int, list[Splice]]]:
    """Runs of whole lines, each with the splices that lie in it and some lines of context."""
    group: list[Splice] = []
    start = end = line_end = 0
    for splice in splices:
        if not group or splice.start >= line_end:  # A long line is walked once, however many splices it has.
            first = _back(text, splice.start, CONTEXT)
            if group and first > end:
                yield start, end, group
                group = []
            start = start if group else first
        if splice.end >= line_end:
            line_end = _forward(text, splice.end, 1)
            whole_lines = splice.new[-1:] in ("", "\n") and text[splice.end - 1 : splice.end] in ("", "\n")
            end = _forward(text, line_end, CONTEXT - whole_lines)
        group.append(splice)
    if group:
        yield start, end, group


def _back(text: str, at: int, lines: int) -> int:
    for _ in range(lines + 1):
        if (at := text.rfind("\n", 0, at)) < 0:
            break
    return at + 1


def _forward(text: str, at: int, lines: int) -> int:
    for _ in range(lines):
        at = text.find("\n", at) + 1 or len(text)
    return at


def _applied(text: str, start: int, end: int, splices: Sequence[Splice]) -> str:
    pieces: list[str] = []
    for splice in splices:
        pieces += text[start : splice.start], splice.new
        start = splice.end
    return "".join([*pieces, text[start:end]])
