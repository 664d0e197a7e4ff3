"""The rules as the runtime meets them: on the event loop, with other sessions beside."""

import asyncio
import os

import pytest

from pawl.core.permissions import Answer, Need
from pawl.runtime.gate import Gate
from pawl.safety import bash, guard


@pytest.mark.parametrize("command", ["rm -r data", "cat .e*", "git clean -fdx", "echo " + "a" * 50_000], ids=len)
async def test_a_ruling_is_the_same_in_a_thread(scene, monkeypatch, command):
    monkeypatch.setattr(guard, "HASTE", 0)
    policy, needs = scene.guard(), [Need("bash", command)]
    assert [await policy.decide(needs) for _ in range(2)] == [policy.judge(needs)] * 2


async def test_other_work_goes_on_while_git_is_asked(scene, tmp_path, monkeypatch):
    policy = scene.guard()
    await policy.decide([Need("bash", "ls")])
    git = tmp_path / "git"
    git.write_text(f"#!/bin/sh\ncd '{tmp_path}'; : > asked; until [ -e go ]; do sleep 0.01; done; echo push")
    git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("pawl.safety.git.TIMEOUT", 60)
    monkeypatch.setattr(bash, "MAX_SECONDS", 60)

    ruling = asyncio.create_task(policy.decide([Need("bash", "git up")]))
    while not ((tmp_path / "asked").exists() or ruling.done()):
        await asyncio.sleep(0.01)
    (tmp_path / "go").touch()
    assert (await ruling).always == ("git push *",)


async def test_a_line_that_takes_too_long_to_check_is_denied(scene, monkeypatch):
    monkeypatch.setattr(bash, "MAX_SECONDS", 0)
    ruling = await scene.guard().decide([Need("bash", "rm -r src")])
    assert ruling.action == "deny" and "s to check" in ruling.reason


async def test_a_call_that_an_earlier_always_covers_does_not_leave_the_sandbox_unasked(scene):
    policy = scene.guard()
    gate = Gate(policy, approver=pytest.fail)

    async def ask(approver, ruling):
        return Answer("reject")

    async with gate.asking:  # Another session's question is open.
        await policy.decide([Need("bash", "ls")])
        waiting = asyncio.create_task(gate.admit([Need("bash", "make && git push")], ask))
        await asyncio.sleep(0.05)
        policy.remember(policy.judge([Need("bash", "git push")]))
    assert not (await waiting).unconfined
