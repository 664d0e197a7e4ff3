"""What a session has beyond its files and its shell."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pawl.app.features.base import Feature
from pawl.app.features.links import links_for
from pawl.app.features.nested import NestedInstructions

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


def features_for(session: "AgentSession") -> Iterator[Feature]:
    """A later feature wraps the tools of the earlier ones. One that the config does not call for is not imported."""
    config = session.project.config
    yield NestedInstructions(session)
    if config.skill:
        from pawl.app.features.skills import Skills

        yield Skills(session)
    if any(agent.steps for agent in config.agent.values()):
        from pawl.app.features.steps import StepLimit

        yield StepLimit(session)
    yield from (make(session) for make in session.options.features)
    yield from links_for(session)
