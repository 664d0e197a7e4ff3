"""The sessions that one editor has open."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import acp
from acp import schema as s

from pawl.app.agent import Agent
from pawl.app.project import Project
from pawl.app.providers import list_models
from pawl.core.errors import ConfigError, SessionNotFound
from pawl.faces.acp.conversation import Conversation
from pawl.faces.acp.outbox import Later, Update
from pawl.faces.acp.replay import replay
from pawl.faces.acp.servers import McpServer, with_servers
from pawl.faces.report.family import family
from pawl.ports import Store

AUTH_REQUIRED = -32000
MODELS_PATIENCE = 1.0  # Seconds. Providers that take longer to list their models are heard of in an update.


class Desk:
    def __init__(self, client: acp.Client, store: Store) -> None:
        self._client, self._store = client, store
        self.editor = s.ClientCapabilities()
        self._open: dict[str, Conversation] = {}
        self._models: dict[Path, asyncio.Task[list[str]]] = {}

    @property
    def can_log_in(self) -> bool:
        """Whether the editor can run `pawl acp --login` in a terminal of its own."""
        return bool(self.editor.auth and self.editor.auth.terminal)

    def __getitem__(self, id: str) -> Conversation:
        if id not in self._open:
            raise SessionNotFound(f"Session {id} is not open. Load it, or start a new one.")
        return self._open[id]

    async def open(self, cwd: Path, servers: Sequence[McpServer], id: str = "", *, shown: bool = False) -> Conversation:
        """A new session, or a stored one. That goes on in its own folder, if the folder is still there."""
        await self.close(id)
        home = Path(self._store.info(id).directory) if id else cwd
        project, editor = Project(home if home.is_dir() else cwd), self.editor
        conversation = Conversation(self._client, takes_notices=bool(editor.session and editor.session.notices))
        agent = Agent(
            directory=project.directory,
            config=with_servers(project.config, servers),
            store=self._store,
            approver=conversation.approve,
            asker=conversation.ask if editor.elicitation and editor.elicitation.form else None,
            features=[conversation.join],
        )
        await conversation.open(agent, id or None)
        try:
            await self._introduce(conversation, stored=bool(id), shown=shown)
        except BaseException:
            await conversation.close()
            raise
        self._open[conversation.session.id] = conversation
        return conversation

    async def close(self, id: str) -> None:
        if conversation := self._open.get(id):
            await conversation.close()
            self._open.pop(id, None)

    async def clear(self) -> None:
        await asyncio.gather(*map(self.close, list(self._open)))

    async def _introduce(self, conversation: Conversation, *, stored: bool, shown: bool) -> None:
        session, outbox, choices = conversation.session, conversation.outbox, conversation.choices
        project = session.project
        try:
            choices.options()  # With no usable model, this is the moment to say so.
        except ConfigError as error:
            if self.can_log_in:
                raise acp.RequestError(AUTH_REQUIRED, str(error)) from None
            raise
        if project.directory not in self._models:
            self._models[project.directory] = asyncio.create_task(list_models(project.config, project.env))
        if stored:
            lines = family(self._store, self._store.info(session.id))
            if shown:
                await replay(session, lines, outbox)
            for placed in lines:
                conversation.meter.charge(placed.line)
            await outbox.drain()
        await asyncio.wait([listing := self._models[project.directory]], timeout=MODELS_PATIENCE)
        outbox.put(partial(_after, asyncio.current_task(), conversation.new_commands))
        for notice in project.config.notices:
            outbox.notify(notice)
        if listing.done():
            choices.models = listing.result()
        else:
            listing.add_done_callback(partial(_offer, conversation))


async def _after(request: "asyncio.Task[object] | None", update: Later) -> Update | None:
    """An editor drops news of a session whose id it has not been told yet."""
    if request:
        await asyncio.wait([request])
    return await update()


def _offer(conversation: Conversation, listing: "asyncio.Task[list[str]]") -> None:
    if not listing.cancelled():
        conversation.choices.models = listing.result()
        conversation.outbox.put(s.ConfigOptionUpdate(config_options=conversation.choices.options()))
