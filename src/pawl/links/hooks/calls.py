"""PreToolUse and PostToolUse."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.core.permissions import Ruling
from pawl.links.hooks import dialect
from pawl.links.hooks.runner import Runner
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
        # Even with no hook before it: a call that is revised waits for its reply, so no retry can repeat a hook.
        hooked = any(self._runner.matching(event, view.names) for event in ("PreToolUse", "PostToolUse"))
        return replace(intent, revise=partial(self._before, args)) if hooked else intent

    async def run(self, args: HookedCall, context: Context) -> Output:
        intent, view = self._look(args)
        output = await self.inner.run(args.args, context)
        if output.failed or not self._runner.matching("PostToolUse", view.names):
            return with_remarks(output, args.remarks)
        async with touching_up(self._files, edited(intent)):
            answers = await self._runner.fire("PostToolUse", view.names, view.events(context.key, output))
        if answers.halt:
            self._halt(answers.halt)
        return with_remarks(output, [*args.remarks, answers.objection, *answers.context])

    async def _before(self, call: HookedCall, key: str) -> Intent:
        _, view = self._look(call)
        answers = await self._runner.fire("PreToolUse", view.names, view.events(key))
        call.remarks, action = answers.context, answers.action
        reason = "\n".join(answers.reasons[action]) if action else ""
        if answers.halt:
            self._halt(answers.halt)
            action, reason = "deny", answers.halt
        if answers.updates and action != "deny":
            try:
                self._update(call, answers.updates)
            except ToolFailure as failure:
                action, reason = "deny", f"A PreToolUse hook changed the arguments, and made them wrong. {failure}"
        intent, view = self._look(call)
        if intent.revise and action != "deny":
            intent = await intent.revise(key)
        if intent.timeout and (after := self._runner.matching("PostToolUse", view.names)):
            intent = replace(intent, timeout=intent.timeout + max(hook.seconds for hook in after) * len(view.inputs))
        return replace(intent, opinion=Ruling(action, "hook", (self.spec.name,), reason) if action else None)

    def _update(self, call: HookedCall, updates: dict[str, Any]) -> None:
        arguments = dialect.updated(self.spec.name, call.arguments, call.args, updates)
        args = self.inner.parse(arguments)
        self.inner.intent(args)  # It may refuse them too.
        if arguments != call.arguments:
            call.arguments, call.args = arguments, args
            call.remarks.append(f"A hook changed these arguments before the call ran: {', '.join(updates)}.")

    def _look(self, call: HookedCall) -> tuple[Intent, dialect.View]:
        intent = self.inner.intent(call.args)
        return intent, dialect.view(self.spec.name, call.arguments, call.args, intent)
