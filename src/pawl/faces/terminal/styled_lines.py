"""Styled lines, and how they are fitted to a width."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from prompt_toolkit.utils import get_cwidth

from pawl.faces.formatting import plural
from pawl.faces.text import printable

Piece = tuple[str, str]
"""A style, and text."""
Line = list[Piece]
"""If the first piece has no text, its background fills the row."""

_WIDE = "\u2e80-\ua4cf\uf900-\ufaff\uff00-\uffef"  # Scripts that have no spaces, and may break anywhere.


def safe(text: str) -> str:
    """Fit for one row: no control is left in it."""
    return text if text.isprintable() else printable(text).expandtabs(4).replace("\n", " ")


def cells(text: str) -> int:
    return len(text) if text.isascii() else sum(map(get_cwidth, text))


def plain(line: Iterable[Piece]) -> str:
    return "".join(text for _, text in line)


def styled(style: str, line: Iterable[Piece]) -> Line:
    """Adds a style to each piece. The piece's own wins where they differ."""
    return [(f"{style} {own}", text) for own, text in line]


def banded(style: str, line: Iterable[Piece]) -> Line:
    """With a background that fills the row."""
    return styled(style, [("", ""), *line])


def wrap(line: Line, width: int) -> list[Line]:
    """Breaks between words."""
    line = [(style, safe(text)) for style, text in line]
    return _cut(line, _word_spans(plain(line), max(width, 2)))


def fold(line: Line, width: int) -> list[Line]:
    """Breaks at the edge, and keeps every space."""
    line = [(style, safe(text)) for style, text in line]
    return _cut(line, _spans(plain(line), max(width, 2)))


def clip(line: Line, width: int) -> Line:
    line = [(style, safe(text[: 4 * width])) for style, text in line]
    return line if cells(plain(line)) <= width else [*fold(line, width - 1)[0], ("muted", "…")]


def hang(first: Line, rows: Sequence[Line], rest: Line | None = None) -> list[Line]:
    """Puts `first` before the first row, and `rest`, or as much space, before the others."""
    rest = [("", " " * cells(plain(first)))] if rest is None else rest
    return [[*(rest if at else first), *row] for at, row in enumerate(rows)]


def paragraphs(style: str, text: str, width: int) -> list[Line]:
    return [row for line in text.split("\n") for row in wrap([(style, line)], width)]


def more(count: int, advice: str = "") -> Line:
    return [("muted", f"… {plural(count, 'more line')}{advice}")]


def _spans(text: str, width: int, offset: int = 0) -> Iterator[tuple[int, int]]:
    """Where each row starts and ends, when it is filled to the edge."""
    start = used = 0
    if text.isascii():
        start = max(len(text) - 1, 0) // width * width
        yield from ((offset + at, offset + at + width) for at in range(0, start, width))
    else:
        for at, char in enumerate(text):
            if (used := used + get_cwidth(char)) > width:
                yield offset + start, offset + at
                start, used = at, get_cwidth(char)
    yield offset + start, offset + len(text)


@cache
def _words() -> re.Pattern[str]:
    """Each with the spaces before it. Its ranges take 2 ms to compile, which the first screen does without."""
    return re.compile(f" *(?:[{_WIDE}][、。，：；！？）」]?|[^ {_WIDE}]+)| +")


def _word_spans(text: str, width: int) -> Iterator[tuple[int, int]]:
    start = used = 0
    for word in _words().finditer(text):
        if (used := used + cells(word[0])) <= width:
            continue
        if word.start() > start:
            yield start, word.start()
        start = word.end() - len(word[0].lstrip(" "))
        *whole, (start, _) = _spans(text[start : word.end()], width, start)
        yield from whole
        used = cells(text[start : word.end()])
    yield start, len(text)


def _cut(line: Line, spans: Iterable[tuple[int, int]]) -> list[Line]:
    """One row for each span of the line's text, with the styles that it had there."""
    rows, at, offset = [], 0, 0
    for start, end in spans:
        row: Line = []
        while at < len(line):
            style, text = line[at]
            if part := text[max(start - offset, 0) : end - offset]:
                row.append((style, part))
            if offset + len(text) > end:
                break
            at, offset = at + 1, offset + len(text)
        rows.append(row)
    return rows
