"""Paths as the model writes and reads them."""

import os
from itertools import islice

from pawl.core.errors import ToolFailure
from pawl.core.places import within
from pawl.workspace.text import encodable


def locate(path: str, directory: str) -> str:
    """An absolute path with no `..` in it. Links are left as they are."""
    if "\0" in path or len(path) > 4096:
        raise ToolFailure("That is no path: it is too long, or has a NUL in it.")
    return os.path.normpath(os.path.join(directory, os.path.expanduser(path)))


def shown(path: str, folder: str) -> str:
    """Relative to the folder if it is inside it."""
    return encodable(path[len(folder) :].lstrip("/") or "." if within(path, folder) else path)


def not_found(path: str, directory: str) -> ToolFailure:
    """Suggests names that are near the first one on the path that is missing."""
    from difflib import get_close_matches

    folder, name = os.path.split(path)
    while not os.path.lexists(folder):
        folder, name = os.path.split(folder)
    try:
        with os.scandir(folder) as entries:
            names = {entry.name.lower(): entry.name for entry in islice(entries, 2000) if entry.name != name}
    except OSError:
        names = {}
    near = (os.path.join(folder, names[each]) for each in get_close_matches(name.lower(), names, cutoff=0.7))
    advice = ", ".join(shown(each, directory) for each in near)
    advice = f"Did you mean {advice}?" if advice else "Look for it with `glob`."
    return ToolFailure(f"{shown(path, directory)} does not exist. {advice}")
