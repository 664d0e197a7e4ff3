"""The rules as the runtime meets them: on the event loop, with other sessions beside."""

import asyncio
import itertools
import os
from types import SimpleNamespace

import pytest

from pawl.core.permissions import Answer, Need
from pawl.runtime.gate import Gate, Refusal
from pawl.safety import bash, deadline, guard


@pytest.mark.parametrize("command", ["rm -r clones", "cat .e*", "find . -name .env.local -delete"])
async def test_a_ruling_is_the_same_wherever_the_haste_runs_out(scene, monkeypatch, command):
    policy, needs = scene.guard(), [Need("bash", command)]
    expected = await policy.decide(needs)
    assert expected.action == "ask"
    ticks = itertools.count()
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: next(ticks) / 1000))
    for readings in range(40):
        monkeypatch.setattr(guard, "HASTE", readings / 1000)
        assert await policy.decide(needs) == expected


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
    monkeypatch.setattr(bash, "MAX_SECONDS", -1)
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


async def test_a_call_that_waited_for_its_turn_meets_the_rules_as_they_are_then(scene):
    policy = scene.guard()
    gate = Gate(policy, approver=pytest.fail)
    async with gate.asking:
        waiting = asyncio.create_task(gate.admit([Need("edit", ".env")], pytest.fail))
        await asyncio.sleep(0)
        policy.read_only = True
    with pytest.raises(Refusal, match="Plan mode"):
        await waiting
