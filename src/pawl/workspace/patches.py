"""Works out what a patch does to each file, without touching any."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.workspace.atomic import check_writable
from pawl.workspace.diffs import Diff, rewrite
from pawl.workspace.files import Change, Files
from pawl.workspace.matching import Lines, excerpts, squeeze
from pawl.workspace.patch_format import Hunk, Section
from pawl.workspace.text import Document, Splice


class Patching:
    """Each section sees the files as the ones before it left them."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._changes: dict[str, Change] = {}  # By real path, since a patch may reach one file by two names.

    def plan(self, sections: Sequence[Section]) -> list[Change]:
        for section in sections:
            path = self._files.locate(section.path)
            if section.action == "Add":
                content = "".join(line for hunk in section.hunks for line in hunk.side("+"))
                self._note(self._files.overwritten(path, content))
            elif section.action == "Delete":
                self._delete(path)
            else:
                self._update(path, section.hunks, self._files.locate(section.move_to or path))
        return [change for change in self._changes.values() if change.before is not None or change.after is not None]

    def _update(self, path: str, hunks: Sequence[Hunk], destination: str) -> None:
        lines = Lines(Document(self._files.name(path), self._content(path)))
        change = self._files.spliced(destination, lines.document, _splices(lines, hunks))
        if destination != path:
            earlier = self._earlier(destination)
            if earlier.after is not None if earlier else os.path.lexists(destination):
                raise ToolFailure(f"{self._files.name(destination)} exists. To move a file there, delete it first.")
            if not os.path.exists(path) or os.path.islink(path) or os.stat(path).st_nlink > 1:
                raise ToolFailure(f"{lines.document.name} is new or a link, so a patch cannot move it. Use `mv`.")
            self._delete(path)
            change = replace(change, before=None, moved_from=path)
        self._note(change)

    def _delete(self, path: str) -> None:
        if os.path.islink(path):  # The link goes, and its target stays.
            self._changes[path] = Change(path, b"", None, Diff(self._files.title(path), "", []))
            return
        data = self._content(path)
        with self._files.explaining("write", path), suppress(FileNotFoundError):
            check_writable(path)
        self._note(Change(path, data, None, self._diff(path, data, None)))

    def _earlier(self, path: str) -> Change | None:
        if path in self._changes and os.path.islink(path):
            raise ToolFailure(f"Delete the link {self._files.name(path)} in a patch of its own.")
        return self._changes.get(os.path.realpath(path))

    def _content(self, path: str) -> bytes:
        if not (earlier := self._earlier(path)):
            return self._files.load(path)
        if earlier.after is None:
            raise ToolFailure(f"An earlier part of the patch removes {self._files.name(path)}.")
        return earlier.after

    def _note(self, change: Change) -> None:
        if earlier := self._earlier(change.path):
            diff = self._diff(change.path, earlier.before, change.after)
            change = replace(
                change, before=earlier.before, diff=diff, moved_from=change.moved_from or earlier.moved_from
            )
        self._changes[os.path.realpath(change.path)] = change

    def _diff(self, path: str, before: bytes | None, after: bytes | None) -> Diff:
        try:
            old, new = (Document(path, data or b"").text for data in (before, after))
        except ToolFailure:  # A binary file has no lines.
            old = new = ""
        return Diff(self._files.title(path), old, rewrite(old, new))


def _splices(lines: Lines, hunks: Sequence[Hunk]) -> list[Splice]:
    splices: list[Splice] = []
    cursor = 0
    for hunk in hunks:
        old = hunk.side("-")
        place = _place(lines, hunk, old, cursor)
        if place + len(old) > len(lines.lines):  # Its last line of context is only the file's final line end.
            old.pop()
        splices += lines.splices(place, old, hunk.side("+"), hunk.changes())
        if old or hunk.anchors:
            cursor = place + len(old)
    return sorted(splices, key=lambda splice: splice.start)


def _place(lines: Lines, hunk: Hunk, old: list[str], cursor: int) -> int:
    """The one line, at or after the cursor, at which a hunk applies."""
    name, length = lines.document.name, len(lines.lines)
    starts = _below_anchors(lines, hunk.anchors, cursor)
    places = starts if starts and not hunk.at_end else [length]
    for loosely in (False, True) if old else ():
        found = lines.find(old, loosely=loosely)
        if old[1:] and hunk.rows[-1] == " ":
            found += (at for at in lines.find(old[:-1], loosely=loosely) if at + len(old) - 1 == length)
        found = [at for at in found if at >= cursor and (not hunk.at_end or at + len(old) >= length)]
        # Models often repeat the `@@` line as their first line of context.
        if places := (_first_from(starts, found) or [at for at in found if at + 1 in starts]) if starts else found:
            break
    if not places:
        order = "Hunks go in the order of the file. " if cursor else ""
        raise ToolFailure(f"A hunk's lines are not in {name}. {order}{lines.nearest(old)}")
    if len(places) > 1:
        raise ToolFailure(
            f"A hunk fits {len(places)} places in {name}. Add lines of context, or name its class or function after "
            f"`@@`.\n{excerpts(lines.document.text, [lines.offsets[place] for place in places], len(old))}"
        )
    return places[0]


def _below_anchors(lines: Lines, anchors: Sequence[str], cursor: int) -> list[int]:
    """The lines that follow the innermost anchor. Empty if the anchors only repeat where an earlier hunk was."""
    starts: list[int] = []
    for anchor in anchors:
        begins = squeeze(anchor)
        found = lines.find([anchor], loosely=True) or [
            at for at, line in enumerate(lines.lines) if squeeze(line).startswith(begins)
        ]
        if not found or (starts and found[-1] < starts[0]):
            raise ToolFailure(
                f"{lines.document.name} has no line {anchor[:200]!r} there. Copy one, or use a bare `@@`."
            )
        starts = [at + 1 for at in (_first_from(starts, found) if starts else found) if at >= cursor]
    return starts


def _first_from(starts: Sequence[int], found: Sequence[int]) -> list[int]:
    """For each start, the first of the found lines from there on."""
    return [found[index] for index in sorted({bisect_left(found, start) for start in starts}) if index < len(found)]
