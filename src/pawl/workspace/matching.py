"""Finds the text that the model means. Whitespace may be forgiven, and content never is."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise

from pawl.core.errors import ToolFailure
from pawl.workspace.diffs import differences, rewrite
from pawl.workspace.indentation import indenter
from pawl.workspace.text import Document, Splice, clip, encodable, lines_of

MAX_REPLACEMENTS = 100_000
_SHOWN_PLACES = 4


def replacement(document: Document, old: str, new: str, *, everywhere: bool) -> list[Splice]:
    """The splices that turn `old` into `new`."""
    step = len(old) if everywhere else 1  # Places that overlap are ambiguous too.
    starts = list(islice(_occurrences(document.text, old, step), MAX_REPLACEMENTS + 1))
    if not starts:
        return _loose_replacement(Lines(document), old, new, everywhere)
    _check_count(document, starts, old.count("\n") + 1, everywhere)
    changes = rewrite(old, new)
    return [Splice(at + each.start, at + each.end, each.new) for at in starts for each in changes]


def _occurrences(text: str, piece: str, step: int = 1) -> Iterator[int]:
    start = 0
    while (start := text.find(piece, start)) >= 0:
        yield start
        start += step


def _check_count(document: Document, starts: Sequence[int], height: int, everywhere: bool) -> None:
    if len(starts) > MAX_REPLACEMENTS:
        raise ToolFailure(f"oldString occurs over {MAX_REPLACEMENTS:,} times in {document.name}. Use `sed` for that.")
    if len(starts) > 1 and not everywhere:
        raise ToolFailure(
            f"oldString fits {len(starts)} places in {document.name}. Add nearby lines to single one out, or set "
            f"replaceAll.\n{excerpts(document.text, starts, height)}"
        )


def _loose_replacement(lines: "Lines", old: str, new: str, everywhere: bool) -> list[Splice]:
    before, after = lines_of(old), lines_of(new)
    for edge in 0, -1:  # Blank lines around both say nothing about the place.
        while before and after and before[edge].isspace() and after[edge].isspace():
            del before[edge], after[edge]
    places = (lines.find(before, loosely=True) or lines.find_across(before)) if old.strip() else []
    if not places:
        raise ToolFailure(f"oldString is not in {lines.document.name}. {lines.nearest(before)}")
    _check_count(lines.document, [lines.offsets[place] for place in places], len(before), everywhere)
    changes = list(differences(before, after))
    splices: list[Splice] = []
    free = 0
    for place in places:
        if place >= free:
            splices += lines.splices(place, before, after, changes)
            free = place + len(before)
    return splices


class Lines:
    """A document, for finding and changing whole lines."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.lines = lines_of(document.text)
        self.offsets = [0, *accumulate(map(len, self.lines))]

    @cached_property
    def _exact(self) -> "_Index":
        return _Index(self.lines, lambda line: line.removesuffix("\n"))

    @cached_property
    def _loose(self) -> "_Index":
        return _Index(self.lines, squeeze)

    def find(self, wanted: Sequence[str], *, loosely: bool) -> list[int]:
        """Each line at which the wanted ones begin."""
        return (self._loose if loosely else self._exact).find(wanted)

    def find_across(self, wanted: Sequence[str]) -> list[int]:
        """Like a loose `find`, for text that may begin and end in the middle of a line."""
        if len(wanted) < 2 or not wanted[0].strip() or not wanted[-1].strip():
            return []
        places = self._loose.find(wanted, open_start=not wanted[0][0].isspace(), open_end=wanted[-1][-1] != "\n")
        return [
            place
            for place in places
            if self.lines[place].rstrip().endswith(wanted[0].strip())
            and self.lines[place + len(wanted) - 1].lstrip().startswith(wanted[-1].strip())
        ]

    def splices(
        self, place: int, old: Sequence[str], new: Sequence[str], changes: Sequence[tuple[int, int, int, int]]
    ) -> Iterator[Splice]:
        """Makes each `old[a:b]` into `new[c:d]`, where `old` was found at a line, with the file's own indentation."""
        text, found = self.document.text, self.lines[place : place + len(old)]
        head, tail = _outside(old, found)
        if (indent := indenter(old[bool(head) :], found[bool(head) :])) is None:
            raise ToolFailure(
                f"These lines of {self.document.name} are nested otherwise than yours. Copy them exactly.\n"
                + excerpts(text, [self.offsets[place]], len(old))
            )
        for a, b, c, d in changes:
            start, end = (self.offsets[place + line] + (0 if line else head) for line in (a, b))
            added = "".join(new[line] if head and not line else indent(new[line]) for line in range(c, d))
            if b == len(old) and old and not old[-1].endswith("\n"):
                end -= tail
            elif end == len(text) and text and not text.endswith("\n"):  # The file goes on lacking a last line end.
                added = ("\n" + added if start == end else added).removesuffix("\n")
            yield Splice(start, end, added)

    def nearest(self, wanted: Sequence[str]) -> str:
        """Advice for a model whose lines are not there: the place that has most of them."""
        ranks = {squeeze(line): rank for rank, line in enumerate(wanted) if len(line.strip()) > 3}
        votes: dict[int, int] = {}
        for at, key in enumerate(self._loose.keys):
            if key in ranks:
                votes[at - ranks[key]] = votes.get(at - ranks[key], 0) + 1
        if not votes and "\r" in self.document.text:
            return "It has lines that end in a lone CR, which `\\n` does not match. Give text from within one line."
        if not votes:
            return "Read the file, and copy the text exactly, without line numbers."
        start = self.offsets[max(0, max(votes, key=votes.__getitem__))]
        return f"The nearest text is below. Copy it exactly.\n{excerpts(self.document.text, [start], len(wanted))}"


