"""Copies of files, named by their content as Git names a blob.

Every process writes here without a lock: a copy appears whole, by a rename, and never changes. Its modification time
says when it was last wanted, and is all that pruning goes by.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

MAX_AGE = 30 * 86_400
CHECK_EVERY = 86_400
MAX_BYTES = 2 << 30
IN_USE = 600  # Seconds for which a copy is safe from the cap, because a running call may need it.
BLOCK = 4096  # What even the smallest copy takes on disk.


def blob_id(data: bytes) -> str:
    from hashlib import sha1

    digest = sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._blobs = f"{self.folder}/blobs"
        self._written = 0

    def subfolder(self, name: str) -> Path:
        """Makes it, if need be."""
        for folder in (self.folder.parent, self.folder, self.folder / name):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / name

    def holds(self, blob: str, size: int) -> bool:
        """Whether the copy is there. Asking puts off its pruning."""
        try:
            os.utime(f"{self._blobs}/{blob}")
            return os.stat(f"{self._blobs}/{blob}").st_size == size  # A power cut can leave it short.
        except OSError:
            return False

    def put(self, blob: str, data: bytes) -> bool:
        """Whether the copy could be kept."""
        if self.holds(blob, len(data)):
            return True
        draft = f"{self._blobs}/draft-{os.urandom(8).hex()}"
        try:
            if not os.path.isdir(self._blobs):
                self.subfolder("blobs")
            with open(draft, "xb", opener=private) as file:
                file.write(data)
            os.replace(draft, f"{self._blobs}/{blob}")
        except OSError:
            with suppress(OSError):
                os.unlink(draft)
            return False
        self._written += len(data)
        if self._written > MAX_BYTES // 4:  # One long run can outgrow the cap by itself.
            self._written = 0
            prune(self.folder)
        return True

    def get(self, blob: str) -> bytes | None:
        """None if the copy was pruned or is damaged."""
        try:
            data = Path(self._blobs, blob).read_bytes()
        except OSError:
            return None
        return data if blob_id(data) == blob else None

    def allowance(self, most: int) -> int:
        """How many bytes one snapshot may add. The last of a disk is for the user's work."""
        try:
            disk = os.statvfs(self.folder if self.folder.exists() else self.subfolder("blobs"))
        except OSError:
            return 0
        return min(most, disk.f_bavail * disk.f_frsize // 4)

    def last_pruned(self) -> int:
        try:
            return os.stat(f"{self.folder}/pruned").st_mtime_ns
        except OSError:
            return 0


def private(path: str | bytes, flags: int) -> int:
    """An opener whose new files are for their owner only."""
    return os.open(path, flags, 0o600)


def prune(store: Path) -> None:
    """Removes what has not been wanted for `MAX_AGE`, and then the oldest until the rest fits in `MAX_BYTES`."""
    files = []
    for path in (*store.glob("blobs/*"), *store.glob("marks/*")):
        with suppress(OSError):
            status = path.stat()
            files.append((status.st_mtime, max(status.st_size, BLOCK), path))
    now, total, removed = time.time(), sum(size for _, size, _ in files), False
    for wanted, size, path in sorted(files):
        if now - wanted < (IN_USE if total > MAX_BYTES else MAX_AGE):
            break
        with suppress(OSError):
            _remove(path, wanted)
            total, removed = total - size, True
    if removed:
        with suppress(OSError):
            (store / "pruned").touch(0o600)


def prune_if_due(store: Path) -> None:
    stamp = store / "checked"
    with suppress(OSError):
        if not stamp.exists() or time.time() - stamp.stat().st_mtime > CHECK_EVERY:
            stamp.touch(0o600)
            prune(store)


def _remove(path: Path, wanted: float) -> None:
    """Moves the file away first. From then on nobody can ask for it, and whoever asked before shows in its time."""
    doomed = path.rename(path.with_name(f"doomed-{os.urandom(8).hex()}"))
    if doomed.stat().st_mtime == wanted:
        doomed.unlink()
    else:
        doomed.rename(path)
