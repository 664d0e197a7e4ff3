"""Timeouts, interrupts, jobs and the death of pawl, under each sandbox and under none."""

import asyncio
import os
import subprocess
import sys

import pytest

from pawl.core.errors import ToolFailure
from pawl.ports import Context
from pawl.workspace.shell import JobInfo, jobs, tethered

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")
every_kind = pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "off"])

# Three processes that are hard to find or to end.
STUBBORN = "(setsid sleep 600 &); (trap '' TERM HUP; env -i sleep 600 &); sleep 600"


@every_kind
async def test_an_interrupt_ends_the_whole_tree_and_spares_jobs(bench):
    await bench.run("sleep 600 &")
    shown = []
    call = asyncio.create_task(bench.run(f"echo begun; {STUBBORN}; touch late", Context(progress=shown.append)))
    await bench.until(lambda: shown and len(bench.sleepers()) == 4)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await bench.until(lambda: len(bench.sleepers()) == 1)
    assert shown[-1] == "begun\n"
    assert await bench.run("ls") == "[Exit code 0.]"
    assert await bench.job("list") == "1 (running): sleep 600 &"


async def test_a_timeout_lets_the_command_tidy_up_and_keeps_its_output(bench, monkeypatch):
    async def start_and_settle(*args, start=bench.shell.start, **options):
        """However slow the machine, the timeout then finds the trap set."""
        command = await start(*args, **options)
        await bench.until(bench.sleepers)
        return command

    monkeypatch.setattr(bench.shell, "start", start_and_settle)
    output = await bench.call("trap 'echo tidied; exit' TERM; echo begun; setsid sleep 600 & wait", timeout=50)
    assert output.text.startswith("begun\ntidied\n[Stopped at its timeout of 50 ms.")
    assert output.details["exit"] is None
    assert not bench.sleepers()


@every_kind
async def test_what_a_command_leaves_is_a_job_that_a_later_command_can_kill(bench):
    pid, ending = (await bench.run("setsid sleep 600 & echo $!")).splitlines()
    assert ending == "[Exit code 0. What it left running is job 1.]"
    assert await bench.succeeds(f"kill {pid}")
    assert await bench.job("read", id=1, wait=30_000) == "[Job 1: exit code 0.]"
    assert not bench.sleepers()


@every_kind
async def test_a_job_is_read_once_and_stopped_whole(bench):
    command = "until [ -e go ]; do sleep 0.02; done; echo heard; (setsid sleep 600 &); touch done; sleep 600"
    assert "Running as job 1" in await bench.run(command, background=True)
    await bench.run("touch go")
    await bench.until((bench.root / "done").exists)
    assert await bench.job("read", id=1) == "heard\n[Job 1: running.]"
    assert await bench.job("read", id=1) == "[Job 1: running.]"
    assert await bench.job("stop", id=1) == "[Job 1: stopped.]"
    assert not bench.sleepers()
    assert bench.shell.jobs.list() == [JobInfo(1, command, "stopped")]


async def test_a_job_that_prints_for_ever_holds_nothing_up(bench):
    assert (await bench.run("yes & echo ok")).endswith("is job 1.]")
    assert await bench.run("echo next") == "next\n[Exit code 0.]"
    assert (await bench.job("stop", id=1)).endswith("[Job 1: stopped.]")


async def test_a_job_keeps_its_last_words_and_exit_code(bench):
    await bench.run("until [ -e go ]; do sleep 0.02; done; echo failed; exit 4", background=True)
    (bench.root / "go").touch()
    assert await bench.job("read", id=1, wait=30_000) == "failed\n[Job 1: exit code 4.]"


async def test_the_same_job_started_again_looks_the_same_to_the_loop_guard(bench):
    first, second = [await bench.call("sleep 600 &") for _ in range(2)]
    assert first.text != second.text
    assert first.text.replace(first.unique, "") == second.text.replace(second.unique, "")