class _Index:
    """Finds a run of lines by their keys, with one search of a string."""

    def __init__(self, lines: Sequence[str], key: Callable[[str], str]) -> None:
        self._key = key
        self.keys = list(map(key, lines))
        self._joined = "\n".join(["", *self.keys, ""])

    def find(self, wanted: Sequence[str], *, open_start: bool = False, open_end: bool = False) -> list[int]:
        run = "\n" * (not open_start) + "\n".join(map(self._key, wanted)) + "\n" * (not open_end)
        starts = islice(_occurrences(self._joined, run), MAX_REPLACEMENTS + 1)
        return list(accumulate(self._joined.count("\n", a + 1, b + 1) for a, b in pairwise([0, *starts])))


def _outside(old: Sequence[str], found: Sequence[str]) -> tuple[int, int]:
    """How many characters of the first and of the last line are no part of the match."""
    if not old:
        return 0, 0
    head = 0 if squeeze(old[0]) == squeeze(found[0]) else len(found[0].rstrip()) - len(old[0].strip())
    if squeeze(old[-1]) == squeeze(found[-1]):
        return head, found[-1].endswith("\n")
    rest = found[-1].lstrip().removeprefix(old[-1].strip())
    return head, len(rest.lstrip(" \t") if old[-1][-1].isspace() else rest)


def squeeze(line: str) -> str:
    return " ".join(line.split())


def excerpts(text: str, starts: Sequence[int], height: int) -> str:
    """The numbered lines at the first few of these places, with one more on each side."""
    shown = []
    room = 3000 // min(len(starts), _SHOWN_PLACES)
    for start in starts[:_SHOWN_PLACES]:
        line_start = text.rfind("\n", 0, start) + 1
        first = max(text.rfind("\n", 0, max(line_start - 1, 0)) + 1, start - 120)
        lines = text[first : first + room].removesuffix("\n").split("\n")[: height + 1 + (first < line_start)]
        rows = (f"{number}|{line[:300]}" for number, line in enumerate(lines, text.count("\n", 0, first) + 1))
        shown.append(clip(encodable("\n".join(rows)), room))
    return "\n--\n".join(shown)
