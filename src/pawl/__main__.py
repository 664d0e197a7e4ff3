"""The `pawl` command's first and last moments."""

import gc
import os
import sys


def main() -> None:
    # Importing makes many objects and no garbage, so the collector is held back until it has something to find.
    gc.set_threshold(200_000, 10, 10)
    code: object = 0
    try:
        from pawl.faces.cli import cli

        cli.main(prog_name="pawl")
    except SystemExit as stop:
        code = stop.code
    except KeyboardInterrupt:
        code = 130
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, AttributeError):
            continue  # The reader has left.
    # Each command has closed what it opened. Taking the interpreter apart would add a fifth to a short run.
    os._exit(code if isinstance(code, int) else int(code is not None))


if __name__ == "__main__":
    main()
