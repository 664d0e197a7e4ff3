"""The shell tool."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct

from pawl.core.errors import ToolFailure
from pawl.core.permissions import Need
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool
from pawl.workspace.shell import Shell
from pawl.workspace.shell.jobs import MAX_RUNNING

if TYPE_CHECKING:
    from pawl.workspace.shell.command import Command

DEFAULT_MS, MAX_MS = 120_000, 3_600_000
FIRST_WORDS = 0.3  # Seconds that a new job is watched, so that one that fails at once is seen to.
STRAGGLERS = 0.05  # Seconds for a process that ends just after its command, as in `> >(tee log)`, to be no job.
PROGRESS_EVERY, PROGRESS_BYTES = 0.1, 4000
NOTES_BYTES, DETAILS_CHARACTERS = 800, 1000


class Args(Struct, frozen=True):
    command: str
    timeout: Annotated[int | None, Meta(description=f"In ms. Default {DEFAULT_MS}, at most {MAX_MS}.")] = None
    workdir: str | None = None
    background: Annotated[bool | None, Meta(description="Run it as a job, such as a server, and return.")] = None
    unsandboxed: Annotated[bool | None, Meta(description="Ask the user to run it outside the sandbox.")] = None


class Bash(TypedTool[Args]):
    """Run a command in a new bash shell, with no terminal or stdin. Gives stdout and stderr, and the exit code. Long
    output is cut and saved to a file. Processes left running become a job."""

    name = "bash"
    arguments = Args

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def intent(self, args: Args) -> Intent:
        need = Need("bash", args.command, str(self._directory(args)), bool(args.unsandboxed))
        return Intent("write", args.command, (need,), timeout=None, preview=lambda: args.command)

    async def run(self, args: Args, context: Context) -> Output:
        shell = self._shell
        if args.background and shell.jobs.full:
            raise ToolFailure(f"{MAX_RUNNING} jobs are running, which is the limit. Stop one with the `job` tool.")
        allowed = min(args.timeout, MAX_MS) if args.timeout and args.timeout > 0 else DEFAULT_MS
        command = await shell.start(args.command, self._directory(args), unconfined=context.unconfined)
        progress = _Progress(command, context.progress)
        try:
            await asyncio.wait([command.exited], timeout=FIRST_WORDS if args.background else allowed / 1000)
            ending = await self._conclude(command, None if args.background else allowed)
        except asyncio.CancelledError:
            progress.show()
            await command.stop(at_once=True)
            raise
        finally:
            progress.close()
        return report(shell, command, ending, context.limit)

    async def _conclude(self, command: "Command", allowed: int | None) -> str:
        """Stops what is still running or makes a job of it, and says how the command stands."""
        if not command.exited.done():
            if allowed is None:
                return f"Running as job {self._shell.jobs.add(command)}. Read or stop it with the `job` tool."
            await command.stop()
            return f"Stopped at its timeout of {allowed} ms. Give it more time, or run it with `background: true`."
        if command.code is None:
            return "The process that watched this command was killed, so the command was ended. Its outcome is unknown."
        ending = f"Exit code {command.code}."
        if not command.ended.done():
            await asyncio.wait([command.ended], timeout=STRAGGLERS)
        if command.ended.done():
            return ending
        if self._shell.jobs.full:
            await command.stop()
            return f"{ending} What it left running was stopped, because there are {MAX_RUNNING} jobs already."
        return f"{ending} What it left running is job {self._shell.jobs.add(command)}."

    def _directory(self, args: Args) -> Path:
        workdir = args.workdir or ""
        return self._shell.directory / (os.path.expanduser(workdir) if workdir.startswith("~/") else workdir)


def report(shell: Shell, command: "Command", ending: str, limit: int) -> Output:
    """The output that the model has not seen yet, and then `ending`."""
    output = command.take_output()
    text, path = output.within(limit - NOTES_BYTES, shell.shelf, command.censored)
    notes = command.sandbox.notes(command.text, text, command.code, shell.told_of) if command.sandbox else []
    details: dict[str, Any] = {"output": text[-DETAILS_CHARACTERS:], "exit": command.code, "truncated": bool(path)}
    if path:
        details["outputPath"] = path
    lines = (text.removesuffix("\n"), *(f"[{note}]" for note in (ending, *notes)))
    return Output("\n".join(filter(None, lines)), details, unique=f"job {command.job}" if command.job else "")


class _Progress:
    """Shows the newest output as it comes, a few times a second at most."""

    def __init__(self, command: "Command", show: Callable[[str], object]) -> None:
        self._command, self._show = command, show
        self._timer: asyncio.TimerHandle | None = None
        command.on_output = self._soon

    def show(self) -> None:
        self._forget_timer()
        if text := self._command.output.last(PROGRESS_BYTES):
            self._show(self._command.censored(text))

    def close(self) -> None:
        self._forget_timer()
        self._command.on_output = None

    def _soon(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(PROGRESS_EVERY, self.show)

    def _forget_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
