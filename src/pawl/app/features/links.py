"""The features that talk to other programs. Each is imported only where the config asks for it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pawl.app.features.base import Feature

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


def links_for(session: "AgentSession") -> Iterator[Feature]:
    yield from ()
