"""Helps the user to pick a provider or a server, checks that it answers, and stores what it takes."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from pawl.app.project import Project
from pawl.app.providers.table import PROVIDERS
from pawl.core.errors import ConfigError
from pawl.faces.terminal.credentials import OTHER, Login, provider_named
from pawl.faces.terminal.menu import Item
from pawl.faces.terminal.screen import Screen

T = TypeVar("T")


class _Cancelled(Exception):
    pass


async def log_in(screen: Screen, project: Project, provider: str = "") -> str | None:
    """Gives the name of a model that has answered, or None if the user gives up. Esc goes back to the list."""
    hosted = [Item(id, ", ".join(known.models[:2]), id) for id, known in PROVIDERS.items() if not known.local]
    local = [Item(id, "a local server, with no key", id) for id, known in PROVIDERS.items() if known.local]
    items = [*hosted[:4], *local, Item(OTHER, "any server with OpenAI's API", OTHER), *hosted[4:]]
    while chosen := provider or await screen.dialogs.pick("Choose a provider", items):
        with suppress(_Cancelled):
            return await _Steps(screen, Login(project, provider_named(chosen, project))).take()
        if provider:
            break
    return None


class _Steps:
    def __init__(self, screen: Screen, login: Login) -> None:
        self._screen, self._login = screen, login

    async def take(self) -> str:
        screen, login = self._screen, self._login
        while True:
            try:
                await (self._find_server() if login.is_server else self._read_key())
                model = await self._wait(f"Checking that {login.id} answers…", login.check())
                break
            except ConfigError as error:
                screen.say(str(error), "bad")
        stored = login.store()
        screen.say(f"{model} answers. {stored}", "good")
        if warning := login.outranked():
            screen.say(warning, "warning")
        return model

    async def _read_key(self) -> None:
        self._login.key = ""
        while not self._login.key:
            self._login.key = await self._text(f"Paste your key for {self._login.id}", secret=True)

    async def _find_server(self) -> None:
        login = self._login
        login.model = ""
        login.address = await self._text("Where does the server listen?", login.address)
        if login.id == OTHER:
            login.key = await self._text("Paste its key, or press Enter if it needs none", secret=True)
        if not (names := await self._wait("Asking it for its models…", login.models())):
            login.model = await self._text("It lists no models. Type the name of one")
        elif chosen := await self._screen.dialogs.pick("Choose a model", [Item(name, value=name) for name in names]):
            login.model = chosen
        else:
            raise _Cancelled

    async def _text(self, title: str, text: str = "", *, secret: bool = False) -> str:
        if (answer := await self._screen.dialogs.text(title, text, secret=secret)) is None:
            raise _Cancelled
        return answer

    async def _wait(self, title: str, work: Coroutine[Any, Any, T]) -> T:
        working, patience = asyncio.create_task(work), asyncio.create_task(self._screen.dialogs.pick(title, ()))
        try:
            await asyncio.wait([working, patience], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise _Cancelled
            return working.result()
        finally:
            working.cancel()
            patience.cancel()
