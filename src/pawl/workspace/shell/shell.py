"""One session's commands and jobs."""

import asyncio
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pawl.core.errors import ToolFailure
from pawl.ports import Shelf
from pawl.workspace.sandbox import Confinement
from pawl.workspace.shell.crowd import crowd
from pawl.workspace.shell.jobs import Jobs
from pawl.workspace.shell.launch import program, tethered

if TYPE_CHECKING:
    from pawl.workspace.sandbox.sandbox import Sandbox
    from pawl.workspace.shell.command import Command
    from pawl.workspace.shell.keeper import Keeper

MAX_COMMAND = 128_000  # Linux takes no argument over 128 KiB.

UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    # Git goes on with a message that it has prepared, as in a merge, and gives up on an empty one.
    **dict.fromkeys(("GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("EDITOR", "VISUAL"), "false"),
    # With no terminal, these would ask in a window or on the user's own terminal.
    **dict.fromkeys(("GIT_ASKPASS", "GPG_TTY"), ""),
    **dict.fromkeys(("SSH_ASKPASS_REQUIRE", "GCM_INTERACTIVE"), "never"),
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # Or a job's log would come only when it ends.
}


class Shell:
    """Starts nothing until the first command. `confinement` may be replaced; a running job keeps the one it had."""

    def __init__(self, directory: Path, shelf: Shelf, environment: Mapping[str, str], confinement: Confinement) -> None:
        self.directory, self.shelf, self.confinement = directory, shelf, confinement
        self.jobs = Jobs()
        self._environment = environment
        self._sandboxes: dict[Confinement, Sandbox | None] = {}
        self._keepers: dict[Sandbox | None, Keeper] = {}
        self._retired: list[Keeper] = []  # They take no more commands, but still have jobs.
        self._turn = asyncio.Lock()

    async def start(self, text: str, directory: Path, *, unconfined: bool = False) -> "Command":
        if "\0" in text:
            raise ToolFailure("A command cannot hold a NUL character. To make one, use printf '\\0'.")
        script = text.encode(errors="replace")
        if len(script) > MAX_COMMAND:
            raise ToolFailure(f"The command is over {MAX_COMMAND:,} bytes. Put it in a file, and run that.")
        if not os.path.isdir(directory):
            raise ToolFailure(f"There is no folder {directory}. Give a `workdir` that exists.")
        try:
            async with self._turn:
                sandbox = await self._sandbox(unconfined)
                keeper, turns = await self._keeper(sandbox), crowd().turns
                turns[keeper] = turns.pop(keeper, self._turn)
                command = await keeper.start(text, [bytes(directory), self._bash, b"-c", script])
        except OSError as error:
            raise ToolFailure(f"The command did not run: {error}.") from None
        command.sandbox = sandbox
        return command

    async def close(self) -> None:
        """Ends every command and job."""
        async with self._turn:
            keepers, self._keepers, self._retired = [*self._keepers.values(), *self._retired], {}, []
            for keeper in keepers:
                crowd().turns.pop(keeper, None)
            await asyncio.gather(*(keeper.close() for keeper in keepers))
            for sandbox in filter(None, self._sandboxes.values()):
                sandbox.close()
            self._sandboxes.clear()

    async def _sandbox(self, unconfined: bool) -> "Sandbox | None":
        from pawl.workspace.sandbox.sandbox import open_sandbox

        confinement = self.confinement
        if unconfined and not confinement.read_only:  # Nothing gets out of plan mode.
            for sandbox in filter(None, self._sandboxes.values()):
                sandbox.sweep()  # A job may have been at work since the last result.
            return None
        if confinement not in self._sandboxes:
            self._sandboxes[confinement] = await asyncio.to_thread(open_sandbox, confinement, self._environment)
        return self._sandboxes[confinement]

    async def _keeper(self, sandbox: "Sandbox | None") -> "Keeper":
        if keeper := self._keepers.get(sandbox):
            if (
                keeper in crowd().turns
                and keeper.alive
                and not (sandbox and sandbox.outdated(busy=bool(keeper.commands)))
            ):
                return keeper
            self._retired.append(self._keepers.pop(sandbox))
        for old in [old for old in self._retired if not old.commands]:
            self._retired.remove(old)
            crowd().turns.pop(old, None)
            await old.close()
        async with crowd().starting:
            await crowd().make_room()
            return await self._new_keeper(sandbox)

    async def _new_keeper(self, sandbox: "Sandbox | None") -> "Keeper":
        from pawl.workspace.shell.keeper import Keeper

        argv = await asyncio.to_thread(sandbox.wrap, program("keeper")) if sandbox else program("keeper")
        keeper = Keeper(
            argv if sandbox and sandbox.dies_with_parent else tethered(argv),
            {**self._environment, **UNATTENDED, **(sandbox.variables if sandbox else {})},
        )
        self._retired.append(keeper)  # If it fails to start, it is still closed.
        await keeper.ready()
        self._retired.remove(keeper)
        self._keepers[sandbox] = keeper
        return keeper

    @cached_property
    def _bash(self) -> bytes:
        # Never from a relative folder on PATH, which would be the project's.
        folders = filter(os.path.isabs, [*os.get_exec_path(self._environment), "/bin"])
        paths = (f"{folder}/bash" for folder in folders)
        return os.fsencode(next((path for path in paths if os.access(path, os.X_OK)), "/bin/sh"))
