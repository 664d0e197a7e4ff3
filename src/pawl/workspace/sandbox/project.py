"""What the sandbox must know of a project: where its Git folder is, and which files hold secrets or grant power."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from pawl.core.places import BUILD_FOLDERS, GIT_POWERS, PROJECT_POWERS, is_secret
from pawl.realpath import realpath

MAX_DEPTH, MAX_ENTRIES = 20, 3000  # Of the search for secret files, which must be quick in any folder.


def git_folders(root: str) -> list[str]:
    """The Git folders of a linked worktree or a submodule, which lie outside it.

    A command can write the `.git` file that names them, so it is believed only if the folder names the project back.
    """
    try:
        own = Path(root, Path(root, ".git").read_text().removeprefix("gitdir:").strip()).resolve()
        if own.parent.name == "worktrees":
            back, shared = (own / (own / "gitdir").read_text().strip()).parent, own.parent.parent
        else:
            setting = re.search(r"^\s*worktree = (.+)$", (own / "config").read_text(), re.MULTILINE)
            back, shared = own / (setting[1] if setting else ""), own
        if back.samefile(root) and (shared / "HEAD").is_file() and (shared / "objects").is_dir():
            return [str(own), str(shared)]
    except (OSError, ValueError):
        pass
    return []


def powers(root: str) -> list[str]:
    """The files that decide what runs later outside the sandbox. Some may not exist."""
    linked = git_folders(root)
    own = [f"{root}/{name}" for name in (*PROJECT_POWERS, *([".git"] if linked else []))]
    return own + [f"{folder}/{name}" for folder in linked or [f"{root}/.git"] for name in GIT_POWERS]


def secrets(root: str, depth: int = MAX_DEPTH) -> list[str]:
    """The secret files of the project. Of a large one, those nearest its top."""
    found, level, budget = [], [root], MAX_ENTRIES
    for below in range(depth, -1, -1):
        folders, level = level, []
        for folder in folders:
            if budget <= 0:
                break
            entries = _entries(folder)
            budget -= len(entries)
            found += [entry.path for entry in entries if is_secret(entry.name) and _is_secret_file(entry.path)]
            level += [entry.path for entry in entries if below and _is_searched(entry)]
    return found


def untracked(root: str, paths: Iterable[str], environment: Mapping[str, str]) -> list[str]:
    """Hiding a tracked file would hide nothing, as Git has a copy, and would make Git take it for changed."""
    names = [os.path.relpath(path, root) for path in paths]
    if not names:
        return []
    options = ["-c", "core.fsmonitor=", "--literal-pathspecs"]
    command = ["git", *options, "ls-files", "--recurse-submodules", "-z", "--", *names]
    try:
        listed = subprocess.run(
            command, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        listed = b""
    tracked = set(os.fsdecode(listed).split("\0"))
    return [f"{root}/{name}" for name in names if name not in tracked]


def _is_secret_file(path: str) -> bool:
    # A virtual environment may be named .env, and a link of that name may lead anywhere.
    return os.path.isfile(path) and is_secret(os.path.basename(realpath(path)))


def _is_searched(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and entry.name != ".git" and entry.name not in BUILD_FOLDERS


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
