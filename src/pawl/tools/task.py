"""The `task` tool."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Annotated

from msgspec import Meta, Struct

from pawl.core.parts import ToolSpec
from pawl.core.permissions import Need
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool, schema_of


class Request(Struct, frozen=True):
    description: Annotated[str, Meta(description="A few words, for the user")]
    prompt: str
    subagent_type: str
    task_id: Annotated[str | None, Meta(description="To go on with an earlier task, in its own context")] = None


class Assignment(Request, frozen=True):
    command: str | None = None  # The user's command that this carries out. The model is not told of the field.


class Task(TypedTool[Assignment]):
    """Hand a self-contained task to one of the listed subagents, and get its report. It sees only `prompt`, so say all
    that it needs and what to report. Tasks in one reply run side by side: give them different files to change. Use it
    for broad searches and independent parts, not for what a few calls of your own would do."""

    name = "task"
    arguments = Assignment

    def __init__(self, delegate: Callable[[Assignment, Context], Awaitable[Output]]) -> None:
        self._delegate = delegate

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, schema_of(Request))

    def intent(self, args: Assignment) -> Intent:
        needs = (Need("task", args.subagent_type),)
        return Intent("delegate", args.description, needs, paths=(), timeout=None, preview=lambda: args.prompt)

    async def run(self, args: Assignment, context: Context) -> Output:
        return await self._delegate(args, context)
