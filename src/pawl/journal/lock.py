"""Ownership of a session. The kernel holds it, so it ends with the process, however that ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from pawl.core.errors import SessionBusy


class Lock:
    def __init__(self, folder: Path, session: str) -> None:
        (folder / "locks").mkdir(mode=0o700, exist_ok=True)
        self._path = folder / "locks" / session.encode().hex()
        self.held = False
        while not self.held:
            self._handle = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last owner removes the file on leaving, and may have done so since it was opened here.
                self.held = os.fstat(self._handle).st_nlink > 0
            except BlockingIOError:
                remedy = "Wait for it to end, or work on a copy with `pawl run --fork`."
                raise SessionBusy(f"Session {session} is open in another pawl. {remedy}") from None
            finally:
                if not self.held:
                    os.close(self._handle)

    @contextmanager
    def until_error(self) -> Iterator[Self]:
        try:
            yield self
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        if self.held:
            self.held = False
            with suppress(OSError):
                self._path.unlink()
            os.close(self._handle)
