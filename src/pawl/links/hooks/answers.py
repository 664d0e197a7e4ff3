"""What hooks mean by their exit codes and their output."""

from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from pawl.core.permissions import Action
from pawl.links.child import Ended
from pawl.links.hooks.hook import STOPS, Hook

MAX_TEXT = 10_000
BLOCKS = 2
CANNOT_RUN = (126, 127)


class _Specific(Struct, rename="camel"):
    permission_decision: Action | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    additional_context: str | None = None


class _Printed(Struct, rename="camel"):
    go_on: bool = field(default=True, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["block", "approve"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


class Answers(Struct):
    """What the hooks of one event say together."""

    reasons: dict[Action, list[str]] = {}  # To block is to deny.
    context: list[str] = []  # For the model.
    updates: dict[str, Any] = {}  # To a call's arguments.
    halt: str = ""  # Why the whole run is to stop.

    @property
    def action(self) -> Action | None:
        strictest_first: tuple[Action, ...] = ("deny", "ask", "allow")
        return next((action for action in strictest_first if action in self.reasons), None)

    @property
    def objection(self) -> str:
        return "\n".join(self.reasons.get("deny", ()))

    def add(self, hook: Hook, ended: Ended) -> str:
        """Returns a warning for the user, or "". A JSON answer counts with any exit code, but cannot lift a block."""
        out, printed, warning = ended.out.strip().removeprefix("\ufeff"), _Printed(), ""
        if out.startswith("{") and out.endswith("}"):
            try:
                printed = msgspec.json.decode(out, type=_Printed)
            except (msgspec.DecodeError, RecursionError) as error:
                warning = f"The {hook} printed JSON that is not a hook's answer, and is passed over: {error}."
        elif out and not ended.code and hook.event == "UserPromptSubmit":
            self.context.append(_cut(out))

        action, reason = _decision(hook, printed)
        if (objection := _objection(hook, ended)) is not None:
            action, reason, warning = "deny", reason if action == "deny" and reason else objection, ""
        elif ended.code and printed == _Printed():
            warning = f"The {hook} failed with exit code {ended.code}, and is passed over. {ended.err.strip()[-300:]}"
        if action:
            why = f"says: “{_cut(reason)}”" if reason and reason.strip() else "gives no reason."
            self.reasons.setdefault(action, []).append(f"The {hook} {why}")
        if not printed.go_on:
            self.halt = f"The {hook} stopped the run. {_cut(printed.stop_reason or '')}".strip()
        if specific := printed.hook_specific_output:
            self.context += [_cut(specific.additional_context)] if specific.additional_context else []
            self.updates |= specific.updated_input or {}
        return warning or _cut(printed.system_message or "")


def _decision(hook: Hook, printed: _Printed) -> tuple[Action | None, str | None]:
    specific = printed.hook_specific_output
    if specific and specific.permission_decision and hook.event == "PreToolUse":
        return specific.permission_decision, specific.permission_decision_reason
    if printed.decision:
        return "deny" if printed.decision == "block" else "allow", printed.reason
    return None, None


def _objection(hook: Hook, ended: Ended) -> str | None:
    """The reason, if the exit code blocks. On a stop any failure does, so that `pytest` is a whole hook."""
    if hook.event in STOPS and ended.code not in (0, *CANNOT_RUN):
        return f"{ended.out.strip()}\n{ended.err}".strip() or f"exit code {ended.code}"
    return ended.err if ended.code == BLOCKS else None


def _cut(text: str) -> str:
    """Errors and summaries come last, so the end gets most of the room."""
    text = text.strip()
    return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT // 5]}\n[...]\n{text[-MAX_TEXT * 4 // 5 :]}"
