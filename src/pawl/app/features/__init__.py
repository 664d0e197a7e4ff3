"""What a session has beyond its files and its shell."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pawl.app.features.base import Feature
from pawl.app.features.nested import NestedInstructions
from pawl.app.features.subagents import Subagents

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


def features_for(session: "AgentSession") -> Iterator[Feature]:
    """A later feature wraps the tools of the earlier ones. One that the config does not call for is not imported."""
    config = session.project.config
    yield from (Subagents(session), NestedInstructions(session))
    if config.skill:
        from pawl.app.features.skills import Skills

        yield Skills(session)
    if any(agent.steps for agent in config.agent.values()):
        from pawl.app.features.steps import StepLimit

        yield StepLimit(session)
    if any(session.project.env.get(f"OTEL_EXPORTER_OTLP_{kind}ENDPOINT") for kind in ("", "TRACES_")):
        from pawl.app.features.telemetry import Telemetry

        yield Telemetry(session)
    yield from (make(session) for make in session.options.features)
    if config.enabled_mcp:
        from pawl.app.features.mcp import Mcp

        yield Mcp(session)
    if config.formatter is not False:
        from pawl.app.features.formatters import Formatting

        yield Formatting(session)
    if config.lsp is not False:  # After the formatters, so that a file is checked as they leave it.
        from pawl.app.features.diagnostics import Diagnostics

        yield Diagnostics(session)
    if config.hooks:  # Last, so that hooks see every tool and its whole result.
        from pawl.app.features.hooks import Hooks

        yield Hooks(session)
