"""pawl's end of a keeper: the process that holds one sandbox open, and starts commands in it."""

import asyncio
import socket
import subprocess
from collections.abc import Mapping

from pawl.core.errors import ToolFailure
from pawl.workspace.shell.command import Command

START_SECONDS = 30


class Keeper:
    def __init__(self, argv: list[str], environment: Mapping[str, str]) -> None:
        self.commands: set[Command] = set()
        self._spare: socket.socket | None = None  # A free runner: most commands need no fork but their own.
        self._line, theirs = _socket_pair()
        with theirs:
            line = theirs.fileno()
            self._process = subprocess.Popen(
                argv, stdin=line, stdout=line, stderr=line, cwd="/", env=environment, start_new_session=True
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None and _is_quiet(self._line)

    async def ready(self) -> None:
        said = b""
        try:
            async with asyncio.timeout(START_SECONDS):
                while not said.endswith(b"ready\n"):
                    if not (more := await asyncio.get_running_loop().sock_recv(self._line, 4096)):
                        raise ToolFailure(_no_start(said.decode(errors="replace").strip()[-500:]))
                    said += more
        except TimeoutError:
            raise ToolFailure(_no_start(f"no answer in {START_SECONDS} s")) from None

    async def start(self, text: str, request: list[bytes]) -> Command:
        """`request` is the folder, the program and its arguments."""
        command = Command(text, self._runner(), self._release)
        self.commands.add(command)
        try:
            await command.start(b"\0".join(request))
        except BaseException:
            await command.stop(at_once=True)
            raise
        return command

    async def close(self) -> None:
        try:
            await asyncio.gather(*(command.stop(at_once=True) for command in self.commands))
        finally:
            self._line.close()
            if self._spare:
                self._spare.close()
        for turn in range(100):
            if self._process.poll() is not None:
                return
            if turn == 30:  # A command has suspended it. What it runs under answers SIGTERM by force.
                self._process.terminate()
            await asyncio.sleep(0.001 * (1 + turn // 2))

    def _runner(self) -> socket.socket:
        runner, self._spare = self._spare, None
        if runner and _is_quiet(runner):
            return runner
        if runner:
            runner.close()
        runner, theirs = _socket_pair()
        with theirs:
            socket.send_fds(self._line, [b"+"], [theirs.fileno()])
        return runner

    def _release(self, command: Command, runner: socket.socket | None) -> None:
        self.commands.discard(command)
        if runner and self._spare:
            runner.close()
        elif runner:
            self._spare = runner


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    return ours, theirs


def _is_quiet(line: socket.socket) -> bool:
    """Whether the other end is still there, and waits for us."""
    try:
        line.recv(1, socket.MSG_PEEK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _no_start(cause: str) -> str:
    return f"The command did not run, because the shell or its sandbox could not start: {cause}. Tell the user."
