"""What Git says of a folder. This runs outside the sandbox, so it starts nothing that a repository names."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, starmap
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from pawl.core.errors import PawlError
from pawl.faces.opencode.shapes import Json
from pawl.faces.server.routing import Routes, Visit
from pawl.snapshots import git

route = Routes()
MAX_FILES, MAX_PATCH = 500, 1024 * 1024
STATUSES = {"A": "added", "D": "deleted", "M": "modified"}
PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--ignore-submodules", "--relative")


class DiffQuery(Struct):
    mode: Literal["git", "branch"] = "git"
    context: Annotated[int, Meta(ge=0, lt=2**31)] = 3


@route("GET", "/vcs")
async def branches(visit: Visit) -> Json:
    """The present branch and the remote's default one, where there are such."""
    found = {}
    for name, ref in ("branch", "HEAD"), ("default_branch", "refs/remotes/origin/HEAD"):
        with suppress(*git.Error):
            target = await asyncio.to_thread(_git, visit.folder.directory, "symbolic-ref", "--short", ref)
            found[name] = target.strip().removeprefix("origin/")
    return found


@route("GET", "/vcs/diff")
async def diff(visit: Visit, query: DiffQuery) -> list[Json]:
    """The changes since the last commit, or since the default branch. A large or closed file comes with no patch."""
    project = visit.folder.project
    if not (project.root / ".git").exists():
        return []
    closes = project.guard(project.agent(None)).closes

    def describe(file: str, status: str, patch: str) -> Json:
        hunks = patch.partition("\n@@")[2]
        found = {"file": file, "status": status, "additions": hunks.count("\n+"), "deletions": hunks.count("\n-")}
        return found if len(patch) > MAX_PATCH or closes(str(project.directory / file)) else found | {"patch": patch}

    changes = islice(_changes(str(project.directory), query), MAX_FILES)
    try:
        return await asyncio.to_thread(list, starmap(describe, changes))
    except git.Error as error:
        raise PawlError(f"Git cannot compare the files of {project.directory}: {error}") from None


@route("GET", "/vcs/status")
async def status(visit: Visit) -> list[Json]:
    """The files that have changed since the last commit."""
    return [{name: each[name] for name in each if name != "patch"} for each in await diff(visit, DiffQuery(context=0))]


@route("GET", "/file/status")
async def file_status(visit: Visit) -> list[Json]:
    """The same, as older clients read it."""
    names = {"path": "file", "added": "additions", "removed": "deletions", "status": "status"}
    return [{old: each[new] for old, new in names.items()} for each in await status(visit)]


def _git(folder: str, *arguments: str) -> str:
    return os.fsdecode(git.run("-C", folder, *arguments))


def _changes(folder: str, query: DiffQuery) -> Iterator[tuple[str, str, str]]:
    """Each file's name, status and patch."""
    options = ("--raw", "-z", f"-U{query.context}", "--diff-filter=AMD", *PLAIN, _base(folder, query.mode), "--")
    settings = ("-c", "diff.autoRefreshIndex=true", *_without_filters(folder))  # Or files with no patch are listed.
    listing, _, text = _git(folder, *settings, "diff", *options).partition("\0\0")
    fields, patches = listing.split("\0"), re.split(r"(?m)^(?=diff --git )", text)[1:]
    for mode, file, patch in zip(fields[::2], fields[1::2], patches, strict=False):
        yield file, STATUSES[mode[-1]], patch
    for file in filter(None, _git(folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")):
        yield file, "added", _creation(Path(folder, file), file)


def _base(folder: str, mode: str) -> str:
    with suppress(*git.Error):
        return _git(folder, "merge-base", "HEAD", "refs/remotes/origin/HEAD" if mode == "branch" else "HEAD").strip()
    if mode == "branch":
        return _base(folder, "git")
    return _git(folder, "hash-object", "-t", "tree", os.devnull).strip()  # There is no commit yet.


def _without_filters(folder: str) -> Iterator[str]:
    for name in _git(folder, "config", "-z", "--name-only", "--list").split("\0"):
        if name.startswith("filter."):
            if "=" in name:
                raise PawlError(f"Git's setting {name} cannot be switched off, so the files are not compared.")
            yield from ("-c", f"{name}=")


def _creation(path: Path, name: str) -> str:
    """Git would need a process for each untracked file."""
    head = f"--- /dev/null\n+++ b/{name}\n"
    is_small_file = not path.is_symlink() and path.is_file() and path.stat().st_size <= MAX_PATCH
    if not is_small_file or b"\0" in (data := path.read_bytes()):
        return head
    lines = [f"+{line.decode(errors='replace')}\n" for line in data.splitlines()]
    return "".join([head, f"@@ -0,0 +1,{len(lines)} @@\n", *lines])
