import asyncio

import pytest

from pawl.app import sessions
from pawl.app.agent import Agent
from pawl.app.project import Project
from pawl.faces.report.building import build_report
from pawl.testing import ScriptedModel

MODEL = "anthropic/claude-sonnet-4-5"


class Desk:
    """A project and a journal, in this process."""

    def __init__(self, folder):
        self.folder, self.store = folder, sessions.open_store()

    def agent(self, *replies, model=None, **options):
        model = ScriptedModel(*replies, name=MODEL, **model or {})
        return Agent(model, directory=self.folder, store=self.store, **options)

    async def report(self, id=None):
        info = self.store.info(id or sessions.latest(self.store, self.folder))
        return await build_report(self.store, info, Project(self.folder))

    def keep(self, *entries, **about):
        journal = self.store.create(about.pop("directory", str(self.folder)), entries=entries, **about)
        journal.close()
        return journal.id

    async def until(self, condition):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.fixture
def desk(pawl):
    desk = Desk(pawl.project)
    yield desk
    desk.store.close()
