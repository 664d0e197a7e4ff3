"""Reads files as people save them, and writes pawl's private ones."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from pawl.core.errors import ConfigError, ToolFailure
from pawl.workspace.text import Document

MAX_BYTES = 4 * 2**20
MAX_FOLDERS = 10_000
_NEVER_SEARCHED = (".git", "node_modules", "__pycache__", ".venv")


def read_text(path: Path) -> str:
    """The file's text, whatever its encoding, with plain line ends."""
    if not path.is_file():  # Opening a pipe would wait for ever.
        raise ConfigError(f"{path} is not a file. Create it, or remove the setting that names it.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is larger than {MAX_BYTES // 2**20} MiB. Shorten it, or move it elsewhere.")
        text = Document(str(path), path.read_bytes()).text
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}. Check its owner and mode.") from None
    except ToolFailure:
        raise ConfigError(f"{path} is not text. Save it as UTF-8.") from None
    return text.encode(errors="replace").decode().lstrip("\ufeff").replace("\r", "\n")


def files_under(folder: Path, wanted: Callable[[str], bool], opens: Callable[[Path], bool]) -> Iterator[Path]:
    """The files with wanted names, in a stable order. Links are followed once each, if `opens` lets them be."""
    if not os.path.isdir(folder) or not opens(folder):
        return
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        if len(seen) > MAX_FOLDERS:
            raise ConfigError(f"{folder} holds over {MAX_FOLDERS:,} folders. Keep only config there.")
        folders[:] = [
            name
            for name in sorted(folders)
            if name not in _NEVER_SEARCHED and (not os.path.islink(f"{parent}/{name}") or opens(Path(parent, name)))
        ]
        paths = (Path(parent, name) for name in sorted(names) if wanted(name))
        yield from (path for path in paths if os.path.isfile(path) and opens(path))


@contextmanager
def updating(path: Path, read: Callable[[Path], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Gives a JSON file's content to change, and replaces the file whole: one process at a time, owner-only."""
    import fcntl

    from pawl.workspace.atomic import write_atomically

    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        lock = os.open(path.parent, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (content := read(path))
            write_atomically(path, msgspec.json.format(msgspec.json.encode(content)), mode=0o600)
        finally:
            os.close(lock)
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}. Check the disk and the folder.") from None
