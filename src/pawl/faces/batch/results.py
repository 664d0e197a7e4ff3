"""How a task ended, and the file of one line for each."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from pawl.core.entries import StopReason
from pawl.core.errors import PawlError

Format = Literal["pawl", "swe-bench"]
Place = Literal["local", "fleet"]
SWE_BENCH = {"id": "instance_id", "model": "model_name_or_path", "patch": "model_patch"}


class Check(Struct, frozen=True):
    passed: bool
    exit_code: int | None  # None: it did not start, or was stopped.
    output: str


class Tokens(Struct, frozen=True):
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0


class Result(Struct, frozen=True, kw_only=True):
    id: str
    reason: StopReason
    text: str
    patch: str = ""
    left_out: tuple[str, ...] = ()  # Changed files that the patch could not take.
    check: Check | None = None
    model: str = ""
    steps: int = 0
    tokens: Tokens = Tokens()
    cost: float | None = 0.0
    seconds: float = 0.0
    session: str

    @property
    def final(self) -> bool:
        """An error lies with a provider, a repository or the setup, so the next run tries again."""
        return self.reason != "error"


class WrittenResult(Struct, frozen=True):
    """As much of a written result as the next run needs."""

    reason: str
    cost: float | None
    check: Check | None
    id: str = ""
    instance_id: str = ""


class ResultsFile:
    """Held by one run at a time. A hidden file beside it has the lock, and the id of the batch that it belongs to."""

    def __init__(self, path: Path, form: Format) -> None:
        self.path, self._form = path.resolve(), form
        self.batch, self.is_new, self._unwritten = "", True, ""
        if path.exists() and not path.is_file():
            raise PawlError(f"{path} is not an ordinary file. Name one for --out: the next run has to read it.")
        with self._errors():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._marker = self._beside("batch").open("a+")
        try:
            fcntl.flock(self._marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise PawlError(f"Another pawl is writing {path}. Wait for it to end, or choose another --out.") from None

    def identify(self, asked: str | None, place: Place) -> None:
        """Finds out which `batch` this is. Without its results it is a new one, so deleting them starts anew."""
        with self._errors():
            self._marker.seek(0)
            known, _, began = self._marker.read().strip().partition(" ")
        if not (self.path.exists() and known.isascii() and known.isalnum()):
            self.batch, self.is_new = asked or os.urandom(6).hex(), not asked
            self._unwritten = f"{self.batch} {place}\n"
            return
        if asked and asked != known:
            raise PawlError(f"{self.path} belongs to batch {known}, not {asked}. Choose another --out.")
        if began != place:  # The sessions are elsewhere, so each unfinished task would be done a second time.
            raise PawlError(
                f"{self.path} was begun {'with' if began == 'fleet' else 'without'} --temporal. Go on with it that "
                f"way or, to start its unfinished tasks anew, delete {self._beside('batch')}."
            )
        self.batch, self.is_new = known, False

    def begin(self) -> None:
        """Ties the file to its batch. A run that fails before this leaves the next one free."""
        if self._unwritten:
            with self._errors():
                self._marker.truncate(0)
                self._marker.write(self._unwritten)
                self._marker.flush()
                os.fsync(self._marker.fileno())
                self.path.touch()

    def take_up(self, ids: Collection[str]) -> dict[str, WrittenResult]:
        """The finished tasks among `ids`. Drops a half-written last line, and the errors that will be tried again."""
        finished: dict[str, WrittenResult] = {}
        dropped: set[int] = set()
        if not self.path.exists():
            return finished
        with self._errors(), self.path.open("rb") as file:
            text = b"\n"
            for number, text in enumerate(file, 1):
                line = self._parse(number, text)
                id = line and (line.id or line.instance_id)
                if line is None or (id in ids and line.reason == "error"):
                    dropped.add(number)
                elif id and id in ids:
                    finished[id] = line
            if dropped or not text.endswith(b"\n"):
                self._rewrite(file, dropped)
        return finished

    def add(self, result: Result) -> None:
        fields = msgspec.structs.asdict(result)
        if self._form == "swe-bench":
            fields["model"] = result.model or "pawl"  # The harness names its report after the first line's.
            fields = {SWE_BENCH.get(name, name): value for name, value in fields.items()}
        with self._errors(), self.path.open("ab") as file:
            file.write(msgspec.json.encode(fields) + b"\n")

    def close(self) -> None:
        self._marker.close()

    def _parse(self, number: int, text: bytes) -> WrittenResult | None:
        whole, text = text.endswith(b"\n"), text.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\n\0")
        try:
            line = msgspec.json.decode(text, type=WrittenResult) if text else None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            if not whole and text.startswith(b"{") and not isinstance(error, msgspec.ValidationError):
                return None
            remedy = "Remove that line, or choose another --out."
            raise PawlError(f"Line {number} of {self.path} is not a result of `pawl batch`. {remedy}") from None
        if line and (form := "swe-bench" if line.instance_id else "pawl") != self._form:
            raise PawlError(f"{self.path} was begun with `--format {form}`. Go on with that, or choose another --out.")
        return line

    def _rewrite(self, file: BinaryIO, dropped: set[int]) -> None:
        file.seek(0)
        with (draft := self._beside("new")).open("wb") as new:
            shutil.copymode(self.path, draft)
            new.writelines(text.rstrip() + b"\n" for number, text in enumerate(file, 1) if number not in dropped)
            new.flush()
            os.fsync(new.fileno())
        draft.replace(self.path)

    def _beside(self, kind: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{kind}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unwritable(self.path, error) from None


def unwritable(path: Path, error: OSError) -> PawlError:
    return PawlError(f"{path} cannot be written: {error.strerror}. Mend that, and run again.")
