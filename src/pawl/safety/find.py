"""What `find` deletes, writes and runs."""

import os
import re
from fnmatch import fnmatchcase
from itertools import dropwhile, islice, takewhile

from pawl.safety.acts import HOLE, Command
from pawl.safety.trees import MAX_ENTRIES, walk

_LEADING = r"-[EHLPXdsx]+|-O\d|--"  # Options that come before the folders, on Linux or macOS.
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_WRITES = ("-fprint", "-fprint0", "-fprintf", "-fls")
_NAMES = ("-name", "-iname", "-path", "-ipath", "-wholename", "-iwholename")
MAX_MATCHES = 1_000


def describe(command: Command) -> list[list[str]]:
    """Fills in `command`, and gives the words of each command that it would run."""
    words = list(dropwhile(lambda word: re.fullmatch(_LEADING, word), command.words[1:]))
    starts = list(takewhile(lambda word: word[:1] not in ("-", "(", "!"), words)) or ["."]
    command.touch("list", *starts)
    command.understood = HOLE not in "".join(words)
    inner, rest = [], iter(words)
    for word in rest:
        if word in _WRITES:
            command.touch("write", next(rest, ""))
        elif word == "-delete":
            command.touch("delete", *_matches(command, starts, words, deleting=True))
        elif word in _RUNS and (template := list(takewhile(lambda part: part not in (";", "+"), rest))):
            found = _matches(command, starts, words, deleting=os.path.basename(template[0]) == "rm")
            inner.append(_filled(template, found))
    return inner


def _filled(template: list[str], found: list[str]) -> list[str]:
    words = []
    for word in template:
        words += found if word == "{}" else [word.replace("{}", HOLE)]
    return words


def _matches(command: Command, starts: list[str], words: list[str], *, deleting: bool) -> list[str]:
    """The files that tests of names pick out, and a hole for any others."""
    tests = [
        (word in ("-name", "-iname"), words[at + 1].lower())
        for at, word in enumerate(words[:-1])
        if word in _NAMES and words[at - 1] not in ("!", "-not") and "-prune" not in words[at + 2 : at + 3]
    ]
    if not tests:
        return starts if deleting and "-empty" not in words else [HOLE]
    paths = (
        os.path.join(start, path)
        for start in starts
        for path in islice(walk(os.path.join(command.directory, start)), MAX_ENTRIES)
    )
    found = (
        path
        for path in paths
        if any(fnmatchcase((os.path.basename(path) if by_name else path).lower(), test) for by_name, test in tests)
    )
    return [*islice(found, MAX_MATCHES), HOLE]
