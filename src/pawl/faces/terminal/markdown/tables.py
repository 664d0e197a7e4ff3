"""Markdown's tables."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from pawl.faces.terminal.markdown.spans import inline
from pawl.faces.terminal.styled_lines import Line, cells, plain, styled, wrap

GAP, NARROWEST = 3, 8


def table(sources: Sequence[str], width: int) -> list[Line]:
    """Lines that have no rule under the first are no table, and stay as they are."""
    head, *rest = map(_cells, sources)
    if not rest or not all(re.fullmatch(r":?-+:?", cell) for cell in rest[0]):
        return [row for source in sources for row in wrap(inline(source), width)]
    rows = [[styled("bold", inline(cell)) for cell in head], *([inline(cell) for cell in row] for row in rest[1:])]
    widths = [max(cells(plain(cell or [])) for cell in column) for column in zip_longest(*rows)]
    room = width - GAP * (len(widths) - 1)
    if room < sum(min(each, NARROWEST) for each in widths):
        return _records(rows, width)
    widest = next(most for most in range(width, 0, -1) if sum(min(each, most) for each in widths) <= room)
    widths = [min(each, widest) for each in widths]
    right = {at for at, cell in enumerate(rest[0]) if cell.endswith(":") and not cell.startswith(":")}
    rule: Line = [("muted", (" " * GAP).join("─" * each for each in widths))]
    return [*_row(rows[0], widths, right), rule, *(line for row in rows[1:] for line in _row(row, widths, right))]


def _cells(source: str) -> list[str]:
    """A bar after a backslash is part of its cell, even in code, where a backslash would otherwise stay."""
    inside = re.sub(r"^\||(?<!\\)\|$", "", source.strip())
    inside = inside.replace(
        "\ufe0f", ""
    )  # It makes a sign an emoji, which only some terminals then draw twice as wide.
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inside)]


def _row(row: list[Line], widths: list[int], right: set[int]) -> list[Line]:
    lines = []
    for parts in zip_longest(*map(wrap, row, widths)):
        line: Line = []
        for at, part in enumerate(parts):
            slack = widths[at] - cells(plain(part or []))
            before = slack if at in right else 0
            line += [("", " " * before), *(part or []), ("", " " * (slack - before + GAP))]
        lines.append(line[:-1])
    return lines


def _records(rows: list[list[Line]], width: int) -> list[Line]:
    """For a table with more columns than the screen has room for."""
    lines: list[Line] = []
    for row in rows[1:]:
        for name, cell in zip_longest(rows[0], row):
            lines += wrap([*(name or []), ("muted", ": "), *(cell or [])], width)
        lines.append([])
    return lines[:-1]
