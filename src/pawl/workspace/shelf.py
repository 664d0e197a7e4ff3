"""Text that is too long for a session's history, in files that the model can read."""

import os
from pathlib import Path
from zlib import crc32


class FolderShelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> str:
        return str(self.folder / name)

    def keep(self, text: str) -> str:
        data = text.encode()
        name = f"output-{crc32(data):08x}{len(data):x}.txt"
        self._write(name, data, os.O_TRUNC)
        return self.path(name)

    def append(self, name: str, text: str) -> None:
        self._write(name, text.encode(), os.O_APPEND)

    def _write(self, name: str, data: bytes, how: int) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(self.folder / name, os.O_WRONLY | os.O_CREAT | how, 0o600), "wb") as file:
            file.write(data)
