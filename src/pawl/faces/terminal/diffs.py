"""Shows a unified diff, with line numbers and coloured code."""

import re
from collections.abc import Iterator

from pawl.faces.terminal.highlight import Highlighter
from pawl.faces.terminal.styled_lines import Line, banded, fold, hang, safe

HIGHLIGHTED_LINES = 400  # Colouring is the slow part, and nobody reads further for the colours.
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
SIGNS = {"+": ("added", "good"), "-": ("removed", "bad"), " ": ("", "")}


def diff_rows(patch: str, width: int, *, names: bool = False, path: str = "") -> Iterator[Line]:
    """`names` shows each file's name, and `path` is for hunks that have none. Other text is shown as it is."""
    lines = patch.removesuffix("\n").split("\n")
    hunks = [hunk for line in lines if (hunk := _HUNK.match(line))]
    ends = (int(hunk[start]) + int(hunk[start + 1] or 1) for hunk in hunks for start in (1, 3))
    digits = len(str(max(ends, default=0)))
    highlight, first = Highlighter(""), True
    old = new = old_left = new_left = 0
    for at, line in enumerate(lines):
        if (old_left > 0 or new_left > 0) and (sign := line[:1]) in SIGNS:
            band, colour = SIGNS[sign]
            text = safe(line[1:].removesuffix("\r"))
            gutter = [("muted", f"{old if sign == '-' else new:>{digits}} "), (colour, f"{sign} ")]
            rows = fold(highlight(text) if at < HIGHLIGHTED_LINES else [("", text)], width - digits - 5)
            yield from (banded(band, row) for row in hang([("", "  "), *gutter], rows))
            if sign != "+":
                old, old_left = old + 1, old_left - 1
            if sign != "-":
                new, new_left = new + 1, new_left - 1
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            if not first:
                yield [("muted", f"  {'⋮':>{digits}}")]
            highlight, first = Highlighter(path), False
        elif line.startswith("--- "):
            path = line[4:].removesuffix("\t")  # Git ends a name that has a space with a tab.
        elif line.startswith("+++ "):
            path, first = path if line[4:] == "/dev/null" else line[4:].removesuffix("\t"), True
            if names:
                yield from hang([("", "  ")], fold([("bold", path)], width - 2))
        else:
            yield from hang([("", "  ")], fold([("muted" if hunks else "", line)], width - 2))


def tally(additions: int, deletions: int) -> Line:
    return [("good", f"+{additions}"), ("bad", f" −{deletions}")]