async def test_jobs_are_limited_and_must_be_named(bench, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_RUNNING", 1)
    assert await bench.job("list") == "There are no jobs."
    await bench.run("sleep 600 &")
    assert "was stopped" in await bench.run("sleep 600 &")
    with pytest.raises(ToolFailure, match="limit"):
        await bench.run("sleep 600", background=True)
    with pytest.raises(ToolFailure, match="no job 7"):
        await bench.job("stop", id=7)
    with pytest.raises(ToolFailure, match="`id`"):
        await bench.job("read")


@every_kind
async def test_a_command_that_kills_its_runner_is_ended_and_the_shell_goes_on(bench):
    await bench.run("sleep 600 &")
    assert "outcome is unknown" in await bench.run("(setsid sleep 600 &); kill -9 $PPID; sleep 600")
    await bench.until(lambda: len(bench.sleepers()) == 1)
    assert await bench.run("kill $PPID; echo still here") == "still here\n[Exit code 0.]"
    assert await bench.job("list") == "1 (running): sleep 600 &"


@pytest.mark.parametrize("kind", ["landlock", "off"])
async def test_a_killed_keeper_takes_its_jobs_along_and_is_replaced(bench):
    await bench.run("setsid sleep 600 &")
    await bench.run("read _ _ _ keeper _ < /proc/$PPID/stat; kill -9 $keeper; sleep 600")
    await bench.until(lambda: not bench.sleepers())
    assert await bench.run("echo again") == "again\n[Exit code 0.]"


@every_kind
async def test_closing_ends_everything_and_leaks_no_descriptor(bench):
    before = os.listdir("/proc/self/fd")
    await bench.run(f"({STUBBORN}) &")
    await bench.until(lambda: len(bench.sleepers()) == 3)
    await bench.shell.close()
    await bench.until(lambda: not bench.sleepers())
    assert len(os.listdir("/proc/self/fd")) <= len(before)


OWNER = """
import asyncio, os, sys
from pathlib import Path
from pawl.workspace.sandbox import Confinement
from pawl.workspace.shell import Shell

async def main():
    shell = Shell(Path.cwd(), None, os.environ, Confinement(Path.cwd(), sys.argv[1]))
    await shell.start(sys.argv[2], Path.cwd())
    await asyncio.sleep(600)

asyncio.run(main())
"""

TETHER_OWNER = """
import subprocess, sys, threading, time
from pawl.workspace.shell import tethered

start = lambda: subprocess.Popen(tethered(["bash", "-c", sys.argv[2]]), start_new_session=True)
threading.Thread(target=start).start()  # The end of that thread is not the end of the owner.
time.sleep(600)
"""


@pytest.mark.parametrize(
    ("kind", "owner"),
    [("bubblewrap", OWNER), ("landlock", OWNER), ("off", OWNER), ("off", TETHER_OWNER)],
    ids=["bubblewrap", "landlock", "off", "tethered"],
)
async def test_nothing_outlives_a_killed_owner(bench, owner):
    with subprocess.Popen([sys.executable, "-c", owner, bench.kind, STUBBORN], cwd=bench.root) as process:
        try:
            await bench.until(lambda: len(bench.sleepers()) == 3)
        finally:
            process.kill()
    await bench.until(lambda: not bench.sleepers())


async def test_a_tethered_program_has_its_streams_and_exit_code(bench):
    def run(*argv):
        return subprocess.run(tethered(argv), input=b"hello", capture_output=True, cwd=bench.root)

    ran = run("sh", "-c", "cat; (setsid sleep 600 &); exit 5")
    assert (ran.stdout, ran.returncode) == (b"hello", 5)
    assert not bench.sleepers()
    missing = run("no-such-program")
    assert (missing.stderr, missing.returncode) == (b"no-such-program: No such file or directory\n", 127)


async def test_sigterm_ends_a_tethered_program_whole(bench):
    with subprocess.Popen(tethered(["bash", "-c", STUBBORN]), cwd=bench.root) as process:
        await bench.until(lambda: len(bench.sleepers()) == 3)
        process.terminate()
    assert not bench.sleepers()
