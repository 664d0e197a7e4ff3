"""What a session has beyond its files and its shell."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pawl.app.features.base import Feature
from pawl.app.features.links import links_for

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


def features_for(session: "AgentSession") -> Iterator[Feature]:
    """A later feature wraps the tools of the earlier ones."""
    yield from (make(session) for make in session.options.features)
    yield from links_for(session)
