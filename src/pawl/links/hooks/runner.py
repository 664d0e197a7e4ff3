"""Runs the hooks of one event, and works out what they say together."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from pawl.core.permissions import Action
from pawl.links.child import Ended, Launch, LinkError, installed, run

STOPS = ("Stop", "SubagentStop")
EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", *STOPS)
SECONDS, STOP_SECONDS = 60.0, 600.0
MAX_TEXT = 10_000
BLOCKS, CANNOT_RUN = 2, (126, 127)


class Hook(Struct, frozen=True):
    event: str
    command: str
    matcher: str = ""
    timeout: float | None = None

    def __str__(self) -> str:
        command = " ".join(self.command.split())
        return f"{self.event} hook `{command if len(command) <= 60 else command[:59] + '…'}`"

    @property
    def seconds(self) -> float:
        return self.timeout or (STOP_SECONDS if self.event in STOPS else SECONDS)

    def fits(self, names: Collection[str]) -> bool:
        """Plain names, with bars between them, match exactly. Anything else is a regular expression."""
        if self.matcher in ("", "*") or not names:
            return True
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            return any(name in names for name in re.findall(r"[\w-]+", self.matcher))
        return any(re.search(self.matcher, name) for name in names)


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


class Said(Struct):
    reasons: dict[Action, list[str]] = {}  # To block is to deny.
    context: list[str] = []
    updates: dict[str, Any] = {}
    halt: str = ""  # Why the whole run is to stop.

    @property
    def action(self) -> Action | None:
        strictest: tuple[Action, ...] = ("deny", "ask", "allow")
        return next((action for action in strictest if action in self.reasons), None)

    @property
    def objection(self) -> str:
        return "\n".join(self.reasons.get("deny", ()))

    def decide(self, hook: Hook, action: Action, reason: str | None) -> None:
        why = f"says: “{_cut(reason)}”" if reason and reason.strip() else "gives no reason."
        self.reasons.setdefault(action, []).append(f"The {hook} {why}")


class Runner:
    """`facts` gives the fields that every event has, `mask` hides keys, and `warn` speaks to the user."""

    def __init__(
        self,
        hooks: Sequence[Hook],
        directory: Path,
        env: Mapping[str, str],
        facts: Callable[[], dict[str, Any]],
        mask: Callable[[str], str],
        warn: Callable[[str], None],
    ) -> None:
        self.hooks, self._directory, self._env = hooks, directory, env
        self._facts, self._mask, self._warn = facts, mask, warn

    def matching(self, event: str, names: Collection[str] = ()) -> list[Hook]:
        return list({hook.command: hook for hook in self.hooks if hook.event == event and hook.fits(names)}.values())

    async def fire(self, hooks: Sequence[Hook], fields: dict[str, Any], said: Said) -> Said:
        """Runs the hooks side by side, and adds what they say in their order."""
        for hook, ended in zip(hooks, await asyncio.gather(*(self._run(hook, fields) for hook in hooks)), strict=True):
            if ended:
                self._read(hook, ended, said)
        return said

    async def _run(self, hook: Hook, fields: dict[str, Any]) -> Ended | None:
        import json  # msgspec refuses the lone surrogates of a file name that is not UTF-8.

        event = self._mask(json.dumps({**self._facts(), "hook_event_name": hook.event, **fields}, ensure_ascii=False))
        launch = Launch([installed("bash", self._env) or "/bin/sh", "-c", hook.command], self._directory, self._env)
        try:
            return await run(launch, hook.seconds, f"{event}\n".encode())
        except LinkError as error:
            self._warn(f"The {hook} {error}.")
            return None

    def _read(self, hook: Hook, ended: Ended, said: Said) -> None:
        out = ended.out.strip().removeprefix("\ufeff")
        if ended.code and hook.event in STOPS and ended.code not in CANNOT_RUN:  # So `pytest` is a whole hook.
            said.decide(hook, "deny", f"{out}\n{ended.err}".strip() or f"exit code {ended.code}")
        elif ended.code == BLOCKS:
            said.decide(hook, "deny", ended.err)
        elif ended.code:
            self._warn(f"The {hook} failed with exit code {ended.code}, and is passed over. {ended.err.strip()[-300:]}")
        else:
            try:
                self._obey(hook, msgspec.convert(msgspec.json.decode(out), _Printed), said)
            except (msgspec.DecodeError, RecursionError) as error:
                if out.startswith("{"):
                    self._warn(f"The {hook} printed JSON that is not a hook's answer, and is passed over: {error}.")
                elif out and hook.event == "UserPromptSubmit":
                    said.context.append(_cut(out))

    def _obey(self, hook: Hook, printed: _Printed, said: Said) -> None:
        specific = printed.hook_specific_output or _Specific()
        if printed.system_message:
            self._warn(_cut(printed.system_message))
        if not printed.go_on:
            said.halt = f"The {hook} stopped the run. {_cut(printed.stop_reason or '')}".strip()
        if specific.permission_decision and hook.event == "PreToolUse":
            said.decide(hook, specific.permission_decision, specific.permission_decision_reason)
        elif printed.decision:
            said.decide(hook, "deny" if printed.decision == "block" else "allow", printed.reason)
        if specific.additional_context:
            said.context.append(_cut(specific.additional_context))
        said.updates |= specific.updated_input or {}


def _cut(text: str) -> str:
    """Errors and summaries come last, so the end gets most of the room."""
    text = text.strip()
    return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT // 5]}\n[...]\n{text[-MAX_TEXT * 4 // 5 :]}"
