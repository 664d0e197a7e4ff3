"""PreToolUse and PostToolUse."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.core.permissions import Ruling
from pawl.links.hooks import dialect
from pawl.links.hooks.runner import Runner, Said
from pawl.links.wrapping import Wrapper, edited, touching_up, with_remarks
from pawl.ports import Context, Intent, Output, Tool
from pawl.workspace.files import Files


class HookedCall(Struct):
    arguments: dict[str, Any]
    args: Any  # As the inner tool has parsed them.
    remarks: list[str] = []


class Hooked(Wrapper):
    """`halt` stops the run, for a reason."""

    def __init__(self, inner: Tool, runner: Runner, files: Files, halt: Callable[[str], None]) -> None:
        super().__init__(inner)
        self._runner, self._files, self._halt = runner, files, halt

    def parse(self, arguments: dict[str, Any]) -> HookedCall:
        return HookedCall(arguments, self.inner.parse(arguments))

    def intent(self, args: HookedCall) -> Intent:
        intent, view = self._look(args)
        after = self._runner.matching("PostToolUse", view.names)
        if intent.timeout and after:
            intent = replace(intent, timeout=intent.timeout + max(hook.seconds for hook in after) * len(view.inputs))
        # Even with no hook before it: a call that is revised waits for its reply, so no retry can repeat it.
        hooked = after or self._runner.matching("PreToolUse", view.names)
        return replace(intent, revise=partial(self._before, args)) if hooked else intent

    async def run(self, args: HookedCall, context: Context) -> Output:
        intent, view = self._look(args)
        output, said = await self.inner.run(args.args, context), Said()
        if not output.failed and (hooks := self._runner.matching("PostToolUse", view.names)):
            async with touching_up(self._files, edited(intent)):
                for fields in view.inputs:
                    response = dialect.response(self.spec.name, fields, output)
                    await self._runner.fire(
                        hooks, _event(view, fields, context.key) | {"tool_response": response}, said
                    )
        if said.halt:
            self._halt(said.halt)
        return with_remarks(output, [*args.remarks, said.objection, *said.context])

    async def _before(self, call: HookedCall, key: str) -> Intent:
        (_, view), said = self._look(call), Said()
        for fields in view.inputs:
            await self._runner.fire(self._runner.matching("PreToolUse", view.names), _event(view, fields, key), said)
        call.remarks = said.context
        if said.halt:
            self._halt(said.halt)
            said.reasons["deny"] = [said.halt]
        if said.updates and said.action != "deny":
            try:
                self._update(call, said.updates)
            except ToolFailure as failure:
                said.reasons["deny"] = [f"A PreToolUse hook changed the arguments, and made them wrong. {failure}"]
        action = said.action
        opinion = Ruling(action, "hook", (self.spec.name,), "\n".join(said.reasons[action])) if action else None
        return replace(self.intent(call), opinion=opinion)

    def _update(self, call: HookedCall, updates: dict[str, Any]) -> None:
        arguments = dialect.updated(self.spec.name, call.arguments, call.args, updates)
        self.inner.intent(args := self.inner.parse(arguments))
        if arguments != call.arguments:
            call.arguments, call.args = arguments, args
            call.remarks.append(f"A hook changed these arguments before the call ran: {', '.join(updates)}.")

    def _look(self, call: HookedCall) -> tuple[Intent, dialect.View]:
        intent = self.inner.intent(call.args)
        return intent, dialect.view(self.spec.name, call.arguments, call.args, intent)


def _event(view: dialect.View, fields: dict[str, Any], key: str) -> dict[str, Any]:
    return {"tool_name": view.names[0], "tool_input": fields, "tool_use_id": key}
