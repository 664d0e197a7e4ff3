"""Unified patches. Git finds the hunks, for all files in one call: unlike difflib it stays quick on large ones."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from stat import S_IFLNK, S_IFREG, S_ISDIR, S_ISLNK, S_IXUSR
from tempfile import TemporaryDirectory

from pawl.core.entries import FileChange
from pawl.core.errors import PawlError
from pawl.ports import FileDiff
from pawl.snapshots import git
from pawl.snapshots.names import to_path
from pawl.snapshots.states import parse, runs
from pawl.snapshots.store import Store

PRUNED = "The snapshots of this change have been pruned.\n"
_BINARY = "binary"  # The body of a patch that has no lines to show.


def diff(store: Store, root: str, changes: Sequence[FileChange], mask: Callable[[str], str]) -> list[FileDiff]:
    """A file that someone else changed in between gets a patch for each stretch, so that their lines are in none."""
    steps = [
        FileChange(name.removeprefix(root.rstrip("/") + "/"), before, after)
        for name, chain in sorted(runs(changes).items())
        for step in chain
        for before, after in _sides(step)
    ]
    try:
        bodies = _bodies(store, steps) if steps else {}
    except git.Error as error:
        raise PawlError(f"Cannot compare the files: {error}. This needs Git, and room for temporary files.") from error
    diffs: dict[str, FileDiff] = {}
    for number, step in enumerate(steps):
        body, earlier = bodies.get(number, ""), diffs.get(step.path, FileDiff(step.path, "", 0, 0))
        diffs[step.path] = FileDiff(
            step.path,
            earlier.patch + mask(_patch(step, body)),
            earlier.additions + body.count("\n+"),
            earlier.deletions + body.count("\n-"),
        )
    return list(diffs.values())


def _sides(step: FileChange) -> list[tuple[str | None, str | None]]:
    """In a patch a file cannot become a link: one is deleted, and the other created."""
    before, after = _as_git(step.before), _as_git(step.after)
    if before and after and S_ISLNK(parse(before)[0]) != S_ISLNK(parse(after)[0]):
        return [(before, None), (None, after)]
    return [(before, after)] if before != after else []


def _as_git(state: str | None) -> str | None:
    """A patch knows no folders, and of a mode only whether it is executable."""
    mode, blob = parse(state)
    if not mode or S_ISDIR(mode):
        return None
    return f"{S_IFLNK if S_ISLNK(mode) else S_IFREG | (0o755 if mode & S_IXUSR else 0o644):o}:{blob}"


def _bodies(store: Store, steps: list[FileChange]) -> dict[int, str]:
    """By the step's number: its hunks, or the words that stand for them."""
    bodies = {}
    with TemporaryDirectory(prefix="pawl-diff-") as folder:
        for side in "ab":
            os.mkdir(f"{folder}/{side}")
        for number, step in enumerate(steps):
            old, new = (store.get(parse(state)[1]) if state else b"" for state in (step.before, step.after))
            if old is None or new is None:
                bodies[number] = PRUNED
            else:
                Path(folder, "a", str(number)).write_bytes(old)
                Path(folder, "b", str(number)).write_bytes(new)
        command = ("-C", folder, "--git-dir", os.devnull, "diff", "--no-index", "--no-renames", "a", "b")
        output = git.run(*command, configured=False, success=(0, 1)).decode(errors="backslashreplace")
    for section in f"\n{output}".removesuffix("\n").split("\ndiff --git a/a/")[1:]:
        _, at, hunks = section.partition("\n@@")
        bodies[int(section[: section.index(" ")])] = f"@@{hunks}\n" if at else _BINARY
    return bodies


def _patch(step: FileChange, body: str) -> str:
    a, b = (_quoted(f"{side}/{step.path.lstrip('/')}") for side in "ab")
    (old_mode, _), (new_mode, _) = parse(step.before), parse(step.after)
    head = f"diff --git {a} {b}\n"
    if not old_mode:
        head, a = f"{head}new file mode {new_mode:o}\n", os.devnull
    elif not new_mode:
        head, b = f"{head}deleted file mode {old_mode:o}\n", os.devnull
    elif old_mode != new_mode:
        head += f"old mode {old_mode:o}\nnew mode {new_mode:o}\n"
    if body == _BINARY:
        return f"{head}Binary files {a} and {b} differ\n"
    if not body.startswith("@@"):
        return head + body
    a, b = (f"{name}\t" if " " in name else name for name in (a, b))
    return f"{head}--- {a}\n+++ {b}\n{body}"


def _quoted(name: str) -> str:
    """As Git writes a name that would break a line, or is not UTF-8."""
    if not re.search('[\0-\x1f\x7f"\\\\\ufffd]', name):
        return name
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda odd: b"\\%03o" % odd[0][0], to_path(name)).decode() + '"'
