"""Text that is too long for a session's history, in files that the model can read."""

import os
from collections.abc import Callable
from pathlib import Path
from zlib import crc32


class FolderShelf:
    def __init__(self, folder: Path, mask: Callable[[str], str] = str) -> None:
        self.folder, self._mask = folder, mask

    def path(self, name: str) -> str:
        return str(self.folder / name)

    def keep(self, text: str) -> str:
        data = self._mask(text).encode()
        path = self.path(f"{crc32(data):08x}{len(data):x}.txt")
        for folder in (self.folder.parent, self.folder):  # The names in the first are the sessions' ids.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)
        return path
