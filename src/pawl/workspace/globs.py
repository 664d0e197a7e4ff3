"""Glob patterns. They are matched here, so that they mean the same whichever program lists the files."""

import os
import re
from collections.abc import Iterable
from itertools import pairwise, takewhile

from pawl.core.errors import ToolFailure
from pawl.workspace.paths import locate

MAX_ALTERNATIVES = 256
ANY_NAME = "x0"  # Stands for a wildcard: a name that no ignore file singles out.


class Glob:
    """A pattern with no `/` matches names at any depth, and a leading `!` matches all other files.

    The folders that a pattern begins with are moved to `base`, so that nothing else is walked.
    """

    def __init__(self, pattern: str, folder: str) -> None:
        if "\0" in pattern:
            raise ToolFailure("The glob pattern is not valid: it has a NUL in it.")
        self._negated = pattern.startswith("!")
        choices = [_segments(choice) for choice in _expand(os.path.expanduser(pattern.removeprefix("!")))]
        shared = [] if self._negated else _shared_folders(choices)
        self.base = locate("/".join([*shared, ""]) or ".", folder)
        self._choices = [choice[len(shared) :] for choice in choices]

    def named(self) -> list[str]:
        """A sample of each path below `base` whose last name the pattern spells out. A folder's ends in `/`."""
        samples = []
        for choice in () if self._negated else self._choices:
            last = max((at for at, segment in enumerate(choice) if _is_literal(segment)), default=-1)
            names = [segment if _is_literal(segment) else ANY_NAME for segment in choice[: last + 1] if segment != "**"]
            if names and not {"", ".."} & set(names):
                samples.append("/".join(names) + ("/" if last < len(choice) - 1 else ""))
        return samples

    def names(self) -> list[str]:
        """Simple patterns, one of which the name of each matching file fits. Empty if there are none such."""
        names = [choice[-1] for choice in self._choices]
        simple = all(re.fullmatch(r"\*?[\w.-]+(\*[\w.-]*)?", name) for name in names)
        return names if simple and not self._negated else []

    def select(self, paths: Iterable[str]) -> list[str]:
        """Those that match, of paths that are relative to `base`."""
        endings = [re.fullmatch(r"\*\*/\*([\w.-]*)", "/".join(choice)) for choice in self._choices]
        if all(endings) and not self._negated:  # The usual case, and the one with the most files.
            suffixes = tuple(ending[1] for ending in endings if ending)
            return [path for path in paths if path.endswith(suffixes)]
        try:
            matches = re.compile("|".join(map(_expression, self._choices)), re.DOTALL).fullmatch
        except re.error as error:
            raise ToolFailure(f"The glob pattern is not valid: {error.msg}.") from None
        return [path for path in paths if not matches(path)] if self._negated else list(filter(matches, paths))


def _expand(pattern: str) -> list[str]:
    """Writes out `{a,b}`, from the inside."""
    done, pending = [], [pattern]
    while pending:
        pattern = pending.pop()
        if braces := re.search(r"(?<!\\)\{([^{}]*)\}", pattern):
            pending += (pattern[: braces.start()] + each + pattern[braces.end() :] for each in braces[1].split(","))
        else:
            done.append(pattern)
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise ToolFailure(f"The glob pattern has over {MAX_ALTERNATIVES} alternatives. Use wildcards.")
    return done


def _segments(pattern: str) -> list[str]:
    if "/" not in pattern:
        return ["**", pattern]
    first, *middle, last = pattern.split("/")
    segments = [first, *filter(None, middle), last or "**"]
    return [segment for segment in segments if segment != "."] or ["**"]


def _shared_folders(choices: list[list[str]]) -> list[str]:
    """The folders that every choice begins with, up to the first wildcard."""
    levels = zip(*(takewhile(_is_literal, choice[:-1]) for choice in choices), strict=False)
    return [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]


def _is_literal(segment: str) -> bool:
    return not any(sign in segment for sign in "*?[\\")


def _expression(segments: list[str]) -> str:
    *folders, name = segments
    folders = [folder for earlier, folder in pairwise(["", *folders]) if not earlier == folder == "**"]  # One will do.
    path = "".join("(?:.*/)?" if folder == "**" else _name_expression(folder) + "/" for folder in folders)
    return path + (".+" if name == "**" else _name_expression(name))


def _name_expression(name: str) -> str:
    runs = [""]  # What stands between the stars.
    for token in re.findall(r"\\.|\[[!^]?.[^\]]*\]|\*+|.", name, re.DOTALL):
        if token[0] == "*":
            runs.append("")
        elif token[0] == "[" and len(token) > 1:
            members = re.sub(r"[^\w-]", r"\\\g<0>", token[1 + (token[1] in "!^") : -1])
            runs[-1] += f"[^/{members}]" if token[1] in "!^" else f"[{members}]"
        else:
            runs[-1] += "[^/]" if token == "?" else re.escape(token[-1])
    first, *rest = runs
    # Only the last star may backtrack, or a pattern of many stars would take for ever.
    exact = first + "".join(f"(?>[^/]*?{run})" for run in rest[:-1]) + "".join(f"[^/]*{run}" for run in rest[-1:])
    # Web frameworks name folders `[id]`.
    return f"(?:{exact}|{re.escape(name)})" if "[" in name else exact
