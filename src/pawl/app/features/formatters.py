"""Formatters run after each edit."""

from typing import TYPE_CHECKING

from pawl.app.config import AgentConfig, Config
from pawl.app.features.base import Feature
from pawl.links.formatters import FORMATTERS, Formatted, Formatters
from pawl.links.toolchain import Program, Toolchain, configured
from pawl.links.wrapping import EDITORS
from pawl.ports import Tool

if TYPE_CHECKING:
    from pawl.app.project import Project
    from pawl.app.session import AgentSession


def toolchain_of(project: "Project") -> Toolchain:
    """Confined as an agent that may write, since only such a one edits."""
    return Toolchain(project.confinement(AgentConfig()), project.child_env)


def formatters_in(config: Config) -> list[Program]:
    entries = config.formatter if isinstance(config.formatter, dict) else {}
    changes = {
        name: None if entry.disabled else Program(name, entry.command, entry.extensions, env=entry.environment)
        for name, entry in entries.items()
    }
    return configured(FORMATTERS, changes)


class Formatting(Feature):
    def __init__(self, session: "AgentSession") -> None:
        super().__init__(session)
        self._toolchain = toolchain_of(session.project)
        self._formatters = Formatters(formatters_in(session.project.config), self._toolchain, session.files, self.warn)

    def tools(self, tools: list[Tool]) -> list[Tool]:
        return [Formatted(tool, self._formatters) if tool.spec.name in EDITORS else tool for tool in tools]

    async def close(self) -> None:
        self._toolchain.close()
