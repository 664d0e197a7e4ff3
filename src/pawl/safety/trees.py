"""Looks through a folder for what would be lost with it."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice

from pawl.core.places import BUILD_FOLDERS
from pawl.safety.deadline import check_time

MAX_ENTRIES = 50_000


def entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """Gives none if the folder cannot be read."""
    with suppress(OSError), os.scandir(folder) as found:
        for count, entry in enumerate(found):
            if count % 100 == 0:
                check_time()
            yield entry


def walk(folder: str) -> Iterator[str]:
    """Relative paths, the nearest first. It enters no link and no `.git`, and sees only the top of build output."""
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        here = os.path.join(folder, prefix)
        descend = os.path.basename(os.path.normpath(here)) not in BUILD_FOLDERS
        for entry in entries(here):
            yield prefix + entry.name
            if descend and entry.name != ".git" and entry.is_dir(follow_symlinks=False):
                waiting.append(f"{prefix}{entry.name}/")


def files_in(folder: str, only: Sequence[str] = ()) -> Iterator[str]:
    """Whole paths, up to the limit. With `only`, those whose name matches one of these globs."""
    for name in islice(walk(folder), MAX_ENTRIES):
        if not only or any(fnmatchcase(os.path.basename(name), glob) for glob in only):
            yield os.path.join(folder, name)
