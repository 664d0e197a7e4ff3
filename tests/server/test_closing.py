"""A request can outlast the session that it was given."""

import asyncio
from contextlib import closing

import pytest

from pawl.app import sessions
from pawl.core.errors import SessionBusy
from pawl.faces.server.hub import Hub
from pawl.faces.server.routes.prompts import NewPrompt, TextInput, _submit
from pawl.models.http import connections


async def test_a_session_that_is_closing_takes_no_prompt(pawl, monkeypatch):
    for name, value in pawl.env.items():
        monkeypatch.setenv(name, value)
    with closing(sessions.open_store()) as store:
        hub = Hub(store, pawl.project)
        (journal := store.create(hub.directory)).close()
        async with connections(), hub.use(journal.id) as live:
            ending = asyncio.create_task(hub.leases.end(journal.id))
            while journal.id in hub.live:
                await asyncio.sleep(0)
            with pytest.raises(SessionBusy, match="Send it again"):
                await _submit(live, NewPrompt(parts=[TextInput("Go")]))
            await ending
        await hub.close()
        assert store.entries(journal.id) == []
