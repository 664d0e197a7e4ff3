"""Finds files and lines, in a stable order, without ever telling what a closed file holds."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from pawl.core.errors import ToolFailure
from pawl.core.places import SECRET_NAMES, within
from pawl.workspace import paths
from pawl.workspace.globs import ANY_NAME, Glob
from pawl.workspace.text import encoding_of

T = TypeVar("T")
PAGE = 100
_ROW = rb"(?s)(?:\./)?(.*?)\0(\d+)[:\0](\d+)[:\0]"  # Path, line and column, as either finder prints them.
_JUDGED = 200  # Asking the rules about every file of a large project would take longer than the search.
_BEFORE, _WIDTH = 100, 300  # Characters of a long line that are shown before the match, and in all.


class Match(Struct, frozen=True):
    path: str
    line: int = 0
    text: str = ""
    column: int = 0  # Where the text begins, if the line was cut.


class Found(Struct, frozen=True):
    """One page of a search, and how much there is in all."""

    matches: Sequence[Match]
    total: int
    at_least: bool  # Counting stopped early.
    closed: Sequence[str]
    ignoring: bool


class Search:
    deadline = 60.0

    def __init__(self, directory: Path, root: Path, closed: Callable[[str], bool]) -> None:
        self.directory = str(directory)
        self._root = str(root)
        self._closed = closed

    def plan(self, path: str | None, pattern: str | None) -> Glob:
        """The files that a pattern means, below a path. Touches nothing."""
        return Glob(pattern or "*", paths.locate(path or ".", self.directory))

    async def glob(self, glob: Glob, skip: int) -> Found:
        matches: list[Match] = []
        closed = []
        async with self._looking(glob):
            place, listed = await self._walk(glob, lambda place: place.finder.files(place.scope))
            found = await asyncio.to_thread(place.select, listed)
            for path in found:
                if len(matches) == skip + PAGE:
                    break
                if await self._is_closed(place, path):
                    closed.append(self._shown(place, path))
                else:
                    matches.append(Match(self._shown(place, path)))
        return Found(matches[skip:], len(found) - len(closed), False, closed, place.scope.ignoring)

    async def grep(self, pattern: str, glob: Glob, skip: int) -> Found:
        """Counts first, then fetches one page: a pattern may match gigabytes, and ripgrep's own order varies."""
        if "\0" in pattern or "\n" in pattern:
            raise ToolFailure("A pattern matches within one line. Search for one line of the text.")
        async with self._looking(glob):
            place, (counts, searched) = await self._walk(glob, lambda place: place.finder.count(place.scope, pattern))
            # To name only the closed files that match would give their content away, a guess at a time.
            suspects = place.select(_suspects(searched))
            closed = [self._shown(place, path) for path in suspects if await self._is_closed(place, path)]
            wanted: list[str] = []
            files = total = passed = 0
            at_least = False
            for path in await asyncio.to_thread(place.select, counts):
                if await self._is_closed(place, path):
                    continue
                if at_least := files >= _JUDGED and total > skip + PAGE:
                    break
                if total + counts[path] <= skip:
                    passed += counts[path]
                elif total < skip + PAGE:
                    wanted.append(path)
                files, total = files + 1, total + counts[path]
            matches = await self._lines(place, wanted, pattern, skip - passed) if wanted else []
        return Found(matches, total, at_least, closed, place.scope.ignoring)

    @asynccontextmanager
    async def _looking(self, glob: Glob) -> AsyncIterator[None]:
        """Gives a search its deadline, and its errors their words."""
        if not os.path.exists(glob.base):
            raise paths.not_found(glob.base, self.directory)
        if not os.path.isdir(glob.base) and not os.path.isfile(glob.base):
            raise ToolFailure(f"{paths.shown(glob.base, self.directory)} is a pipe, socket or device, not a file.")
        try:
            async with asyncio.timeout(self.deadline):
                yield
        except TimeoutError:
            raise ToolFailure(f"The search was stopped after {self.deadline:g} s. Give a narrower `path`.") from None
        except OSError as error:
            raise ToolFailure(f"Cannot search {paths.shown(glob.base, self.directory)}: {error.strerror}.") from None

    async def _walk(self, glob: Glob, walk: Callable[["_Place"], Coroutine[None, None, T]]) -> tuple["_Place", T]:
        """No ignore file applies to a search that names something ignored. That is rare, so Git is asked meanwhile."""
        place = _Place(glob, self._root, ignoring=True)
        try:
            async with asyncio.TaskGroup() as group:
                walking, asking = group.create_task(walk(place)), group.create_task(place.names_ignored())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        if not asking.result():
            return place, walking.result()
        place = _Place(glob, self._root, ignoring=False)
        return place, await walk(place)

    async def _is_closed(self, place: "_Place", path: str) -> bool:
        await asyncio.sleep(0)  # Every file of a large folder may be closed.
        return self._closed(place.absolute(path))

    def _shown(self, place: "_Place", path: str) -> str:
        return paths.shown(place.absolute(path), self.directory)

    async def _lines(self, place: "_Place", wanted: Sequence[str], pattern: str, skip: int) -> list[Match]:
        matches: list[Match] = []
        with place.finder.lines(place.scope.top, wanted, pattern) as command:
            async with command.started(asyncio.subprocess.PIPE) as process:
                assert process.stdout
                while len(matches) < PAGE and (row := await process.stdout.readline()):
                    while b"\0" not in row and (rest := await process.stdout.readline()):  # A name with a line end.
                        row += rest
                    if (skip := skip - 1) < 0 and (head := re.match(_ROW, row)):
                        text, column = _around(row[head.end() :].rstrip(b"\r\n"), int(head[3]) - 1)
                        matches.append(Match(self._shown(place, os.fsdecode(head[1])), int(head[2]), text, column))
        return matches


