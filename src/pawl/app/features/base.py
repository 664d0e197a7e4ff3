"""How a feature joins a session without the loop knowing of it."""

from typing import TYPE_CHECKING

from pawl.core.stream import Notice
from pawl.core.transcript import Transcript
from pawl.core.verdict import Stop
from pawl.ports import Tool

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


class Feature:
    """A subclass overrides the methods that it needs. A feature is also one of the session's `Advisor`s."""

    outermost = False  # It wraps the tools after every other feature has.

    def __init__(self, session: "AgentSession") -> None:
        self.session = session

    async def open(self) -> None:
        """The session is open and has not run yet. It may never run: `pawl undo` opens one too."""

    def tools(self, tools: list[Tool]) -> list[Tool]:
        """Adds or wraps tools, as each run begins. A change to their specs costs the prompt cache."""
        return tools

    def sections(self) -> list[str]:
        """Paragraphs for a new session's system prompt."""
        return []

    async def before_step(self, transcript: Transcript) -> str | Stop | None:
        return None

    async def before_stop(self, transcript: Transcript) -> str | Stop | None:
        return None

    async def close(self) -> None:
        pass

    def warn(self, text: str) -> None:
        """Tells the user. Keys are hidden, since the text may quote another program."""
        recorder = self.session.processor.recorder
        recorder.publish(Notice(recorder.mask(text.strip())))
