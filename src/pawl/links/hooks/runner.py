"""Runs the hooks of one event."""

import asyncio
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pawl.links.child import Ended, Launch, LinkError, run
from pawl.links.hooks.answers import Answers
from pawl.links.hooks.hook import Hook
from pawl.workspace.executables import installed

ROOT_VARIABLES = ("CLAUDE_PROJECT_DIR", "PAWL_PROJECT_DIR")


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
        self._hooks, self._directory, self._env = hooks, directory, env
        self._facts, self._mask, self._warn = facts, mask, warn

    def matching(self, event: str, names: Collection[str] = ()) -> list[Hook]:
        """A command that is set twice runs once."""
        fitting = (hook for hook in self._hooks if hook.event == event and hook.fits(names))
        return list({(hook.command, hook.args): hook for hook in fitting}.values())

    async def fire(self, event: str, names: Collection[str], inputs: Iterable[dict[str, Any]]) -> Answers:
        """Runs the matching hooks side by side, once for each input."""
        hooks, answers = self.matching(event, names), Answers()
        for fields in inputs:
            endings = await asyncio.gather(*(self._run(hook, fields) for hook in hooks))
            for hook, ended in zip(hooks, endings, strict=True):
                if ended and (warning := answers.add(hook, ended)):
                    self._warn(warning)
        return answers

    async def _run(self, hook: Hook, fields: dict[str, Any]) -> Ended | None:
        # Not msgspec, which refuses the lone surrogates of a file name that is not UTF-8.
        event = self._mask(json.dumps({**self._facts(), "hook_event_name": hook.event, **fields}, ensure_ascii=False))
        launch = Launch(self._argv(hook), self._directory, self._env)
        try:
            return await run(launch, hook.seconds, f"{event}\n".encode(errors="backslashreplace"))
        except LinkError as error:
            self._warn(f"The {hook} {error}.")
            return None

    def _argv(self, hook: Hook) -> list[str]:
        if hook.args is None:
            return [installed("bash", self._env) or "/bin/sh", "-c", hook.command]
        argv = [hook.command, *hook.args]
        for name in ROOT_VARIABLES:  # There is no shell to fill them in.
            argv = [word.replace(f"${{{name}}}", self._env[name]) for word in argv]
        return argv
