"""Lives in a sandbox and starts commands there, so that the sandbox is built once.

Its standard streams are one socket to pawl. It says "ready". For each socket that it is sent, it forks a runner and
says "ready" again. A runner has one command at a time, and heads the family of all that the command starts:

    pawl:    a length in 4 bytes, with the pipe for the output; then DIRECTORY, PROGRAM, ARGUMENT..., between NULs
    runner:  "CODE\\n" when the program exits; "\\n" when its last descendant has, and the runner is free again
    pawl:    one byte to end the family in good time, or the end of the stream to end it at once

The kernel closes pawl's sockets however pawl dies. Keeper and runners are confined as the commands are, so a command
has nothing to gain from them.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import os
import sys

from .family import Family

HASTE, GRACE = 0.1, 2.0


def main() -> int:
    # A command's stray `kill` must not end the jobs of others.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGCHLD})
    family = Family(b"pawl-keeper")
    pawl = _socket.socket(fileno=0)
    pawl.sendall(b"ready\n")
    runners: set[int] = set()
    while True:
        if family.wait(0):
            _, line = _receive(pawl, 1)
            if line is None:
                family.end(HASTE)
                return 0
            runners.add(_fork_runner(line))
            pawl.sendall(b"ready\n")
        family.reap()
        killed = any(code for pid, code in family.exits.items() if pid in runners)
        runners.difference_update(family.exits)
        family.exits.clear()
        for pid in runners:
            os.kill(pid, signal.SIGCONT)  # One that a command has suspended could not end that command.
        if killed:  # Its family has come to us, and pawl has no hold on it.
            family.end(0, spare=runners)


def _fork_runner(line: int) -> int:
    if pid := os.fork():
        os.close(line)
        return pid
    try:
        os.setsid()
        for stream in (0, 1, 2):
            os.dup2(line, stream)
        family, pawl = Family(b"pawl-runner"), _socket.socket(fileno=line)
        try:
            while _run_one(pawl, family):
                pass
        finally:
            family.end(HASTE)
    finally:
        os._exit(0)


def _run_one(pawl: _socket.socket, family: Family) -> bool:
    """Returns whether the runner is free for another."""
    length, output = _receive(pawl, 4)
    if output is None:
        return False
    request, size = b"", int.from_bytes(length)
    while len(request) < size:
        if not (more := pawl.recv(size - len(request))):
            return False  # Half a command is never run.
        request += more
    directory, *argv = request.split(b"\0")
    try:
        os.chdir(directory)
        family.start(argv, output)
    except OSError as error:
        os.write(output, os.fsencode(f"{os.fsdecode(error.filename or argv[0])}: {error.strerror}\n"))
        pawl.sendall(b"126\n\n")
        return True
    finally:
        os.close(output)
    while not family.wait(pawl.fileno()):
        alive = family.reap()
        code = family.exits.get(family.child)
        family.exits.clear()
        if news := (b"" if code is None else b"%d\n" % code) + (b"" if alive else b"\n"):
            pawl.sendall(news)
        if not alive:
            family.child = 0  # Another process group may get this number.
            return True
    if pawl.recv(1):
        family.end(GRACE)
    return False


def _receive(pawl: _socket.socket, size: int) -> tuple[bytes, int | None]:
    data, attached, _, _ = pawl.recvmsg(size, _socket.CMSG_LEN(4))
    if not attached:
        return data, None
    descriptor = int.from_bytes(attached[0][2], sys.byteorder)
    os.set_inheritable(descriptor, False)
    return data, descriptor