class _Place:
    """Where a finder looks. Its paths have links resolved, and are turned into those that the model asked about."""

    def __init__(self, glob: Glob, root: str, *, ignoring: bool) -> None:
        from pawl.workspace.finders import Scope, best_finder

        base = Path(glob.base).resolve()
        if base.is_file():
            self.scope = Scope(str(base.parent), base.name, ignoring=False)
        else:
            top = _top(base, os.path.realpath(root)) if ignoring else str(base)
            self.scope = Scope(top, os.path.relpath(base, top), ignoring, glob.names())
        self.finder = best_finder()
        self._glob = glob
        self._prefix = "" if self.scope.target == "." else self.scope.target + "/"

    async def names_ignored(self) -> bool:
        """Whether the path or the pattern spells out a name that the ignore files leave out."""
        from pawl.workspace.finders import ignored

        named = [self._prefix + sample for sample in ("", *self._glob.named()) if self._prefix + sample]
        if not named or not self.scope.ignoring:
            return False
        # A rule such as `dist/*` ignores what is in a folder and not the folder. So does `*`, which singles out none.
        inside = [sample + ANY_NAME for sample in named if sample.endswith("/")]
        anything = f"{ANY_NAME}/{ANY_NAME}"
        hits = await ignored(self.scope.top, [*(sample.rstrip("/") for sample in named), *inside, anything])
        return bool(hits.difference([*inside, anything] if anything in hits else ()))

    def select(self, found: Iterable[str]) -> list[str]:
        if self.scope.is_file:
            return list(found)
        if not self._prefix:
            return sorted(self._glob.select(found))
        below = (path[len(self._prefix) :] for path in found if path.startswith(self._prefix))
        return [self._prefix + path for path in sorted(self._glob.select(below))]

    def absolute(self, path: str) -> str:
        below = path[len(self._prefix) :]
        return os.path.join(self._glob.base, below) if below else self._glob.base


def _top(base: Path, root: str) -> str:
    """The folder from which ignore files apply: the top of the repository, or else of the project."""
    repository = next((str(each) for each in (base, *base.parents) if os.path.lexists(each / ".git")), None)
    return repository or (root if within(str(base), root) else str(base))


def _suspects(searched: list[str]) -> list[str]:
    """The files that are worth asking the rules about, whether they match or not."""
    if len(searched) <= _JUDGED:
        return searched
    marks = {name.strip("*").rstrip(".") for name in SECRET_NAMES}
    return list({path for mark in marks for path in searched if mark in path})


def _around(line: bytes, at: int) -> tuple[str, int]:
    """A line's text, or its part around the byte `at` with the column at which that begins."""
    encoding = encoding_of(line)
    text = line.decode(encoding, "replace").removeprefix("\ufeff")
    if len(text) <= _WIDTH:
        return text, 0
    start = max(len(line[:at].decode(encoding, "replace")) - _BEFORE, 0)
    return text[start : start + _WIDTH], start + 1
