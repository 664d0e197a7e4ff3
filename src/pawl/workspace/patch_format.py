"""Reads the patch format that OpenAI's models are trained to write."""

import re
from itertools import groupby
from typing import Literal

from msgspec import Struct

from pawl.core.errors import ToolFailure
from pawl.workspace.text import unix

Action = Literal["Add", "Delete", "Update"]
_ACTIONS: tuple[Action, ...] = ("Add", "Delete", "Update")


class Hunk(Struct):
    anchors: list[str] = []  # The lines after `@@`, outermost first. The change is below them.
    rows: list[str] = []  # Each begins with " ", "-" or "+". An empty one stands for an empty line of context.
    at_end: bool = False

    def side(self, sign: str) -> list[str]:
        """The lines before ("-") or after ("+")."""
        return [row[1:] + "\n" for row in self.rows if row[:1] in (sign, " ", "")]

    def changes(self) -> list[tuple[int, int, int, int]]:
        """Each `before[a:b]` that becomes `after[c:d]`."""
        changes = []
        a = c = 0
        for changed, run in groupby(self.rows, lambda row: row.startswith(("-", "+"))):
            signs = [row[:1] for row in run]
            b, d = a + len(signs) - signs.count("+"), c + len(signs) - signs.count("-")
            if changed:
                changes.append((a, b, c, d))
            a, c = b, d
        return changes


class Section(Struct):
    action: Action
    path: str
    hunks: list[Hunk] = []
    move_to: str | None = None


def parse(patch: str) -> list[Section]:
    lines = unix(patch).strip().split("\n")
    if lines[0].startswith(("<<", "```")) and len(lines) > 3:  # Wrapped as for a shell, or as Markdown.
        lines = lines[1:-1]
    if lines[0].strip() != "*** Begin Patch" or lines[-1].strip() != "*** End Patch":
        raise ToolFailure("A patch begins with the line `*** Begin Patch`, and ends with `*** End Patch`.")
    sections: list[Section] = []
    for number, line in enumerate(lines[1:-1], 2):
        # In an update, a line that begins with a space is context, whatever follows.
        marker = line if sections and sections[-1].action == "Update" else line.lstrip()
        if action := next((each for each in _ACTIONS if marker.startswith(f"*** {each} File:")), None):
            sections.append(Section(action, marker.partition(":")[2].strip()))
        elif not (sections and _take(sections[-1], line)) and line.strip():
            raise ToolFailure(
                f"Line {number} of the patch is out of place: {line[:200]!r}. After `*** Add File: PATH` each line "
                "begins with `+`, and after `*** Update File: PATH` with `@@`, a space, `-` or `+`."
            )
    if not sections:
        raise ToolFailure("The patch names no file.")
    for section in sections:
        _finish(section)
    return sections


def _take(section: Section, line: str) -> bool:
    """Adds a line to a section, if it can stand there."""
    hunks, updating = section.hunks, section.action == "Update"
    if updating and line.startswith("*** Move to:") and not hunks:
        section.move_to = line.partition(":")[2].strip()
    elif updating and line.rstrip() == "*** End of File" and hunks:
        hunks[-1].at_end = True
    elif updating and line.startswith("@@"):
        if not hunks or hunks[-1].rows:
            hunks.append(Hunk())
        if anchor := re.sub(r"^@@( -[\d,]+ \+[\d,]+ @@.*)?", "", line).strip():  # Line numbers are not trusted.
            hunks[-1].anchors.append(anchor)
    elif line[:1] in {"Update": ("+", "-", " ", ""), "Add": ("+", ""), "Delete": ()}[section.action]:
        if not hunks:
            hunks.append(Hunk())
        elif hunks[-1].at_end:
            return False
        hunks[-1].rows.append(line)
    else:
        return False
    return True


def _finish(section: Section) -> None:
    for hunk in section.hunks:
        while hunk.rows and not hunk.rows[-1]:  # Spacing, not context.
            hunk.rows.pop()
    section.hunks = [hunk for hunk in section.hunks if hunk.rows]
    if section.action == "Update" and not section.move_to and not any(hunk.changes() for hunk in section.hunks):
        raise ToolFailure(f"The update of {section.path} has no line that begins with `-` or `+`.")
