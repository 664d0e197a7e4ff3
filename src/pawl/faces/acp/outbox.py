"""One session's updates, on their way to the editor. They keep their order, and a slow editor holds up no run."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Literal

import acp
from acp import schema as s
from msgspec import Struct

Update = (
    s.UserMessageChunk
    | s.AgentMessageChunk
    | s.AgentThoughtChunk
    | s.ToolCallStart
    | s.ToolCallProgress
    | s.AgentPlanUpdate
    | s.AvailableCommandsUpdate
    | s.CurrentModeUpdate
    | s.ConfigOptionUpdate
    | s.SessionInfoUpdate
    | s.UsageUpdate
    | s.SessionUpdateNotice
)
Later = Callable[[], Awaitable[Update | None]]
"""Makes an update when its turn comes, because that takes time, or because only the newest state matters."""

Voice = Literal["user", "agent", "thought"]
CHUNKS: dict[Voice, Callable[..., Update]] = {
    "user": s.UserMessageChunk,
    "agent": s.AgentMessageChunk,
    "thought": s.AgentThoughtChunk,
}


class _Words(Struct):
    voice: Voice
    message: str
    pieces: list[str]


class Outbox:
    def __init__(self, client: acp.Client, session: str, *, takes_notices: bool) -> None:
        self._client, self._session, self._takes_notices = client, session, takes_notices
        self._queue: deque[Update | Later | _Words] = deque()
        self._sending: asyncio.Task[None] | None = None
        self._notices = 0

    def put(self, item: Update | Later | _Words) -> None:
        self._queue.append(item)
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    def say(self, voice: Voice, message: str, text: str) -> None:
        """Words that are still waiting go out as one chunk."""
        last = self._queue[-1] if self._queue else None
        if isinstance(last, _Words) and (last.voice, last.message) == (voice, message):
            last.pieces.append(text)
        elif text:
            self.put(_Words(voice, message, [text]))

    def notify(self, text: str, severity: Literal["info", "warning"] = "warning") -> None:
        """pawl's own words, which are not the model's."""
        if self._takes_notices:
            title, _, more = text.partition("\n")
            self.put(s.SessionUpdateNotice(severity=severity, title=title, description=more or None))
        else:
            self._notices += 1
            self.say("agent", f"notice-{self._notices}", "\n\n> {}\n\n".format(text.replace("\n", "\n> ")))

    async def drain(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending])

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()

    async def _send(self) -> None:
        while self._queue:
            item = self._queue.popleft()
            try:
                if update := await _made(item):
                    await self._client.session_update(self._session, update)
            except ConnectionError:
                continue  # The editor has left, and the server is about to stop.
            except Exception as error:  # One update that cannot be made must not hold back the rest.
                asyncio.get_running_loop().call_exception_handler({"message": "An update failed", "exception": error})


async def _made(item: Update | Later | _Words) -> Update | None:
    if isinstance(item, _Words):
        content = s.TextContentBlock(text="".join(item.pieces))
        return CHUNKS[item.voice](content=content, message_id=f"{item.voice}-{item.message}")
    return await item() if callable(item) else item
