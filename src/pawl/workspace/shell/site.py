"""A place where commands run: one sandbox, or none, and the keeper that holds it open."""

import asyncio
from collections.abc import Mapping
from weakref import WeakValueDictionary

from pawl.workspace.sandbox.confinement import Confinement
from pawl.workspace.sandbox.sandbox import Sandbox, open_sandbox
from pawl.workspace.shell.command import Command
from pawl.workspace.shell.keeper import Keeper
from pawl.workspace.shell.launch import program, tethered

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

_sites: WeakValueDictionary[object, "Site"] = WeakValueDictionary()


class Site:
    """A keeper takes 20 ms and 4 MB, so the sessions that have one confinement and environment share a site."""

    def __init__(self, confinement: Confinement, environment: Mapping[str, str]) -> None:
        self.sandbox: Sandbox | None = None
        self._confinement, self._environment = confinement, environment
        self._keeper: Keeper | None = None  # The one that takes new commands.
        self._keepers: list[Keeper] = []  # With the earlier ones, which may still have jobs.
        self._turn = asyncio.Lock()
        self._sessions = 0
        self._joined = self._searched_for = 0  # Secret files are looked for afresh whenever a session has joined.

    @classmethod
    def join(cls, confinement: Confinement, environment: Mapping[str, str]) -> "Site":
        key = asyncio.get_running_loop(), confinement, frozenset(environment.items())
        site = _sites.get(key)
        if site is None or not site._sessions:
            site = _sites[key] = cls(confinement, environment)
        site._sessions += 1
        site._joined += 1
        return site

    async def leave(self) -> None:
        """The last session to leave ends whatever still runs here."""
        self._sessions -= 1
        if not self._sessions:
            await asyncio.gather(*(keeper.close() for keeper in self._keepers))
            if self.sandbox:
                self.sandbox.close()

    async def start(self, text: str, request: list[bytes]) -> Command:
        """`request` is the folder, the program and its arguments."""
        async with self._turn:
            keeper, joined = self._keeper, self._joined
            newcomer = joined > self._searched_for
            if not (keeper and await keeper.alive()) or await self._outdated(keeper, thorough=newcomer):
                keeper = await self._new_keeper()
            self._searched_for = joined
            command = await keeper.start(text, request)
        command.sandbox = self.sandbox
        return command

    async def _outdated(self, keeper: Keeper, *, thorough: bool) -> bool:
        if self.sandbox is None:
            return False
        outdated = self.sandbox.outdated(busy=bool(keeper.commands))
        return outdated or (thorough and await asyncio.to_thread(self.sandbox.has_new_secrets))

    async def _new_keeper(self) -> Keeper:
        self._keeper = None
        for idle in [keeper for keeper in self._keepers if not keeper.commands]:
            await idle.close()
            self._keepers.remove(idle)
        keeper = Keeper(*await self._launch())
        self._keepers.append(keeper)  # If it fails to start, it is still closed.
        await keeper.ready()
        self._keeper = keeper
        return keeper

    async def _launch(self) -> tuple[list[str], dict[str, str]]:
        """A keeper's command line and environment."""
        argv, environment = program("keeper"), {**self._environment, **UNATTENDED}
        self.sandbox = self.sandbox or await asyncio.to_thread(open_sandbox, self._confinement, self._environment)
        if self.sandbox is None:
            return tethered(argv), environment
        argv = await asyncio.to_thread(self.sandbox.wrap, argv)
        return argv if self.sandbox.dies_with_parent else tethered(argv), environment | self.sandbox.variables
