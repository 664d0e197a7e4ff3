"""The moments around a run, at which the server, an editor and the terminal all rely on the driver."""

import asyncio

import pytest

from pawl import Agent
from pawl.app.driver import Driver
from pawl.core.entries import Stopped
from pawl.testing import ScriptedModel, says


@pytest.fixture
async def session(tmp_path):
    async with Agent(ScriptedModel(says("One."), says("Two.")), directory=tmp_path).session() as session:
        yield session


@pytest.mark.parametrize(("interrupted", "ending"), [(False, ("done", "Two.")), (True, ("interrupted", ""))])
async def test_a_prompt_that_just_misses_the_run_gets_another_unless_the_user_interrupts(session, interrupted, ending):
    async def work():
        stopped = await session.run("First")
        session.steer("Second")
        if interrupted:
            driver.interrupt()
            await asyncio.Future()
        return stopped

    stopped = await (driver := Driver(session)).start(work())

    assert ((stopped.reason, stopped.text), len(session.transcript.facts.queue)) == (ending, int(interrupted))


async def test_work_that_is_stopped_before_it_has_begun_still_ends_with_a_reason(session):
    task = (driver := Driver(session)).start(asyncio.Event().wait())
    await driver.stop()
    assert (task.result(), driver.busy) == (Stopped("interrupted"), False)
