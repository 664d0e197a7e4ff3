"""Subagents: the `task` tool, and going on with the tasks that were cut short."""

from functools import cached_property
from typing import TYPE_CHECKING

from pawl.app.features.base import Feature
from pawl.app.toolset import wanted
from pawl.core.messages import Step
from pawl.core.permissions import Need
from pawl.core.transcript import Transcript
from pawl.core.verdict import Stop
from pawl.ports import Tool
from pawl.tools.task import Task

if TYPE_CHECKING:
    from pawl.app.session import AgentSession
    from pawl.app.subagents.children import Children


class Subagents(Feature):
    """Most sessions never delegate, so the work is in `pawl.app.subagents`, which is imported at first use."""

    def __init__(self, session: "AgentSession") -> None:
        super().__init__(session)
        self.siblings: Children | None = None  # In a child: its parent's children.

    @cached_property
    def children(self) -> "Children":
        from pawl.app.subagents.children import Children

        return Children(self)

    @property
    def depth(self) -> int:
        return self.siblings.depth if self.siblings else 0

    @property
    def offered(self) -> list[str]:
        """The prompt outlasts plan mode, so what only that denies is listed too."""
        session = self.session
        agents = (agent for agent in session.project.config.agent.values() if agent.mode != "primary")
        names = [agent.name for agent in agents if not agent.hidden]
        return [n for n in names if session.agent.read_only or session.guard.judge([Need("task", n)]).action != "deny"]

    def tools(self, tools: list[Tool]) -> list[Tool]:
        if self.depth >= self.session.project.config.subagent_depth or not wanted(self.session, Task.name):
            return tools
        return [Task(lambda assignment, context: self.children.delegate(assignment, context)), *tools]

    def sections(self) -> list[str]:
        if Task.name not in self.session.processor.toolbox.tools or not (names := self.offered):
            return []
        agents = self.session.project.config.agent
        lines = (f"- {name}: {' '.join(agents[name].description.split())[:1000]}" for name in names)
        return ["\n".join(["Subagents, for the `task` tool:", *lines])]

    async def open(self) -> None:
        if step := _cut_short(self.session.transcript):
            from pawl.app.subagents.resuming import recover

            await recover(self.session, step)

    async def before_step(self, transcript: Transcript) -> Stop | None:
        if self.siblings:
            self.siblings.bind(self.session)  # The user may have put the parent in plan mode since the last step.
        if step := _cut_short(transcript):
            from pawl.app.subagents.resuming import resume

            return await resume(self.children, step)
        return None


def _cut_short(transcript: Transcript) -> Step | None:
    """The last step, if it ended while one of its tasks was at work."""
    for step in reversed(transcript.history):
        if isinstance(step, Step):
            pairs = zip(step.reply.calls, step.results, strict=True)
            cut = any(result.outcome == "interrupted" and call.name.lower() == Task.name for call, result in pairs)
            return step if cut else None
    return None
