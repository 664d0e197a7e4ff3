"""The command lines of the small programs."""

import os
import sys
from collections.abc import Sequence

# Imported, not run as a script, so that their compiled form is kept. They have nothing to flush or tidy at exit.
_START = "import os, sys; sys.path.append(sys.argv.pop(1)); from programs.{} import main; os._exit(main())"


def program(name: str, *arguments: str) -> list[str]:
    return [sys.executable, "-I", "-S", "-c", _START.format(name), os.path.dirname(__file__), *arguments]


def tethered(argv: Sequence[str]) -> list[str]:
    """A command line that runs `argv` so that nothing of it outlives this process, even after SIGKILL.

    Start it directly from this process, with `start_new_session=True` and any streams, folder and environment. Its
    exit code is the program's, or 127 if there is no such program. End it with SIGTERM, never SIGKILL: it then ends
    every descendant (on macOS, the process group), by force after 0.3 s.
    """
    return program("tether", str(os.getpid()), *argv)
