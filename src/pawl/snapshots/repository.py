"""A repository of the user's, whose objects stand in for its clean files until one of them changes."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial

from msgspec import Struct

from pawl.snapshots import git

FEW_FILES = 200  # So few are as quick to copy as to borrow, and a copy outlives the repository.
FEW_BYTES = 2 << 20

# What `git ls-files --stage --debug` prints: the blob, name, times, size and flags.
_ENTRY = re.compile(rb"\d+ ([^ ]+) \d\t([^\0]+)\0  ctime: (.+\n.+)\n.*\n.*\n  size: ([^\t]+)\tflags: (.+)\n")
_SKIP_WORKTREE = 1 << 30
_FILTERED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_SHA1_DIGITS = 40


class Indexed(Struct, frozen=True, gc=False):
    """A file with this size and these times holds exactly this blob. Without times, only reading it can tell."""

    blob: str
    size: int
    times: tuple[int, int] | None  # mtime and ctime.


class Repository:
    def __init__(self, folder: bytes) -> None:
        """Raises `git.Error` if `folder/.git` is no repository."""
        self._folder = folder
        # Resolved now, because a submodule's objects outlive the file that points to them.
        self._git_dir = git.run(*git.within(folder, b".git"), "rev-parse", "--absolute-git-dir")[:-1]
        self._ls_files = (*git.within(folder, self._git_dir), b"ls-files", b"-z")
        self._cat_file = (b"--git-dir", self._git_dir, b"cat-file", b"--buffer")

    def index(self) -> dict[bytes, Indexed | None]:
        """The tracked files, each with the blob that it can borrow."""
        try:
            written = os.stat(self._git_dir + b"/index").st_mtime_ns
        except FileNotFoundError:
            return {}
        with git.running(*self._ls_files, "--stage", "--debug") as listing:
            rows = _ENTRY.findall(listing())
        prefix = self._folder + b"/"
        few = len(rows) <= FEW_FILES and sum(int(size) for _, _, _, size, _ in rows) <= FEW_BYTES
        if few or len(rows[0][0]) != _SHA1_DIGITS:  # The store names its copies by SHA-1.
            return {prefix + name: None for _, name, *_ in rows}
        # Git calls an empty name missing. A partial clone would try to fetch a blob that is not checked out.
        asked = b"\n".join([b"" if int(flags, 16) & _SKIP_WORKTREE else blob for blob, _, _, _, flags in rows]) + b"\n"
        with (
            git.running(*self._cat_file, "--batch-check=%(objectsize)", stdin=asked) as blob_sizes,
            git.running(*self._ls_files, ".", _FILTERED) as filtered_names,
        ):
            times = cache(partial(_times, written))  # A checkout writes many files in each tick.
            found: dict[bytes, Indexed | None] = {
                prefix + name: Indexed(blob.decode(), int(size), times(text)) for blob, name, text, size, _ in rows
            }
            sizes, filtered = blob_sizes().splitlines(), set(filtered_names().split(b"\0"))
        # A file on disk need not be its blob. Converted line ends show in the size, but a filter's work need not.
        for (blob, name, _, size, _), blob_size in zip(rows, sizes, strict=True):
            if size != blob_size or name in filtered:
                found[prefix + name] = Indexed(blob.decode(), int(blob_size), None) if blob_size.isdigit() else None
        return found

    def blobs(self, ids: Iterable[str]) -> Iterator[bytes]:
        """The contents of those that the repository still has."""
        output = io.BytesIO(git.run(*self._cat_file, "--batch=%(objectsize)", stdin="\n".join(ids).encode()))
        while line := output.readline():
            if line[:-1].isdigit():
                yield output.read(int(line))
                output.read(1)


def _times(index_written: int, text: bytes) -> tuple[int, int] | None:
    """None for a file that was written in the index's own tick: it may have been written again in that tick."""
    changed, changed_ns, modified, modified_ns = map(int, re.findall(rb"\d+", text))
    mtime, ctime = modified * 10**9 + modified_ns, changed * 10**9 + changed_ns
    return (mtime, ctime) if ctime < index_written else None
