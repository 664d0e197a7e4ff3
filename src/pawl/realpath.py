"""Resolves links. The rules do it for every call, and `os.path.realpath` takes ten times as long as the kernel."""

import os
from typing import AnyStr


def realpath(path: AnyStr | os.PathLike[AnyStr]) -> AnyStr:
    """Gives what `os.path.realpath` would."""
    name = os.fspath(path)
    try:
        handle = os.open(name, os.O_PATH)
        try:
            found = os.readlink(f"/proc/self/fd/{handle}")
        finally:
            os.close(handle)
        if found.startswith("/") and not found.endswith(" (deleted)"):
            return os.fsencode(found) if isinstance(name, bytes) else found
    except FileNotFoundError:
        folder, last = os.path.split(name)
        if folder and os.fsdecode(last) not in ("", ".", "..") and len(name) < 256 and not os.path.islink(name):
            return os.path.join(realpath(folder), last)
    except (OSError, AttributeError):  # Only Linux has O_PATH.
        pass
    return os.path.realpath(name)
