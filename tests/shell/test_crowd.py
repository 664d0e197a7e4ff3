import asyncio

from pawl import Agent
from pawl.testing import ScriptedModel
from pawl.workspace.shell import crowd


async def test_idle_keepers_make_way_and_one_with_a_job_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(crowd, "MAX_KEEPERS", 2)
    agent = Agent(ScriptedModel(), directory=tmp_path)

    async def bash(session, command):
        await session.call("Run it.", "bash", {"command": command})
        return session.transcript.history[-1].results[0].output

    async with agent.session() as busy, agent.session() as first, agent.session() as second:
        await bash(busy, "sleep 60 &")
        for session in (first, second, first):
            assert "hello" in await bash(session, "echo hello")
            assert len(crowd.crowd().turns) == 2
        assert [job.state for job in busy.shell.jobs.list()] == ["running"]
        assert all("hello" in text for text in await asyncio.gather(*(bash(s, "echo hello") for s in (first, second))))
