"""After an edit, the model hears of the errors that it added."""

from typing import TYPE_CHECKING

from pawl.app.config import Config
from pawl.app.features.base import Feature
from pawl.app.features.formatters import toolchain_of
from pawl.core.entries import Changed
from pawl.core.events import Event
from pawl.links.lsp.checking import Checked, Checker, Warming
from pawl.links.lsp.table import SERVERS
from pawl.links.toolchain import Program, configured
from pawl.links.wrapping import EDITORS
from pawl.ports import Tool

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


def language_servers_in(config: Config) -> list[Program]:
    entries = config.lsp if isinstance(config.lsp, dict) else {}
    changes: dict[str, Program | None] = {}
    for name, entry in entries.items():
        program = Program(name, entry.command, entry.extensions, env=entry.env, options=entry.initialization)
        changes[name] = None if entry.disabled else program
    return configured(SERVERS, changes)


class Diagnostics(Feature):
    def __init__(self, session: "AgentSession") -> None:
        super().__init__(session)
        self._checker = Checker(language_servers_in(session.project.config), toolchain_of(session.project), self.warn)
        session.listen(self._hear)

    def tools(self, tools: list[Tool]) -> list[Tool]:
        return tools if self.session.agent.read_only else list(map(self._wrapped, tools))

    async def close(self) -> None:
        await self._checker.close()

    def _wrapped(self, tool: Tool) -> Tool:
        if tool.spec.name in EDITORS:
            return Checked(tool, self._checker, self.session.files)
        return Warming(tool, self._checker) if tool.spec.name == "read" else tool

    def _hear(self, event: Event) -> None:
        if isinstance(event, Changed) and event.files:
            self._checker.changed(event.files)
