"""A process's descendants: waiting for them, and ending them all."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` imports `enum`, a third of the start-up.
import ctypes
import os
import select
import sys
import time

LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_NAME, PR_SET_CHILD_SUBREAPER = 1, 4, 15, 36
PATIENCE = 2.0  # For a process that SIGKILL does not end: one of another user's, or one stuck in the kernel.

_libc = ctypes.CDLL(None)
_environment = dict(os.environb)  # A plain dict is handed to a child far more quickly.


def prctl(option: int, value: int | bytes) -> None:
    if LINUX:
        _libc.prctl(option, value, 0, 0, 0)


class Family:
    """Makes this process the head of a family.

    On Linux orphans are handed to it, so neither `setsid` nor a double fork gets a process out. Elsewhere the family
    is the process group of the last child.
    """

    def __init__(self, name: bytes) -> None:
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        prctl(PR_SET_NAME, name)  # `pkill python` is not meant for us.
        prctl(PR_SET_DUMPABLE, 0)  # A child cannot trace us, or open our descriptors through /proc.
        self.exits: dict[int, int] = {}
        self.child = 0
        self._bell, rope = os.pipe()
        os.set_blocking(rope, False)
        signal.set_wakeup_fd(rope, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def start(self, argv: "list[bytes] | list[str]", output: int | None = None) -> None:
        """With `output`, the child writes there and has an empty stdin. Without, it has our own streams."""
        streams: list[tuple[int | str, ...]] = []
        if output is not None:
            streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
            streams += [(os.POSIX_SPAWN_DUP2, output, stream) for stream in (1, 2)]
        # An ignored signal stays ignored in a child: Python ignores SIGPIPE, and `nohup` or `&` may have added others.
        ignored = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
        self.child = os.posix_spawnp(
            argv[0], argv, _environment, file_actions=streams, setpgroup=0, setsigmask=(), setsigdef=ignored
        )

    def wait(self, *descriptors: int) -> bool:
        """Sleeps until a signal comes, or one of the descriptors can be read. Returns whether one can."""
        # Only Linux tells us of the end of a grandchild, or of our parent.
        ready, _, _ = select.select([self._bell, *descriptors], [], [], None if LINUX else 0.1)
        if self._bell in ready:
            ready.remove(self._bell)
            os.read(self._bell, 4096)
        return bool(ready)

    def reap(self) -> bool:
        """Notes exit codes in `exits`, as a shell would give them. Returns whether anyone is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(ended[1])
                self.exits[ended[0]] = code if code >= 0 else 128 - code
        except ChildProcessError:
            return not LINUX and bool(self._members(set()))
        return True

    def end(self, grace: float, spare: set[int] | None = None) -> None:
        """SIGTERM, so that locks and temporary files are removed, and after `grace` seconds SIGKILL."""
        started, asked = time.monotonic(), False
        while self.reap() and (members := self._members(spare or set())):
            waited = time.monotonic() - started
            if waited > grace + PATIENCE:
                return
            if waited >= grace or not asked:
                for pid in members:
                    _send(pid, signal.SIGKILL if waited >= grace else signal.SIGTERM)
            asked = True
            time.sleep(0.001 + min(waited / 4, 0.02))

    def _members(self, spare: set[int]) -> list[int]:
        """Parents come before their children, so that a shell does not go on to its next command."""
        if not LINUX:
            return [-self.child] if self.child and _send(-self.child, 0) else []
        children: dict[int, list[int]] = {}
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            if pid not in spare:
                children.setdefault(_parent(pid), []).append(pid)
        members = [os.getpid()]
        for pid in members:
            members += children.pop(pid, ())
        return members[1:]


def _parent(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            return int(stat.read(512).rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


def _send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True
