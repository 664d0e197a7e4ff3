"""Which paths were touched, from inotify. The kernel queues an event before the write returns, so none is late."""

import ctypes
import os
import struct
import sys

_EVENT = struct.Struct("iIII")
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200  # Modify, attrib, close-write, from, to, create, delete.
_HOW = 0x1000000 | 0x2000000 | 0x4000000  # Only a folder, through no link, and nothing of unlinked files.
_LOST = 0x2000 | 0x4000  # Unmount, overflow.
# ext, XFS, Btrfs, tmpfs, overlay, ZFS, F2FS, bcachefs. Network and FUSE mounts can change without an event.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E}


class Watcher:
    """It gives up for good at the first folder that it cannot watch, and from then on knows nothing."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._fd: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        self._folders: dict[int, bytes] = {}
        self._watches: dict[bytes, int] = {}

    def watch(self, folder: bytes) -> None:
        """Called before the folder is listed, so that nothing falls between the two."""
        if self._fd < 0:
            return
        statfs = (ctypes.c_ulong * 32)()
        local = self._libc.statfs(folder, statfs) == 0 and statfs[0] in _LOCAL
        watch = self._libc.inotify_add_watch(self._fd, folder, _CHANGES | _HOW) if local else -1
        if watch != self._watches.get(folder):
            self.unwatch(folder)
        if watch >= 0:
            self._folders[watch], self._watches[folder] = folder, watch
        elif os.access(folder, os.R_OK):
            self.close()

    def unwatch(self, folder: bytes) -> None:
        # A watch moves with its folder, and may already be known by the new name.
        watch = self._watches.pop(folder, -1)
        if self._folders.get(watch) == folder:
            del self._folders[watch]
            self._libc.inotify_rm_watch(self._fd, watch)

    def drain(self) -> set[bytes] | None:
        """The paths touched since the last call, or None if it could have been any."""
        touched: set[bytes] = set()
        for _ in range(1000):  # A busy writer could keep the queue from ever being empty.
            if self._fd < 0:
                break
            try:
                data = os.read(self._fd, 65536)
            except BlockingIOError:
                return touched
            at = 0
            while at < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                if mask & _LOST:
                    return None
                if folder := self._folders.get(watch):
                    name = data[at - length : at].rstrip(b"\0")
                    touched.add(folder + b"/" + name if name else folder)
        return None

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
        self._fd = -1
        self._folders.clear()
