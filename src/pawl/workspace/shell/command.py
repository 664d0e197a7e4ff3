"""One command and all that it starts, as pawl sees them through a runner (see `programs.keeper`)."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pawl.workspace.shell.capture import Capture

if TYPE_CHECKING:
    from pawl.workspace.sandbox.sandbox import Sandbox

PIPE = 1 << 20  # The most that a pipe can hold, so one read of this size empties it.
REST = 0.02  # Between reads of a job's output: one that prints for ever must not take a processor.


class Command:
    """`exited` and `ended` tell of the program itself, and of its last descendant.

    The end of the output tells nothing, since any process may hold the pipe open. What the runner says comes from
    inside the sandbox, so it is taken for an exit code and no more.
    """

    def __init__(self, text: str, runner: socket.socket, release: Callable[["Command", socket.socket | None], None]):
        self.text = text
        self.sandbox: Sandbox | None = None
        self.output = Capture()
        self.code: int | None = None  # Stays None if the program was stopped, or its runner killed.
        self.stopped = False
        self.job: int | None = None  # Its id, once it lives on between calls.
        self.on_output: Callable[[], None] | None = None
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = self._loop.create_future()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self._runner, self._release = runner, release
        self._pipe, self._inlet = os.pipe()  # Both ends stay open until the command has ended.
        os.set_blocking(self._pipe, False)
        self._listen()
        self._loop.add_reader(runner.fileno(), self._hear)

    @property
    def state(self) -> str:
        if not self.ended.done():
            return "running"
        if self.stopped:
            return "stopped"
        return "killed" if self.code is None else f"exit code {self.code}"

    async def start(self, request: bytes) -> None:
        socket.send_fds(self._runner, [len(request).to_bytes(4)], [self._inlet])
        await self._loop.sock_sendall(self._runner, request)

    async def stop(self, *, at_once: bool = False) -> None:
        """Ends the whole family. Unless `at_once`, it has two seconds to end by itself."""
        if self.ended.done():
            return
        self.stopped = True
        with suppress(OSError):
            if not at_once:
                self._runner.send(b"!")
            self._runner.shutdown(socket.SHUT_WR)
        try:
            await asyncio.wait([self.ended], timeout=0.2 if at_once else 5)
        finally:
            self._end(free=False)

    def censored(self, output: str) -> str:
        return self.sandbox.censored(output) if self.sandbox else output

    def take_output(self) -> Capture:
        """What has been printed since the last time."""
        if not self.ended.done():
            self._read()
        taken, self.output = self.output, Capture()
        return taken

    def _listen(self) -> None:
        if not self.ended.done():
            self._loop.add_reader(self._pipe, self._readable)

    def _readable(self) -> None:
        self._read(PIPE // 16)
        if self.job:
            self._loop.remove_reader(self._pipe)
            self._loop.call_later(REST, self._listen)
        elif self.on_output:
            self.on_output()

    def _read(self, size: int = PIPE) -> None:
        with suppress(BlockingIOError):
            self.output.add(os.read(self._pipe, size))

    def _hear(self) -> None:
        try:
            news = self._runner.recv(64)
        except OSError:
            news = b""
        code, _, rest = news.partition(b"\n")
        if code.isdigit() and not self.exited.done():
            self.code = int(code)
            self.exited.set_result(None)
        if rest or not code.isdigit():
            self._end(free=news.endswith(b"\n") and self.code is not None and not self.stopped)

    def _end(self, *, free: bool) -> None:
        if self.ended.done():
            return
        self._read()
        self._loop.remove_reader(self._pipe)
        self._loop.remove_reader(self._runner.fileno())
        os.close(self._pipe)
        os.close(self._inlet)
        if not free:
            self._runner.close()
        if not self.exited.done():
            self.exited.set_result(None)
        self.ended.set_result(None)
        self._release(self, self._runner if free else None)
