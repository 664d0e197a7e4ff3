"""Which of the differences in a project are a call's doing, and can be taken back.

A path that comes into view or leaves it, as when the ignore rules change, was neither created nor deleted. Taking the
one for the other would have an undo delete the user's files.
"""

import os
from stat import S_ISDIR

from pawl.core.entries import Changed
from pawl.snapshots.copies import Copies
from pawl.snapshots.states import Looks, Seen, compare, is_direct, look, parents, same
from pawl.snapshots.tree import Tree

MAX_NAMED = 8  # More crowded folders than this are named by the one that holds them all.


def attribute(key: str, before: Looks, when: int, tree: Tree, copies: Copies) -> Changed:
    """`before` is what the tree held at the time `when`, wherever it now holds something else."""
    after: Looks = {}
    unread: dict[bytes, Seen] = {}
    still_there: set[int] = set()  # The inodes behind names that have left the view, but not the disk.
    for path, old in before.items():
        new = tree.seen.get(path)
        out_of_view = new is None or new.cover == "ignored"
        if _was_hidden(path, before, tree) or (old is None and out_of_view):
            continue
        if out_of_view and (new := _on_disk(path)):
            still_there.add(new.inode)
        if not same(old, new):
            after[path] = new
            if out_of_view and new:
                unread[path] = new
    after.update(copies.take(unread))
    after = copies.secure(after)  # First, because a file that was moved holds its own earlier bytes.
    secured = copies.secure({path: before[path] for path in after})
    # Where case or Unicode form makes no difference, as on macOS, a file that was respelt answers to both names.
    respelt = {path for path, new in after.items() if new and before[path] is None and new.inode in still_there}
    skipped = respelt | _crowded(before, tree) | _only_copies(before | secured, after, when)
    return compare(key, secured, after, skipped)


def _was_hidden(path: bytes, before: Looks, tree: Tree) -> bool:
    if old := before[path]:
        return old.cover == "ignored"
    nearest = next(filter(None, (before.get(up, tree.seen.get(up)) for up in parents(path))), None)
    return nearest is not None and S_ISDIR(nearest.mode) and not nearest.restorable


def _on_disk(path: bytes) -> Seen | None:
    seen = look(path)
    return seen if seen and is_direct(path) else None


def _crowded(before: Looks, tree: Tree) -> set[bytes]:
    folders = tree.crowded | {path for path, old in before.items() if old and old.cover == "crowded"}
    return folders if len(folders) <= MAX_NAMED else {os.path.commonpath(list(folders))}


def _only_copies(before: Looks, after: Looks, when: int) -> set[bytes]:
    """Files that were moved from where they cannot be put back. An undo that removed them would lose them."""
    # A freed inode is soon used again, so the times must agree too. A folder's time is always 0.
    uncovered = {(old.inode, old.mtime) for old in before.values() if old and not old.restorable}
    moved = {path for path, new in after.items() if new and (new.inode, new.mtime) in uncovered}
    files = {path: new for path, new in after.items() if moved and new and not S_ISDIR(new.mode)}
    return {path for path, new in files.items() if path in moved or (new.mtime < when and moved & {*parents(path)})}
