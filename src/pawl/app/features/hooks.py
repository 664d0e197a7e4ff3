"""The user's commands run around tools, on each prompt, and when the agent would stop."""

import os
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pawl.app.config import Config
from pawl.app.config.notices import nearest
from pawl.app.features.base import Feature
from pawl.core.entries import Stopped
from pawl.core.errors import ConfigError, PromptRefused
from pawl.core.events import Event
from pawl.core.messages import Prompt, Step
from pawl.core.transcript import Transcript
from pawl.core.verdict import Stop
from pawl.links.hooks.calls import Hooked
from pawl.links.hooks.hook import EVENTS, Hook
from pawl.links.hooks.runner import ROOT_VARIABLES, Runner
from pawl.ports import Tool

if TYPE_CHECKING:
    from pawl.app.session import AgentSession

MAX_RETURNS = 5  # How often in one turn a hook can send the agent back to work.


def hooks_in(config: Config) -> list[Hook]:
    """Raises `ConfigError`: a guard that would not match as it is written must not pass in silence."""
    hooks: list[Hook] = []
    for event, groups in config.hooks.items():
        for group in groups:
            try:
                re.compile("" if group.matcher == "*" else group.matcher)
            except re.error as error:
                raise ConfigError(
                    f"The matcher {group.matcher!r} in hooks.{event} is not a regular expression: {error}. Correct it."
                ) from None
            for hook in group.hooks:
                if hook.condition:
                    raise ConfigError(
                        f"A hook in hooks.{event} has an `if`, which pawl does not support. Remove it, and have the "
                        "command test `tool_input` itself."
                    )
                args = None if hook.args is None else tuple(hook.args)
                hooks.append(Hook(event, hook.command, args, group.matcher, hook.timeout))
    return hooks


def unknown_events(config: Config) -> list[str]:
    """A sentence about each."""
    known = {event.lower(): event for event in EVENTS}
    return [
        f"Hooks for {event} are not supported, and never run. "
        + (f"Did you mean {known[near]}?" if (near := nearest(event, list(known))) else f"Use {', '.join(EVENTS)}.")
        for event in config.hooks
        if event not in EVENTS
    ]


class Hooks(Feature):
    def __init__(self, session: "AgentSession") -> None:
        super().__init__(session)
        self._returns = 0
        session.rig.screen = self._screen
        session.listen(self._hear)

    def tools(self, tools: list[Tool]) -> list[Tool]:
        return [Hooked(tool, self._runner, self.session.files, self._halt) for tool in tools]

    async def before_stop(self, transcript: Transcript) -> str | Stop | None:
        last = transcript.history[-1] if transcript.history else None
        fields = {
            "stop_hook_active": self._returns > 0,
            "last_assistant_message": last.reply.text if isinstance(last, Step) else "",
        }
        event, names = ("SubagentStop", [self.session.agent.name]) if self._is_child else ("Stop", [])
        answers = await self._runner.fire(event, names, [fields])
        if answers.halt:
            self.warn(answers.halt)
            return None
        if not (feedback := "\n".join(filter(None, [answers.objection, *answers.context]))):
            return None
        if self._returns == MAX_RETURNS:
            return Stop("blocked", f"The agent was sent back to work {MAX_RETURNS} times, in vain. {feedback}")
        self._returns += 1
        self.warn(f"A hook sends the agent back to work ({self._returns} of at most {MAX_RETURNS}).")
        return f"{feedback}\n\nDeal with that before you finish."

    @cached_property
    def _runner(self) -> Runner:
        project, mask = self.session.project, self.session.processor.recorder.mask
        for sentence in () if self._is_child else unknown_events(project.config):
            self.warn(sentence)
        env = project.child_env | dict.fromkeys(ROOT_VARIABLES, str(project.root))
        return Runner(hooks_in(project.config), project.directory, env, self._facts, mask, self.warn)

    @cached_property
    def _is_child(self) -> bool:
        return self.session.store.info(self.session.id).parent is not None

    async def _screen(self, prompt: Prompt) -> str | None:
        if self._is_child:  # Its prompts are the model's, and not the user's.
            return None
        answers = await self._runner.fire("UserPromptSubmit", (), [{"prompt": prompt.text}])
        if answers.halt or answers.objection:
            raise PromptRefused(answers.halt or f"The prompt was not sent. {answers.objection}")
        return "\n\n".join(answers.context)

    def _facts(self) -> dict[str, Any]:
        session, auto = self.session, self.session.processor.gate.auto
        mode = "plan" if session.guard.read_only else "bypassPermissions" if auto else "default"
        return {
            "session_id": session.id,
            "transcript_path": os.devnull,  # The journal is no file of lines, and a script may open this blindly.
            "cwd": str(session.project.directory),
            "permission_mode": mode,
            **({"agent_id": session.id, "agent_type": session.agent.name} if self._is_child else {}),
        }

    def _halt(self, reason: str) -> None:
        self.session.interrupt(Stop("blocked", reason))

    def _hear(self, event: Event) -> None:
        if isinstance(event, Prompt | Stopped):
            self._returns = 0
