"""A program on pipes, none of whose processes outlives pawl."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from pawl.core.errors import PawlError
from pawl.core.parts import Value
from pawl.workspace.shell import tethered

MAX_MESSAGE = 64 * 2**20
KEPT = 2**20  # Bytes of the end of a stream that is only collected.
PATIENCE = 3.0  # The tether uses force after 0.3 s, so only a process that is stuck in the kernel takes this long.


class LinkError(PawlError):
    """Another program has failed. The message is a clause that follows the program's name."""


class Launch(Value, frozen=True):
    argv: Sequence[str]
    directory: Path
    env: Mapping[str, str]


class Ended(Value, frozen=True):
    code: int
    out: str
    err: str


class Child(asyncio.SubprocessProtocol):
    """A server `talks`: what it prints is read from `stdout`. Of any other output, only the end is kept."""

    def __init__(self, talks: bool) -> None:
        self.stdout = asyncio.StreamReader(MAX_MESSAGE)
        self.ended: asyncio.Future[Ended] = asyncio.get_running_loop().create_future()
        self._talks, self._kept = talks, {1: bytearray(), 2: bytearray()}
        self._fault = ""  # Why pawl ended it.

    @classmethod
    async def start(cls, launch: Launch, *, talks: bool = True) -> "Child":
        child, loop = cls(talks), asyncio.get_running_loop()
        starting = loop.create_task(
            loop.subprocess_exec(
                lambda: child, *tethered(launch.argv), cwd=launch.directory, env=launch.env, start_new_session=True
            )
        )
        try:
            await asyncio.shield(starting)  # Cancelled, it would kill the tether, and leave what that had started.
        except asyncio.CancelledError:
            with suppress(OSError, ValueError):
                await starting
                await child.stop()
            raise
        except (OSError, ValueError) as error:
            raise LinkError(f"could not be started: {error}") from None
        return child

    def send(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_input(self) -> None:
        self._stdin.close()

    async def stop(self, grace: float = 0.0, *, because: str = "") -> None:
        """Closes its input and, if it is still there after `grace` seconds, ends it with all that it started."""
        self._fault = self._fault or because
        self.close_input()
        self._stdout.resume_reading()  # Or its end would never be seen.
        try:
            if grace:
                await asyncio.wait([self.ended], timeout=grace)
        finally:
            if self._process.get_returncode() is None:
                with suppress(ProcessLookupError):
                    os.kill(self._process.get_pid(), signal.SIGTERM)
        await asyncio.wait([self.ended], timeout=PATIENCE)

    async def obituary(self) -> str:
        """Why a program that has closed its output is gone, as a clause."""
        await self.stop(grace=1.0)
        if self._fault or not self.ended.done():
            return self._fault or "has stopped answering"
        ended = self.ended.result()
        last_words = " ".join(ended.err[-400:].split())
        return f"ended with exit code {ended.code}" + (f": {last_words}" if last_words else "")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._process = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))
        self._stdout = cast(asyncio.ReadTransport, self._process.get_pipe_transport(1))
        self.stdout.set_transport(self._stdout)  # So that it stops reading when it is full.

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self._talks:
            if not self._stdin.is_closing():  # Nobody reads after that, so it would only pile up.
                self.stdout.feed_data(data)
        else:
            self._kept[fd] += data
            del self._kept[fd][:-KEPT]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.stdout.feed_eof()

    def connection_lost(self, exc: Exception | None) -> None:
        out, err = (kept.decode(errors="replace") for kept in self._kept.values())
        self.ended.set_result(Ended(self._process.get_returncode() or 0, out, err))
        self._process.close()


async def run(launch: Launch, seconds: float, stdin: bytes = b"") -> Ended:
    """Runs a program to its end. Raises `LinkError`."""
    child = await Child.start(launch, talks=False)
    try:
        child.send(stdin)
        child.close_input()
        await asyncio.wait([child.ended], timeout=seconds)
        if not child.ended.done():
            raise LinkError(f"did not finish within {seconds:g} s, and was stopped")
        return child.ended.result()
    finally:
        await child.stop()
