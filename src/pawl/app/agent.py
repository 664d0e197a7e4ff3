"""The way into the library, and the way in for every face."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

from pawl.app import sessions
from pawl.app.config import Config
from pawl.app.features.base import Feature
from pawl.app.options import Options
from pawl.app.project import Project
from pawl.app.session import AgentSession, opened
from pawl.core.entries import Stopped
from pawl.core.errors import ConfigError
from pawl.core.messages import Prompt
from pawl.core.retry import MAX_RETRIES
from pawl.core.rules import rules_from
from pawl.ports import Approver, Asker, Journal, Model, Store, Tool
from pawl.runtime.budget import Limits


class Agent:
    """A model, tools and rules, in a folder. One agent can hold any number of sessions at once.

    It reads the same config and keys as the command does, and keeps its sessions in the same journal.
    """

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        tools: Sequence[Tool] = (),
        builtin_tools: Collection[str] | None = None,
        directory: str | os.PathLike[str] = ".",
        instructions: str = "",
        agent: str | None = None,
        variant: str | None = None,
        permission: Mapping[str, Any] | None = None,
        approver: Approver | None = None,
        asker: Asker | None = None,
        auto: bool = False,
        limits: Limits = Limits(),
        max_retries: int = MAX_RETRIES,
        trace: bool = False,
        features: Sequence[Callable[[AgentSession], Feature]] = (),
        env: Mapping[str, str] | None = None,
        config: Config | None = None,
        store: Store | None = None,
    ) -> None:
        for each in tools:
            if not hasattr(each, "spec"):
                raise ConfigError(f"{getattr(each, '__name__', each)!r} is not a tool. Put `@pawl.tool` above it.")
        self.project = Project(Path(directory), env, config)
        self.options = Options(
            model=model,
            variant=variant,
            agent=agent,
            instructions=instructions,
            tools=tools,
            builtin_tools=builtin_tools,
            rules=rules_from(dict(permission or {}), "the program"),
            approver=approver,
            asker=asker,
            auto=auto,
            limits=limits,
            max_retries=max_retries,
            trace=trace,
            features=features,
        )
        self._config, self._store = config, store

    @asynccontextmanager
    async def session(
        self, id: str | None = None, *, latest: bool = False, fork: bool = False, title: str = ""
    ) -> AsyncIterator[AgentSession]:
        """A new session; or a stored one, by its `id` or as this folder's `latest`; or a `fork` of that."""
        async with AsyncExitStack() as stack:
            store = self._store or stack.enter_context(closing(sessions.open_store()))
            id = sessions.latest(store, self.project.directory) if latest and not id else id
            project, journal = self._project_of(store, id), self._journal(store, id, fork, title)
            if not id:
                stack.callback(store.discard_if_empty, journal.id)
            yield await stack.enter_async_context(opened(store, journal, project, self.options))

    async def run(self, prompt: str | Prompt) -> Stopped:
        """Does one task in a new session. The answer is the result's `text`, if its `reason` is "done"."""
        async with self.session() as session:
            return await session.run(prompt)

    def run_sync(self, prompt: str | Prompt) -> Stopped:
        return asyncio.run(self.run(prompt))

    def _journal(self, store: Store, id: str | None, fork: bool, title: str) -> Journal:
        if not id:
            return store.create(str(self.project.directory), title=title)
        journal = sessions.fork(store, id) if fork else store.open(id)
        if title:
            store.rename(journal.id, title)
        return journal

    def _project_of(self, store: Store, id: str | None) -> Project:
        """A stored session goes on in its own folder, if that is still there."""
        directory = Path(store.info(id).directory) if id else self.project.directory
        if directory == self.project.directory or not directory.is_dir():
            return self.project
        return Project(directory, self.project.env, self._config)
