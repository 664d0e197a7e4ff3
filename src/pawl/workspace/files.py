"""One session's files: opening them safely, what the model has seen of them, and changing them all or not at all."""

import asyncio
import errno
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from pawl.core.errors import ToolFailure
from pawl.core.secrets import HIDDEN_KEY
from pawl.realpath import realpath
from pawl.workspace import paths
from pawl.workspace.atomic import Draft, spare_name, write_atomically
from pawl.workspace.diffs import Diff, rewrite
from pawl.workspace.text import BLOCK, Document, Splice, unix

MAX_EDIT_BYTES = 200_000_000
INLINE_BYTES = 1 << 16  # Work on less than this takes about as long as handing it to a thread.
INLINE_FILES = 4  # Each one waits for the disk.


class Change(Struct, frozen=True):
    """What one file is to become. None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None
    diff: Diff
    whole: bool = False  # The model wrote all of it, so it knows the content.
    moved_from: str | None = None


Plan = Callable[[], Sequence[Change]]


class Files:
    def __init__(self, directory: Path, root: Path) -> None:
        self.directory = str(directory)
        self.root = str(root)
        self._seen: dict[str, int] = {}  # The version of each file that the model last saw, by its real path.

    def locate(self, path: str) -> str:
        return paths.locate(path, self.directory)

    def name(self, path: str) -> str:
        """For the model, which can send it back."""
        return paths.shown(path, self.directory)

    def title(self, path: str) -> str:
        return paths.shown(path, self.root)

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        """Opens regular files only: a pipe may never answer, and merely opening a device can do things."""
        with self.explaining("read", path):
            if not stat.S_ISREG(mode := os.stat(path).st_mode):
                kind = "a folder" if stat.S_ISDIR(mode) else "a pipe, socket or device"
                raise ToolFailure(f"{self.name(path)} is {kind}, not a file.")
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                yield file

    @contextmanager
    def explaining(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if verb == "read" and error.errno == errno.ENOENT:
                raise paths.not_found(path, self.directory) from None
            advice = " Nothing was changed. Tell the user if you cannot mend that." if verb == "write" else ""
            raise ToolFailure(f"Cannot {verb} {self.name(path)}: {error.strerror}.{advice}") from None

    def load(self, path: str) -> bytes:
        with self.open(path) as file:
            if os.fstat(file.fileno()).st_size > MAX_EDIT_BYTES:
                raise ToolFailure(f"{self.name(path)} is over {MAX_EDIT_BYTES // 10**6} MB. Use the shell for it.")
            return file.read() or b""

    def saw(self, path: str, head: bytes) -> None:
        """The model was shown a file that begins with this block."""
        self._seen[realpath(path)] = _version(path, head)

    def spliced(self, path: str, document: Document, splices: Sequence[Splice]) -> Change:
        return Change(path, document.data, document.spliced(splices), Diff(self.title(path), document.text, splices))

    def overwritten(self, path: str, content: str) -> Change:
        """A file that exists keeps its encoding, and its line ends unless `content` brings its own."""
        before = self.load(path) if os.path.exists(path) else None
        document = Document(self.name(path), before or b"")
        if document.text:
            content = content.removeprefix("\ufeff")
        text = unix(content)
        if document.text and document.text != text and not self.knows(path, document.data):
            if realpath(path) in self._seen:
                raise ToolFailure(f"{document.name} has changed since you read it. Read it again, then write.")
            raise ToolFailure(f"{document.name} exists, and you have not read it. Read it first, then write.")
        if document.text and HIDDEN_KEY in text and HIDDEN_KEY not in document.text:
            raise ToolFailure(
                f"{document.name} does not say {HIDDEN_KEY}: that stands for a key, which this would overwrite. "
                "Change the parts around it instead."
            )
        splices = rewrite(document.text, text)
        after = document.spliced(splices) if text == content else document.rewritten(content)
        return Change(path, before, after, Diff(self.title(path), document.text, splices), whole=True)

    def preview(self, plan: Plan) -> str:
        try:
            return "".join(change.diff.unified() for change in plan())
        except ToolFailure as failure:
            return f"This call would fail: {failure}"

    async def apply(self, plan: Plan, touched: Sequence[str], size: int) -> Sequence[Change]:
        """Makes a plan's changes to the touched files. `size` is that of the model's own text.

        A thread only ever drafts. The changes land here, with no `await` before, so a cancelled call changes nothing.
        """
        stamps = [_stamp(path) for path in touched]
        size += sum(stamp[0] for stamp in stamps if stamp)
        if size <= INLINE_BYTES and len(touched) <= INLINE_FILES:
            batch = _Batch(self, plan)
        else:
            batch = await _in_thread(self, plan)
        with batch.cleanup:
            for path, stamp in zip(touched, stamps, strict=True):
                if _stamp(path) != stamp:
                    raise ToolFailure(f"Another program just changed {self.name(path)}. Read it, and try again.")
            known = [each for each in batch.changes if each.whole or self.knows(each.path, each.before)]
            batch.commit()
        for change in known:
            if change.after is not None:
                self.saw(change.path, change.after[:BLOCK])
        return batch.changes

    def knows(self, path: str, data: bytes | None) -> bool:
        """Whether this is the version of the file that the model last saw."""
        return data is not None and self._seen.get(realpath(path)) == _version(path, data[:BLOCK])


def _version(path: str, head: bytes) -> int:
    """A small file is known by its content: a time misses quick changes, and takes a mere `touch` for one."""
    return hash(head if len(head) < BLOCK else (head, _stamp(path)))


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


class _Batch:
    """Changes that are drafted, and land together."""

    def __init__(self, files: Files, plan: Plan) -> None:
        self._files = files
        self.changes = plan()
        self._drafts: list[tuple[Change, Draft]] = []
        with ExitStack() as cleanup:
            for change in self.changes:
                if change.after is not None and change.after != change.before:
                    with files.explaining("write", change.path):
                        draft = Draft(change.path, change.after, like=change.moved_from)
                    self._drafts.append((change, cleanup.enter_context(draft)))
            self.cleanup = cleanup.pop_all()

    def commit(self) -> None:
        set_aside = []
        with ExitStack() as undo:
            for change in self.changes:
                if change.after is None:
                    with self._files.explaining("write", change.path):
                        os.rename(change.path, spare := spare_name(change.path))
                    undo.callback(os.rename, spare, change.path)
                    set_aside.append(spare)
            for change, draft in self._drafts:
                with self._files.explaining("write", change.path):
                    draft.commit()
                undo.callback(_put_back, change)
            undo.pop_all()
        for spare in set_aside:
            os.unlink(spare)


def _put_back(change: Change) -> None:
    if change.before is None:
        os.unlink(realpath(change.path))
    else:
        write_atomically(change.path, change.before)


async def _in_thread(files: Files, plan: Plan) -> _Batch:
    def discard(drafting: "asyncio.Future[_Batch]") -> None:
        if not drafting.cancelled() and not drafting.exception():
            drafting.result().cleanup.close()

    drafting = asyncio.get_running_loop().run_in_executor(None, _Batch, files, plan)
    try:
        return await asyncio.shield(drafting)
    except asyncio.CancelledError:
        drafting.add_done_callback(discard)
        raise
