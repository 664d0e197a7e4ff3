"""A task's working copy.

It has two Git folders. The `.git` among its files is the model's, and pawl never runs Git with it. pawl's own, the
`git_dir`, lies outside the sandbox's reach, so a patch is right whatever the model commits, resets or configures.
"""

import asyncio
import os
import re
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from pawl.faces.batch.git import Git, init_repository, remove

MAX_FILE = 50 << 20
MAX_CHANGES = 200 << 20
EMPTY_FILE = b"100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


class WorkingCopy:
    def __init__(self, git: Git, files: Path, git_dir: Path) -> None:
        self._git, self.files, self.git_dir = git, files, git_dir
        self.left_out: list[str] = []  # Changed files that are too large or cannot be read, as of the last `stage`.
        self._sizes: dict[bytes, int] = {}
        self._tree, self._staging = "", asyncio.Lock()

    @property
    def base(self) -> str:
        return (self.git_dir / "HEAD").read_text().strip()

    def reopen(self) -> bool:
        """Takes up the copy that an earlier run made, if that is whole."""
        (self.git_dir / "index.lock").unlink(missing_ok=True)
        return (self.git_dir / "ready").exists() and self.files.is_dir()

    async def create(self, mirror: Path, base: str, patches: Sequence[bytes] = ()) -> None:
        """The files of the commit `base`, with `patches` as changes that are not committed."""
        await self.remove()
        init_repository(self.git_dir, base, mirror)
        init_repository(self.files / ".git", base, mirror)
        await self._run("read-tree", "--reset", "-u", base)
        shutil.copy2(self.git_dir / "index", self.files / ".git")
        for patch in patches:
            await self._run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        if patches:  # They went into the index alone. Git changes the files to match as it would for a checkout.
            changed = await self._write_tree()
            await self._run("read-tree", "--reset", base)
            await self._run("update-index", "-q", "--refresh")
            await self._run("read-tree", "--reset", "-u", changed)
        (self.git_dir / "ready").touch()

    async def stage(self) -> str:
        """Records the files as they are now, and returns the tree's id.

        This is `git add --all` taken apart. That would run Git inside nested repositories, under their own config.
        """
        async with self._staging:
            if paths := b"\0".join(self._within_limits(await self._changed())):
                await self._run("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=paths)
            if paths or not self._tree:
                self._tree = await self._write_tree()
            return self._tree

    async def diff(self, old: str, new: str) -> bytes:
        return await self._run("diff-tree", "--patch", "--binary", "--find-renames", "-l200", old, new)

    async def patch(self) -> str:
        """All that has changed, for `git apply`."""
        tree = await self.stage()
        files = _by_file(await self.diff(self.base, tree))
        if not all(map(_is_utf8, files)):  # JSON cannot hold those, so they go in Git's form for binary files.
            (attributes := self.git_dir / "info/attributes").write_text("* -diff\n")
            binary = _by_file(await self.diff(self.base, tree))
            attributes.unlink()
            files = [text if _is_utf8(text) else other for text, other in zip(files, binary, strict=True)]
        return b"".join(files).decode()

    async def ignored(self) -> list[str]:
        """Files and folders that are in no patch, because the project ignores them."""
        return list(map(_printable, await self._list("--others", "--ignored", "--directory")))

    async def remove(self) -> None:
        (self.git_dir / "ready").unlink(missing_ok=True)
        await remove(self.files, self.git_dir)

    async def _changed(self) -> list[bytes]:
        entered: set[bytes] = set()
        while True:
            paths = [path for path in await self._list("--others", "--modified") if path not in entered]
            if not (nested := [path for path in paths if path.endswith(b"/")]):
                return paths
            # Git looks into a nested repository only once it tracks a file there. This one shows as deleted, and goes.
            entries = b"".join(b"%b\t%b.pawl-placeholder\0" % (EMPTY_FILE, path) for path in nested)
            await self._run("update-index", "-z", "--add", "--replace", "--index-info", stdin=entries)
            entered.update(nested)

    def _within_limits(self, paths: list[bytes]) -> list[bytes]:
        """The smallest first, up to the limits."""
        root, fitting, self.left_out = bytes(self.files), [], []
        links = tuple(path + b"/" for path in paths if os.path.islink(os.path.join(root, path)))
        # What was in a folder that is now a link goes when the link is added, and Git refuses to be told of it.
        sizes = {path: _size(os.path.join(root, path)) for path in paths if not path.startswith(links)}
        room = MAX_CHANGES - sum(size for path, size in self._sizes.items() if path not in sizes)
        for path in sorted(sizes, key=sizes.__getitem__):
            if sizes[path] <= min(room, MAX_FILE):
                room -= sizes[path]
                self._sizes[path] = sizes[path]
                fitting.append(path)
            else:
                self.left_out.append(_printable(path))
        return fitting

    async def _list(self, *kinds: str) -> list[bytes]:
        return (await self._run("ls-files", "-z", "--exclude-standard", *kinds)).split(b"\0")[:-1]

    async def _write_tree(self) -> str:
        return (await self._run("write-tree")).decode().strip()

    async def _run(self, *args: str, stdin: bytes | None = None) -> bytes:
        return await self._git.run(self.git_dir, *args, files=self.files, stdin=stdin)


def _size(path: bytes) -> int:
    """What Git cannot read counts as too large."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return 0
    except OSError:
        return MAX_FILE + 1
    if stat.S_ISLNK(found.st_mode) or stat.S_ISDIR(found.st_mode):
        return 0
    return found.st_size if stat.S_ISREG(found.st_mode) and os.access(path, os.R_OK) else MAX_FILE + 1


def _by_file(patch: bytes) -> list[bytes]:
    return re.split(rb"(?m)^(?=diff --git )", patch)


def _is_utf8(text: bytes) -> bool:
    return text.isascii() or text.decode(errors="replace").encode() == text


def _printable(path: bytes) -> str:
    return path.decode(errors="backslashreplace")
