"""Finds the tool for a call, and runs it so that whatever happens is a result."""

import asyncio
from collections.abc import Iterable
from typing import Any

import msgspec

from pawl.core.errors import ToolFailure
from pawl.core.parts import Call, ToolSpec
from pawl.core.window import size
from pawl.ports import Context, Intent, Output, Shelf, Tool


class Bound:
    """A tool, with the arguments of one call."""

    def __init__(self, tool: Tool, arguments: dict[str, Any]) -> None:
        self._tool, self._args = tool, tool.parse(arguments)
        self.intent: Intent = tool.intent(self._args)

    async def run(self, context: Context) -> Output:
        deadline = asyncio.timeout(self.intent.timeout)
        try:
            async with deadline:
                return await self._tool.run(self._args, context)
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return Output("The tool failed: something that it waited for was cancelled.", failed=True)
        except Exception as error:
            if not deadline.expired():
                return Output(describe(error), failed=True)
            doubt = "" if self.intent.effect == "read" else " Its outcome is unknown: check before you do it again."
            return Output(f"The call gave no result within {self.intent.timeout:g} s.{doubt}", failed=True)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, ToolFailure) else f"The tool failed: {type(error).__name__}: {error}"


class Toolbox:
    def __init__(self, tools: Iterable[Tool] = (), shelf: Shelf | None = None) -> None:
        self.tools = {tool.spec.name: tool for tool in tools}
        self._shelf = shelf

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(tool.spec for tool in self.tools.values())

    def bind(self, call: Call) -> Bound:
        tool = self.tools.get(call.name) or self.tools.get(call.name.lower())
        if tool is None:
            raise ToolFailure(f"There is no tool named `{call.name}`. The tools are: {', '.join(self.tools)}.")
        try:
            arguments = msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise ToolFailure(
                f"Not run: the arguments are not a whole JSON object ({error}). Send the call again. "
                "If the output limit cut it off, do the work in smaller calls."
            ) from None
        return Bound(tool, arguments)

    def fit(self, text: str, limit: int) -> str:
        """Cuts output that its tool did not, and says where the whole is."""
        if size(text) <= limit + limit // 8:
            return text
        try:
            whole = f" All of it is in {self._shelf.keep(text)}" if self._shelf else ""
        except OSError as error:
            whole = f" The rest could not be saved: {error.strerror}."
        data = text.encode()
        head, tail = (piece.decode(errors="ignore") for piece in (data[: limit * 3 // 4], data[-(limit // 5) :]))
        return f"{head}\n\n[Cut here: the output has {len(data):,} bytes.{whole}]\n\n{tail}"
