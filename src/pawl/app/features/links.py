"""The features that talk to other programs. Each is imported only where the config asks for it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pawl.app.features.base import Feature
from pawl.core.stream import Notice

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


class Link(Feature):
    def warn(self, text: str) -> None:
        """Tells the user. Another program's words are in it, so it may hold a key."""
        recorder = self.session.processor.recorder
        recorder.publish(Notice(recorder.mask(text.strip())))


def links_for(session: "AgentSession") -> Iterator[Feature]:
    """So a file is formatted before it is checked, and hooks see every tool and its whole result."""
    config = session.project.config
    if any(server.enabled for server in config.mcp.values()):
        from pawl.app.features.mcp import Mcp

        yield Mcp(session)
    if config.formatter is not False:
        from pawl.app.features.formatters import Formatting

        yield Formatting(session)
    if config.lsp is not False:
        from pawl.app.features.diagnostics import Diagnostics

        yield Diagnostics(session)
    if config.hooks:
        from pawl.app.features.hooks import Hooks

        yield Hooks(session)
