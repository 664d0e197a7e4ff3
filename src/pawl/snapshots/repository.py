"""A repository of the user's, whose objects stand in for its clean files until one of them changes."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from pawl.snapshots import git

FEW_FILES = 200  # So few are as quick to copy as to borrow, and a copy outlives the repository.
FEW_BYTES = 2 << 20

_ENTRY = re.compile(
    rb"\d+ (\w+) \d\t([^\0]+)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+)\tflags: (\w+)\n"
)
_SKIP_WORKTREE = 1 << 30
_FILTERED = ":(exclude,attr:!filter !ident !working-tree-encoding)"


class Indexed(Struct, frozen=True, gc=False):
    """A file with this size and these times holds exactly this blob. Times of 0 match no file."""

    blob: str
    size: int
    mtime: int
    ctime: int


class Repository:
    def __init__(self, folder: bytes) -> None:
        """Raises `git.Error` if `folder/.git` is no repository."""
        self._folder = folder
        # Resolved now, because a submodule's objects outlive the file that points to them.
        self._git_dir = git.run(*git.within(folder, b".git"), "rev-parse", "--absolute-git-dir")[:-1]

    def index(self) -> dict[bytes, Indexed | None]:
        """The tracked files, each with the blob that it can borrow."""
        try:
            written = os.stat(self._git_dir + b"/index").st_mtime_ns
        except FileNotFoundError:
            return {}
        ls_files = (*git.within(self._folder, self._git_dir), b"ls-files", b"-z")
        rows = _ENTRY.findall(git.run(*ls_files, "--stage", "--debug"))
        prefix = self._folder + b"/"
        found: dict[bytes, Indexed | None] = {prefix + row[1]: None for row in rows}
        if len(rows) <= FEW_FILES and sum(int(row[6]) for row in rows) <= FEW_BYTES:
            return found
        rows = [row for row in rows if not int(row[7], 16) & _SKIP_WORKTREE]
        with ThreadPoolExecutor(1) as pool:
            listing = pool.submit(git.run, *ls_files, ".", _FILTERED)
            sizes = self._cat("--batch-check=%(objectsize)", (row[0] for row in rows)).splitlines()
        filtered = set(listing.result().split(b"\0"))
        for (blob, name, cs, cns, ms, mns, size, _), blob_size in zip(rows, sizes, strict=True):
            if not blob_size.isdigit() or len(blob) != 40:
                continue
            mtime, ctime = int(ms) * 10**9 + int(mns), int(cs) * 10**9 + int(cns)
            # Converted line ends show in the size, but a filter's work need not. And a file that was written in the
            # index's own tick may have been written again.
            if size != blob_size or name in filtered or ctime >= written:
                mtime = ctime = 0
            found[prefix + name] = Indexed(blob.decode(), int(blob_size), mtime, ctime)
        return found

    def blobs(self, ids: Iterable[str]) -> Iterator[bytes]:
        """The contents of those that the repository still has."""
        output = io.BytesIO(self._cat("--batch=%(objectsize)", (blob.encode() for blob in ids)))
        while line := output.readline():
            if line[:-1].isdigit():
                yield output.read(int(line))
                output.read(1)

    def _cat(self, how: str, ids: Iterable[bytes]) -> bytes:
        return git.run("--git-dir", self._git_dir, "cat-file", "--buffer", how, stdin=b"\n".join(ids))
