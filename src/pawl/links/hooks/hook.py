"""One hook, and the events and tools that it applies to."""

import re
import shlex
from collections.abc import Collection

from msgspec import Struct

STOPS = ("Stop", "SubagentStop")
EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", *STOPS)
SECONDS, PROMPT_SECONDS = 600.0, 30.0  # Claude Code's defaults.


class Hook(Struct, frozen=True):
    """With `args`, `command` is a program that runs with no shell."""

    event: str
    command: str
    args: tuple[str, ...] | None = None
    matcher: str = ""
    timeout: float | None = None

    def __str__(self) -> str:
        line = " ".join(f"{self.command} {shlex.join(self.args or ())}".split())
        return f"{self.event} hook `{line if len(line) <= 60 else line[:59] + '…'}`"

    @property
    def seconds(self) -> float:
        return self.timeout or (PROMPT_SECONDS if self.event == "UserPromptSubmit" else SECONDS)

    def fits(self, names: Collection[str]) -> bool:
        """Plain names, with bars or commas between them, match exactly. Anything else is a regular expression."""
        if self.matcher in ("", "*") or not names:
            return True
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            return any(name in names for name in re.findall(r"[\w-]+", self.matcher))
        return any(re.search(self.matcher, name) for name in names)
