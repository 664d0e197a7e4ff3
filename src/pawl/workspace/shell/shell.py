"""One session's commands and jobs."""

import asyncio
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.ports import Shelf
from pawl.workspace.sandbox import Confinement
from pawl.workspace.shell.jobs import Jobs

if TYPE_CHECKING:
    from pawl.workspace.shell.command import Command
    from pawl.workspace.shell.site import Site

MAX_COMMAND = 128_000  # Linux takes no argument over 128 KiB.


class Shell:
    """Starts nothing until the first command. `confinement` may be replaced; a running job keeps the one it had."""

    def __init__(self, directory: Path, shelf: Shelf, environment: Mapping[str, str], confinement: Confinement) -> None:
        self.directory, self.shelf, self.confinement = directory, shelf, confinement
        self.jobs = Jobs()
        self.told_of: set[str] = set()  # The hidden files that the model has heard of.
        self._environment = environment
        self._sites: dict[Confinement, Site] = {}
        self._commands: list[Command] = []
        self._turn = asyncio.Lock()

    async def start(self, text: str, directory: Path, *, unconfined: bool = False) -> "Command":
        if "\0" in text:
            raise ToolFailure("A command cannot hold a NUL character. To make one, use printf '\\0'.")
        script = text.encode(errors="replace")
        if len(script) > MAX_COMMAND:
            raise ToolFailure(f"The command is over {MAX_COMMAND:,} bytes. Put it in a file, and run that.")
        if not os.path.isdir(directory):
            raise ToolFailure(f"There is no folder {directory}. Give a `workdir` that exists.")
        request = [bytes(directory), self._bash, b"-c", script]
        async with self._turn:
            try:
                command = await self._site(unconfined).start(text, request)
            except OSError as error:
                raise ToolFailure(f"The command did not run: {error}.") from None
            self._commands = [*(earlier for earlier in self._commands if not earlier.ended.done()), command]
        return command

    async def close(self) -> None:
        """Ends every command and job."""
        async with self._turn:
            sites, self._sites = self._sites.values(), {}
            try:
                await asyncio.gather(*(command.stop(at_once=True) for command in self._commands))
            finally:
                await asyncio.gather(*(site.leave() for site in sites))

    def _site(self, unconfined: bool) -> "Site":
        confinement = self.confinement
        if unconfined and not confinement.read_only:  # Nothing gets out of plan mode.
            confinement = replace(confinement, kind="off")
            for site in self._sites.values():
                if site.sandbox:
                    site.sandbox.sweep()  # A job may have been at work since the last result.
        if confinement not in self._sites:
            from pawl.workspace.shell.site import Site

            self._sites[confinement] = Site.join(confinement, self._environment)
        return self._sites[confinement]

    @cached_property
    def _bash(self) -> bytes:
        # Never from a relative folder on PATH, which would be the project's.
        folders = filter(os.path.isabs, [*os.get_exec_path(self._environment), "/bin"])
        paths = (f"{folder}/bash" for folder in folders)
        return os.fsencode(next((path for path in paths if os.access(path, os.X_OK)), "/bin/sh"))
