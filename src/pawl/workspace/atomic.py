"""Writes that leave a file as it was or as it should be, with all that the file system knows about it."""

import errno
import os
import stat
from contextlib import suppress

from pawl.realpath import realpath


def write_atomically(path: str | os.PathLike[str], data: bytes, *, mode: int = 0o666) -> None:
    """Writes through links and makes missing folders. `mode` is for a new file. Raises `OSError`."""
    with Draft(os.fspath(path), data, mode=mode) as draft:
        draft.commit()


def check_writable(path: str) -> os.stat_result:
    """A rename would go round a file's own protection, and so would root."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", path)
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", path)
    return status


def spare_name(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".pawl-{os.urandom(6).hex()}.tmp")


class Draft:
    """A file's next content, safe on disk beside it. All that is slow or needs space is done before `commit`.

    A new file takes its owner, mode and attributes from the file `like`, if that is given.
    """

    def __init__(self, path: str, data: bytes, *, mode: int = 0o666, like: str | None = None) -> None:
        self._path = realpath(path)
        self._data = data
        self._copy = spare_name(self._path)
        self._new_folders: list[str] = []
        self._in_place = False
        self._torn = False  # The file is partly overwritten, so the copy must stay.
        try:
            self._prepare(mode, like)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def commit(self) -> None:
        if not self._in_place:
            try:
                os.replace(self._copy, self._path)
            except OSError as error:
                if error.errno != errno.EBUSY:  # A file that is mounted into a container has no name to take over.
                    raise
            else:
                return
        self._overwrite()

    def close(self) -> None:
        """Removes what was made for a draft that never landed."""
        if self._torn:
            return
        with suppress(OSError):
            os.unlink(self._copy)
        for folder in self._new_folders:
            with suppress(OSError):
                os.rmdir(folder)

    def _overwrite(self) -> None:
        """For a file that must stay the same file. It grows first, so a full disk is met before a byte is replaced."""
        with open(self._path, "r+b", buffering=0) as file:
            old, descriptor = file.readall(), file.fileno()
            _sync_folder(os.path.dirname(self._copy))  # The copy must have its name by the time of a power cut.
            self._torn = True
            try:
                _write_at(descriptor, self._data[len(old) :], len(old))
                _write_at(descriptor, self._data[: len(old)], 0)
                file.truncate(len(self._data))
                os.fsync(descriptor)
            except BaseException:
                file.truncate(len(old))
                _write_at(descriptor, old, 0)
                self._torn = False
                raise
            self._torn = False

    def _prepare(self, mode: int, like: str | None) -> None:
        try:
            status = check_writable(self._path)
        except FileNotFoundError:
            self._make_folders()
            self._write_copy(0o600 if like else mode, like)
            return
        try:
            self._in_place = not self._write_copy(0o600, self._path) or status.st_nlink > 1
        except PermissionError:  # The file may be written, but not its folder.
            self._in_place = True

    def _make_folders(self) -> None:
        folder = os.path.dirname(self._path)
        while not os.path.exists(folder):
            self._new_folders.append(folder)
            folder = os.path.dirname(folder)
        if self._new_folders:
            os.makedirs(self._new_folders[0], exist_ok=True)

    def _write_copy(self, mode: int, like: str | None) -> bool:
        """Returns whether the copy can pass for the original."""
        unnamed = _open_unnamed(os.path.dirname(self._copy), mode)
        descriptor = os.open(self._copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode) if unnamed is None else unnamed
        try:
            _write_at(descriptor, self._data, 0)
            alike = like is None or _copy_metadata(like, descriptor)
            os.fsync(descriptor)
            if unnamed is not None:
                # Python follows the link in /proc only when it is given a descriptor, which is otherwise unused.
                os.link(f"/proc/self/fd/{unnamed}", self._copy, src_dir_fd=unnamed)
        finally:
            os.close(descriptor)
        return alike


def _open_unnamed(folder: str, mode: int) -> int | None:
    """A file that vanishes if we die while writing it, where the system has such files."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_WRONLY | os.O_TMPFILE, mode)
    return None


def _copy_metadata(source: str, descriptor: int) -> bool:
    status, own = os.stat(source), os.fstat(descriptor)
    try:
        if (own.st_uid, own.st_gid) != (status.st_uid, status.st_gid):
            os.fchown(descriptor, status.st_uid, status.st_gid)  # First, since it clears the set-id bits.
        _copy_attributes(source, descriptor)
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        return False
    return True


def _copy_attributes(source: str, descriptor: int) -> None:
    """Extended attributes, and with them access lists."""
    if not hasattr(os, "listxattr"):  # macOS
        import ctypes

        access_list_and_attributes = 0b101
        with open(source, "rb") as file:
            if ctypes.CDLL(None).fcopyfile(file.fileno(), descriptor, None, access_list_and_attributes):
                raise OSError(errno.ENOTSUP, "Cannot copy attributes", source)
        return
    try:
        names = os.listxattr(source)
    except OSError:  # This file system has none.
        return
    for inherited in set(os.listxattr(descriptor)).difference(names):
        os.removexattr(descriptor, inherited)
    for name in names:
        os.setxattr(descriptor, name, os.getxattr(source, name))


def _sync_folder(folder: str) -> None:
    with suppress(OSError):  # Not every file system can.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, memoryview(data)[done:], offset + done)
