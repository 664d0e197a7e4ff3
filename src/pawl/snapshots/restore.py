"""Puts files back. Each goes straight to its last state, by one rename, and only from a state that was recorded."""

import errno
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from stat import S_IMODE, S_IRWXU, S_ISDIR, S_ISLNK, S_ISREG
from zlib import crc32

from msgspec import Struct

from pawl.core.entries import FileChange
from pawl.ports import Restored
from pawl.snapshots.names import to_path, to_text
from pawl.snapshots.states import Seen, is_direct, keep, look, parents, parse, runs
from pawl.snapshots.store import Store, private

CHANGED = "it has been changed since"
BETWEEN = "it was also changed by someone else in between, and only went as far as that change"
PRUNED = "its snapshot has been pruned"
LINKED = "a folder on its path is now a symbolic link"
NOT_EMPTY = "the folder holds other files"


class Left(Exception):
    """A path is left alone, for the reason given."""


class Move(Struct, frozen=True):
    path: bytes
    found: Seen | None
    mode: int  # 0: to nothing.
    blob: str


def restore(store: Store, changes: Sequence[FileChange]) -> Restored:
    chains = runs(FileChange(change.path, change.after, change.before) for change in changes)
    names = sorted(name for name, chain in chains.items() if any(step.before != step.after for step in chain))
    moves: dict[str, Move] = {}
    left: dict[str, str] = {}
    for name in names:
        path = to_path(name)
        if is_direct(path):
            found = keep(store, path, look(path))  # For the way back, in case its copy was pruned.
        elif any(to_text(folder) in chains and os.path.islink(folder) for folder in parents(path)):
            found = None  # The link is one of the changes, and has nothing below it.
        else:
            left[name] = LINKED
            continue
        state = found.state if found else None
        step = _applicable(chains[name], state)
        if step is None or step.after != chains[name][-1].after:
            left[name] = BETWEEN if step else CHANGED
        if step and step.after != state:
            moves[name] = Move(path, found, *parse(step.after))
    left |= _carry_out(store, moves)
    # A cache such as `.pytest_cache` ignores all that it holds. That its folder stays is no conflict.
    for name, move in moves.items():
        rules = os.path.join(name, ".gitignore")
        if left.get(name) == NOT_EMPTY and not move.mode and rules not in chains and look(to_path(rules)):
            del left[name]
            names.remove(name)
    return Restored(tuple(name for name in names if name not in left), dict(sorted(left.items())))


def _carry_out(store: Store, moves: dict[str, Move]) -> dict[str, str]:
    """A folder is emptied before it goes, and made before it is filled. It may be read-only before or after."""
    left: dict[str, str] = {}
    for act, inside_out in ((_unseal, False), (_clear, True), (_make, False), (_seal, True)):
        for name in sorted(moves.keys() - left.keys(), reverse=inside_out):
            try:
                act(store, moves[name])
            except Left as reason:
                left[name] = str(reason)
            except OSError as error:
                left[name] = NOT_EMPTY if error.errno == errno.ENOTEMPTY else f"it cannot be written: {error.strerror}"
    return left


def _applicable(chain: list[FileChange], state: str | None) -> FileChange | None:
    """The first step that starts from this state, or that an earlier try has already taken."""
    for at, step in enumerate(chain):
        if state == step.after:
            return step
        # A file and a folder cannot trade places at once, so a crash may have left neither.
        halfway = state is None and S_ISDIR(parse(step.before)[0]) != S_ISDIR(parse(step.after)[0])
        if state == step.before or halfway:
            # A second try would take that for an earlier step's start, and go on from there.
            return None if any(earlier.before == step.after for earlier in chain[:at]) else step
    return None


def _unseal(store: Store, move: Move) -> None:
    """Opens a read-only folder to its owner, until `_seal` gives it its mode."""
    if move.found and S_ISDIR(move.found.mode) and ~move.found.mode & S_IRWXU:
        _check(move.path, move.found)
        os.chmod(move.path, S_IMODE(move.found.mode) | S_IRWXU)


def _clear(store: Store, move: Move) -> None:
    """Removes what a rename cannot replace."""
    if move.found is None or (move.mode and S_ISDIR(move.mode) == S_ISDIR(move.found.mode)):
        return
    if move.blob:
        _content(store, move)
    _check(move.path, move.found)
    _discard(move.path)


def _make(store: Store, move: Move) -> None:
    found = move.found if move.found and S_ISDIR(move.mode) == S_ISDIR(move.found.mode) else None
    if not move.mode or (found and S_ISDIR(found.mode)):
        return
    data = _content(store, move) if move.blob else b""
    _check(move.path, found)
    folder, name = os.path.split(move.path)
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, b".pawl-undo-%08x" % crc32(name))  # The same each time: a second try clears it up.
    _discard(draft)
    try:
        if S_ISDIR(move.mode):
            os.mkdir(draft)
            os.chmod(draft, S_IMODE(move.mode) | S_IRWXU)
        elif S_ISLNK(move.mode):
            os.symlink(data, draft)
        else:
            _write(draft, data, move)
        _check(move.path, found)
        os.replace(draft, move.path)
    finally:
        _discard(draft)


def _seal(store: Store, move: Move) -> None:
    if S_ISDIR(move.mode):
        if not is_direct(move.path + b"/"):
            raise Left(LINKED)
        os.chmod(move.path, S_IMODE(move.mode))


def _write(draft: bytes, data: bytes, move: Move) -> None:
    with open(draft, "xb", opener=private) as file:
        file.write(data)
        file.flush()
        if move.found and S_ISREG(move.found.mode):
            with suppress(OSError):
                status = os.stat(move.path)
                shutil.copystat(move.path, draft)  # For the extended attributes.
                os.chown(draft, status.st_uid, status.st_gid)
            os.utime(draft)
        os.chmod(draft, S_IMODE(move.mode))
        os.fsync(file.fileno())


def _content(store: Store, move: Move) -> bytes:
    data = store.get(move.blob)
    if data is None:
        raise Left(PRUNED)
    return data


def _check(path: bytes, expected: Seen | None) -> None:
    """Leaves a path that has changed since the restore began."""
    if not is_direct(path):
        raise Left(LINKED)
    # Not the mode, which `_unseal` changes, nor the ctime, which moves when another name of the file is replaced.
    now, then = (seen and (seen.inode, seen.size, seen.mtime) for seen in (look(path), expected))
    if now != then:
        raise Left(CHANGED)


def _discard(path: bytes) -> None:
    if found := look(path):
        (os.rmdir if S_ISDIR(found.mode) else os.unlink)(path)
