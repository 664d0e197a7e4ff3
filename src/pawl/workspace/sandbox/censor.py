"""Takes the lines of secret files out of a command's output, such as that of `grep -r KEY .`.

This stops accidents, and not a command that means to read them.
"""

import os
import re
from collections.abc import Sequence

HIDDEN_SECRET = "[secret hidden]"

SHORTEST = 12  # A shorter line, such as DEBUG=1, is too likely to be found elsewhere too.
MAX_BYTES = 1 << 16  # Of each file.


def censor(output: str, paths: Sequence[str]) -> str:
    for path in paths if output else ():
        if found := {line for line in _lines(path) if line in output}:
            for line in found - _lines(f"{os.path.dirname(path)}/.env.example"):
                # Only as a whole line, or after the place that a search puts before it.
                output = re.sub(rf"(?m)(?<![^\n:\t-]){re.escape(line)}(?=[ \t\r]*$)", _stand_in, output)
    return output


def _stand_in(line: re.Match[str]) -> str:
    name = re.match(r"(export )?[A-Z][A-Z\d_]*=", line[0])
    return f"{name[0] if name else ''}{HIDDEN_SECRET}"


def _lines(path: str) -> set[str]:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            lines = (file.read(MAX_BYTES) or b"").decode(errors="replace").splitlines()
    except OSError:
        return set()
    return {line for line in map(str.rstrip, lines) if len(line) >= SHORTEST and ("=" in line or line[0] != "#")}
