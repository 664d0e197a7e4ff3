"""The methods that an editor calls. Their names and arguments are the official package's."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import acp
from acp import schema as s

from pawl import __version__
from pawl.app import sessions
from pawl.core.errors import PawlError, SessionNotFound
from pawl.faces.acp.conversation import timestamp
from pawl.faces.acp.desk import Desk
from pawl.faces.acp.prompts import Block
from pawl.faces.acp.servers import McpServer
from pawl.faces.acp.turns import INTERNAL_ERROR
from pawl.ports import Store

P = ParamSpec("P")
T = TypeVar("T")
Servers = Sequence[McpServer] | None

NOT_FOUND = -32002
PAGE = 100
CAPABILITIES = s.AgentCapabilities(
    load_session=True,
    prompt_capabilities=s.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=s.McpCapabilities(http=True, sse=True),
    session_capabilities=s.SessionCapabilities(
        list=s.SessionListCapabilities(),
        resume=s.SessionResumeCapabilities(),
        fork=s.SessionForkCapabilities(),
        close=s.SessionCloseCapabilities(),
        delete=s.SessionDeleteCapabilities(),
    ),
)
LOGIN = s.TerminalAuthMethod(id="login", name="Set up a provider", args=["--login"])


def explained(method: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Editors show an error's message, so that is where the cause and the remedy go."""

    @wraps(method)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await method(*args, **kwargs)
        except PawlError as error:
            code = NOT_FOUND if isinstance(error, SessionNotFound) else INTERNAL_ERROR
            raise acp.RequestError(code, str(error)) from None

    return call


class Server:
    def __init__(self, store: Store, directory: Path) -> None:
        self._store, self._directory = store, directory

    def on_connect(self, client: acp.Client) -> None:
        self._desk = Desk(client, self._store)

    async def aclose(self) -> None:
        await self._desk.clear()

    async def initialize(
        self, protocol_version: int, client_capabilities: s.ClientCapabilities | None = None, **_: Any
    ) -> s.InitializeResponse:
        self._desk.editor = client_capabilities or s.ClientCapabilities()
        return s.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=CAPABILITIES,
            agent_info=s.Implementation(name="pawl", title="pawl", version=__version__),
            auth_methods=[LOGIN] if self._desk.can_log_in else [],
        )

    @explained
    async def new_session(self, cwd: str, mcp_servers: Servers = None, **_: Any) -> s.NewSessionResponse:
        opened = await self._desk.open(self._directory / cwd, mcp_servers or ())
        return s.NewSessionResponse(session_id=opened.session.id, **opened.choices.state())

    @explained
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> s.LoadSessionResponse:
        opened = await self._desk.open(self._directory / cwd, mcp_servers or (), session_id, shown=True)
        return s.LoadSessionResponse(**opened.choices.state())

    @explained
    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> s.ResumeSessionResponse:
        opened = await self._desk.open(self._directory / cwd, mcp_servers or (), session_id)
        return s.ResumeSessionResponse(**opened.choices.state())

    @explained
    async def fork_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> s.ForkSessionResponse:
        (copy := sessions.fork(self._store, session_id)).close()
        opened = await self._desk.open(self._directory / cwd, mcp_servers or (), copy.id)
        return s.ForkSessionResponse(session_id=copy.id, **opened.choices.state())

    @explained
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> s.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise acp.RequestError.invalid_params({"cursor": "pawl did not give it."})
        end = int(cursor or 0) + PAGE
        found = self._store.sessions(cwd and str((self._directory / cwd).resolve()), limit=end + 1)
        listed = [
            s.SessionInfo(
                session_id=one.id, cwd=one.directory, title=one.title or None, updated_at=timestamp(one.updated)
            )
            for one in found[end - PAGE : end]
        ]
        return s.ListSessionsResponse(sessions=listed, next_cursor=str(end) if found[end:] else None)

    @explained
    async def close_session(self, session_id: str, **_: Any) -> None:
        await self._desk.close(session_id)

    @explained
    async def delete_session(self, session_id: str, **_: Any) -> None:
        await self._desk.close(session_id)
        with suppress(SessionNotFound):
            sessions.delete(self._store, session_id)

    @explained
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        (opened := self._desk[session_id]).choices.choose("mode", mode_id)
        opened.outbox.put(s.ConfigOptionUpdate(config_options=opened.choices.options()))

    @explained
    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> s.SetSessionConfigOptionResponse:
        (opened := self._desk[session_id]).choices.choose(config_id, str(value))
        if config_id == "mode":
            opened.outbox.put(s.CurrentModeUpdate(current_mode_id=str(value)))
        return s.SetSessionConfigOptionResponse(config_options=opened.choices.options())

    @explained
    async def prompt(self, session_id: str, prompt: Sequence[Block], **_: Any) -> s.PromptResponse:
        return await self._desk[session_id].prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        with suppress(SessionNotFound):
            self._desk[session_id].cancel()
