"""pawl's end of a keeper: the process that holds one sandbox open, and starts commands in it."""

import asyncio
import socket
import subprocess
from collections.abc import Mapping

from pawl.core.errors import ToolFailure
from pawl.workspace.shell.command import Command

START_SECONDS = 30
MAX_SPARE = 4  # Runners that wait for a command, so that most commands need no fork but their own.


class Keeper:
    def __init__(self, argv: list[str], environment: Mapping[str, str]) -> None:
        self.commands: set[Command] = set()
        self._spare: list[socket.socket] = []
        self._line, theirs = _socket_pair()
        with theirs:
            line = theirs.fileno()
            self._process = subprocess.Popen(
                argv, stdin=line, stdout=line, stderr=line, cwd="/", env=environment, start_new_session=True
            )
        self._answer = asyncio.create_task(self._hear())  # A task, so that no session's interrupt breaks it off.

    async def alive(self) -> bool:
        return await asyncio.shield(self._answer) is None and self._process.poll() is None and _is_quiet(self._line)

    async def ready(self) -> None:
        """Waits until it has started, or has taken the socket that it was sent."""
        if (cause := await asyncio.shield(self._answer)) is not None:
            raise ToolFailure(
                f"The command did not run, because the shell or its sandbox could not start: {cause}. Tell the user."
            )

    async def start(self, text: str, request: list[bytes]) -> Command:
        command = Command(text, await self._runner(), self._release)
        self.commands.add(command)
        try:
            await command.start(b"\0".join(request))
        except BaseException:
            await command.stop(at_once=True)
            raise
        return command

    async def close(self) -> None:
        """Its commands have ended, or have been stopped."""
        if self._answer.cancel():
            await asyncio.wait([self._answer])
        for line in (self._line, *self._spare):
            line.close()
        for turn in range(100):
            if self._process.poll() is not None:
                return
            if turn == 30:  # A command has suspended it. What it runs under answers SIGTERM by force.
                self._process.terminate()
            await asyncio.sleep(0.001 * (1 + turn // 2))

    async def _hear(self) -> str | None:
        """Waits for it to say "ready". If it does not, gives the cause."""
        said = b""
        try:
            async with asyncio.timeout(START_SECONDS):
                while not said.endswith(b"ready\n"):
                    if not (more := await asyncio.get_running_loop().sock_recv(self._line, 4096)):
                        return said.decode(errors="replace").strip()[-500:]
                    said += more
        except OSError as error:
            return error.strerror or f"no answer in {START_SECONDS} s"
        return None

    async def _runner(self) -> socket.socket:
        while self._spare:
            if _is_quiet(runner := self._spare.pop()):
                return runner
            runner.close()
        runner, theirs = _socket_pair()
        with theirs:
            try:
                socket.send_fds(self._line, [b"+"], [theirs.fileno()])
                self._answer = asyncio.create_task(self._hear())
                await self.ready()  # macOS may destroy a socket that is closed while it is on its way.
            except BaseException:
                runner.close()
                raise
        return runner

    def _release(self, command: Command, runner: socket.socket | None) -> None:
        self.commands.discard(command)
        if runner and len(self._spare) < MAX_SPARE:
            self._spare.append(runner)
        elif runner:
            runner.close()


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
