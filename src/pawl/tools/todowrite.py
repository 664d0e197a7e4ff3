"""The `todowrite` tool."""

import msgspec
from msgspec import Struct

from pawl.core.entries import Planned, Todo
from pawl.core.errors import ToolFailure
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool

MAX_TODOS, MAX_CHARACTERS = 200, 40_000  # The list is repeated after each compaction.


class Args(Struct, frozen=True):
    todos: tuple[Todo, ...]


class TodoWrite(TypedTool[Args]):
    """Replace your to-do list, which the user sees. Use it for work of three or more steps. Keep one item in progress,
    and update the list as each is done, in the same reply as your next calls."""

    name = "todowrite"
    arguments = Args

    def intent(self, args: Args) -> Intent:
        done = sum(todo.status in ("completed", "cancelled") for todo in args.todos)
        now = [todo.content for todo in args.todos if todo.status == "in_progress"]
        # A write, so that a reply which is dropped leaves the list as it was.
        return Intent("write", ": ".join([f"{done}/{len(args.todos)}", *now[:1]]), paths=())

    async def run(self, args: Args, context: Context) -> Output:
        if len(args.todos) > MAX_TODOS or sum(len(todo.content) for todo in args.todos) > MAX_CHARACTERS:
            raise ToolFailure(f"A list holds {MAX_TODOS} items and {MAX_CHARACTERS:,} characters. Send a shorter one.")
        context.record(Planned(args.todos))
        left = sum(todo.status in ("pending", "in_progress") for todo in args.todos)
        return Output(f"Saved. Still open: {left}.", {"todos": [msgspec.structs.asdict(todo) for todo in args.todos]})
