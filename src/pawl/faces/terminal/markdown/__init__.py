"""Renders Markdown as it streams. Each row is given out once, as soon as nothing that follows could change it."""

import re
from collections.abc import Callable

from pawl.faces.terminal.highlight import Highlighter
from pawl.faces.terminal.markdown.spans import inline, is_closed
from pawl.faces.terminal.markdown.tables import table
from pawl.faces.terminal.styled_lines import Line, banded, cells, clip, hang, plain, safe, styled, wrap

STRIDE = 40  # Characters between tries at finishing a part of a line.
LONGEST_HELD = 2_000  # Characters that wait for their markup to close, or for a line's end.
LONGEST_TABLE = 500
HEADINGS = {"#": "accent bold", "##": "accent bold"}
BULLETS = dict.fromkeys("-*+", "•")

_FENCE = re.compile(r"( *)(`{3,}(?!.*`)|~{3,}) *([^\s:{]*)")
_RULE = re.compile(r" *([-*_])( *\1){2,} *$")
_MARKERS = re.compile(
    r"(?P<quote>(?: {0,8}> ?){0,6})(?P<indent> *)(?:(?P<heading>#{1,6}) +|(?P<item>[-*+]|\d{1,9}[.)]) +)?"
)


class Paragraph:
    """One line of prose, with what goes before its rows."""

    def __init__(self, source: str) -> None:
        markers = _MARKERS.match(source)
        assert markers  # Every part of it is optional.
        self.start = markers.end()
        self.style = HEADINGS.get(markers["heading"], "bold") if markers["heading"] else ""
        margin: Line = [("muted", "│ " * markers["quote"].count(">")), ("", markers["indent"][:24])]
        item = f"{BULLETS.get(markers['item'], markers['item'])} " if markers["item"] else ""
        self._first, self._rest = [*margin, ("accent", item)], [*margin, ("", " " * len(item))]
        self._held: Line = []

    def rows(self, line: Line, width: int) -> list[Line]:
        """What is held and then `line`, as they would look if the paragraph ended here."""
        return hang(self._first, self._wrapped(line, width), self._rest)

    def add(self, line: Line, width: int) -> list[Line]:
        """Gives the rows that are full, and holds the last."""
        *full, self._held = self._wrapped(line, width)
        rows = hang(self._first, full, self._rest)
        self._first = self._rest if full else self._first
        return rows

    def _wrapped(self, line: Line, width: int) -> list[Line]:
        return wrap([*self._held, *styled(self.style, line)], width - cells(plain(self._rest)))


class Markdown:
    def __init__(self, show: Callable[[list[Line]], None], width: Callable[[], int]) -> None:
        self._show, self._width = show, width
        self._source = ""  # The part of the present line that is not rendered yet.
        self._tried = 0
        self._paragraph: Paragraph | None = None
        self._fence: re.Match[str] | None = None
        self._highlight = Highlighter("")
        self._table: list[str] = []
        self._blank = True

    def feed(self, text: str) -> None:
        *ends, rest = text.replace("\r", "").split("\n")
        for end in ends:
            self._source += end
            self._end_line()
        self._source += rest
        if len(self._source) >= self._tried + STRIDE:
            self._spill()
            self._tried = len(self._source)

    def close(self) -> None:
        if self._source or self._paragraph:
            self._end_line()
        self._end_table()

    def unfinished(self) -> list[Line]:
        """How the rest looks for now."""
        source, width = safe(self._source), self._width()
        if self._fence:
            return [clip(self._highlight(self._dedented(source), whole=False), width)] if source.strip(" `~") else []
        rows = table([*self._table[:2], *self._table[2:][-20:]], width) if self._table else []
        if self._paragraph:
            return self._paragraph.rows(inline(source), width)
        if not source.strip() or source.lstrip().startswith(("|", "```")):
            return rows
        paragraph = Paragraph(source)
        return [*rows, *paragraph.rows(inline(source[paragraph.start :]), width)]

    def _spill(self) -> None:
        """Renders the start of a long line, so that the work for each delta stays small."""
        source, overdue = self._source, len(self._source) > LONGEST_HELD
        if self._fence or (not self._paragraph and source.lstrip().startswith(("|", "```", "~~~"))):
            if overdue:
                self._end_line()
            return
        if not self._paragraph and (_RULE.match(source) or not source.strip()) and not overdue:
            return
        paragraph = self._paragraph or Paragraph(source)
        start = 0 if self._paragraph else paragraph.start
        # The cut comes before a space, which then goes with the next word.
        cut = len(source[: max(source.rfind(" "), 0)].rstrip(" "))
        cut = len(source) if overdue and len(source) - cut > STRIDE else cut
        if cut > start and (is_closed(head := inline(source[start:cut])) or overdue):
            self._end_table()
            self._paragraph, self._source = paragraph, source[cut:]
            self._emit(paragraph.add(head, self._width()))

    def _end_line(self) -> None:
        source, paragraph = safe(self._source), self._paragraph
        self._source, self._tried, self._paragraph = "", 0, None
        if paragraph:
            self._emit(paragraph.rows(inline(source.rstrip()), self._width()))
        elif self._fence:
            self._code(source, self._fence[2])
        elif source.lstrip().startswith("|") and len(self._table) < LONGEST_TABLE:
            self._table.append(source)
        else:
            self._end_table()
            self._prose(source.rstrip())

    def _prose(self, source: str) -> None:
        if fence := _FENCE.match(source):
            self._fence, self._highlight = fence, Highlighter(fence[3])
        elif _RULE.match(source):
            self._emit([[("muted", "─" * min(self._width(), 40))]])
        elif source:
            paragraph = Paragraph(source)
            self._emit(paragraph.rows(inline(source[paragraph.start :]), self._width()))
        elif not self._blank:
            self._emit([[]])

    def _code(self, source: str, fence: str) -> None:
        if source.strip().startswith(fence) and not source.strip().strip(fence[0]):
            self._fence = None
        else:  # With no margin and no wrapping of ours, so that it can be copied.
            self._emit([banded("code", self._highlight(self._dedented(source)))])

    def _dedented(self, source: str) -> str:
        return source.removeprefix(self._fence[1] if self._fence else "")

    def _end_table(self) -> None:
        if self._table:
            self._emit(table(self._table, self._width()))
            self._table = []

    def _emit(self, rows: list[Line]) -> None:
        if rows:
            self._blank = not rows[-1]
            self._show(rows)
