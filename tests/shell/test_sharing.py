"""Sessions in one project share a keeper, and nothing else."""

import asyncio
import sys

import pytest

from pawl import Agent
from pawl.testing import ScriptedModel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")


async def bash(session, command):
    await session.call("Run it.", "bash", {"command": command})
    return session.transcript.history[-1].results[0].output


async def interrupt_a_start(shell):
    """At its first wait."""
    starting = asyncio.create_task(shell.start("true", shell.directory))
    await asyncio.sleep(0)
    starting.cancel()
    await asyncio.wait([starting])


async def test_a_session_that_closes_ends_only_its_own_jobs(bench):
    agent = Agent(ScriptedModel(), directory=bench.root, auto=True)
    async with agent.session() as staying:
        async with agent.session() as leaving:
            for session in (leaving, staying):
                await bash(session, "sleep 600 &")
            await bench.until(lambda: len(bench.sleepers()) == 2)
        await bench.until(lambda: len(bench.sleepers()) == 1)
        assert "hello" in await bash(staying, "echo hello")
        assert [job.state for job in staying.shell.jobs.list()] == ["running"]
    await bench.until(lambda: not bench.sleepers())
    async with agent.session() as later:
        assert "hello" in await bash(later, "echo hello")


@pytest.mark.parametrize("kind", ["bubblewrap"])
async def test_a_new_session_looks_for_secrets_afresh(bench):
    assert await bench.succeeds("mkdir web")
    (bench.root / "web/.env").write_text("SECRET")
    later = bench.sibling()
    try:
        await interrupt_a_start(later)
        command = await later.start("cat web/.env", bench.root)
        await command.ended
    finally:
        await later.close()
    assert command.code == 1


async def test_only_equal_environments_share_a_keeper(bench):
    async def keeper_of(shell):
        command = await shell.start("read _ _ _ keeper _ < /proc/$PPID/stat; echo $keeper", bench.root)
        await command.ended
        return int(command.take_output().last(100))

    twin, other = bench.sibling(), bench.sibling(OTHER="1")
    try:
        first, second, third = await asyncio.gather(*map(keeper_of, (bench.shell, twin, other)))
    finally:
        await asyncio.gather(twin.close(), other.close())
    assert first == second != third


@pytest.mark.parametrize("kind", ["bubblewrap"])
async def test_an_interrupt_leaves_the_others_in_the_sandbox_of_their_jobs(bench):
    other = bench.sibling()
    try:
        await other.start("sleep 600", bench.root)
        assert await bench.succeeds("sleep 600 & echo $! > pid")
        await interrupt_a_start(other)
        assert await bench.succeeds("kill $(cat pid) && [ $(cat pid) -lt $$ ]")
    finally:
        await other.close()


@pytest.mark.parametrize("kind", ["off", "bubblewrap"])
async def test_a_job_that_suspends_its_runner_still_ends_with_its_session(bench):
    assert await bench.succeeds("true")
    other = bench.sibling()
    try:
        await other.start("kill -STOP $PPID; sleep 600", bench.root)
        await bench.until(bench.sleepers)
    finally:
        await other.close()
    await bench.until(lambda: not bench.sleepers())


@pytest.mark.parametrize("kind", ["landlock"])
async def test_a_job_stays_within_reach_of_kill_and_no_new_secret_shows(bench, home):
    assert await bench.succeeds("sleep 600 & echo $! > pid; sleep 600 &")
    (home / "new").touch()
    other = bench.sibling()
    try:
        await (await other.start("true", bench.root)).ended
    finally:
        await other.close()
    assert await bench.succeeds("kill $(cat pid)")
    (bench.root / ".env").write_text("TOKEN=dummy-secret-4471\n")
    assert "dummy-secret" not in await bench.run("cat .env")
