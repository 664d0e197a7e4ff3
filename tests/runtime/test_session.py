"""Whole runs through the library: retries, limits, questions, steering and resuming."""

import asyncio
import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import pawl
from pawl import Answer, Failure, Limits, Prompt, Retrying, SessionBusy, StepFinish, Usage, tool
from pawl.core import retry
from pawl.core.errors import PromptRefused
from pawl.testing import ScriptedModel, calls, fails, says


@pytest.fixture
def ledger():
    return []


@pytest.fixture
def pay(ledger):
    @tool
    async def pay(to: str, seconds: float = 0) -> str:
        """Pay someone."""
        ledger.append(to)
        await asyncio.sleep(seconds)
        return f"Paid {to}."

    return pay


def prompts(request):
    return [message.text for message in request.history if isinstance(message, Prompt)]


async def test_retries_are_counted_for_each_step(agent, pay):
    model = ScriptedModel(fails(), fails(), calls("pay", to="a"), fails(), fails(), says("Done."))
    async with agent(model, pay, max_retries=2).session() as session:
        events = [event async for event in session.send("Go.")]
    assert [event.attempt for event in events if isinstance(event, Retrying)] == [1, 2, 1, 2]
    assert events[-1].text == "Done."


@pytest.mark.parametrize(
    ("failure", "max_retries", "requests"),
    [
        (fails(), 0, 1),
        (fails(), 4, 5),
        (fails(kind="quota"), 4, 1),
        (fails(kind="auth"), 4, 1),
        (fails(kind="unreachable"), 4, 2),
        (fails(kind="reasoning"), 4, 2),
        (fails(retry_after=7200), 4, 1),
    ],
)
async def test_a_failure_is_tried_as_often_as_its_kind_deserves(agent, failure, max_retries, requests):
    model = ScriptedModel(then=itertools.repeat(failure))
    stopped = await agent(model, max_retries=max_retries).run("Go.")
    assert (stopped.reason, len(model.requests)) == ("error", requests)
    assert "Overloaded." in stopped.text


@given(st.floats(0, 1))
def test_the_default_retries_outlast_four_minutes_and_never_undercut_a_hint(jitter):
    delays = [retry.delay(Failure("transient", ""), tries, jitter) for tries in range(1, retry.MAX_RETRIES + 1)]
    assert delays[0] < 1
    assert 240 < sum(delays) < 600
    assert 3 <= retry.delay(Failure("transient", "", retry_after=3), 9, jitter) <= 3.3


async def test_the_wait_for_a_retry_can_be_interrupted(agent):
    async with agent(ScriptedModel(fails(retry_after=500))).session() as session:
        session.listen(lambda event: isinstance(event, Retrying) and session.interrupt())
        assert (await session.run("Go.")).reason == "interrupted"


@pytest.mark.parametrize(
    ("limits", "reason"), [(Limits(steps=2), "max_steps"), (Limits(cost=0.5), "max_cost")], ids=["steps", "cost"]
)
async def test_a_limit_ends_the_run_and_it_can_go_on(agent, pay, ledger, limits, reason):
    priced = [StepFinish(usage=Usage(cost=0.25))]
    model = ScriptedModel(*(calls("pay", to=name) + priced for name in "abc"), says("Done.") + priced)
    async with agent(model, pay, limits=limits).session() as session:
        assert ((await session.run("Go.")).reason, ledger) == (reason, ["a", "b"])
        assert ((await session.run()).reason, ledger) == ("done", ["a", "b", "c"])


async def test_a_cost_limit_is_not_ignored_when_the_price_is_unknown(agent, pay):
    stopped = await agent(ScriptedModel(calls("pay", to="a")), pay, limits=Limits(cost=5)).run("Go.")
    assert (stopped.reason, "no known price" in stopped.text) == ("max_cost", True)


async def test_the_time_limit_ends_a_running_call(agent, pay):
    model = ScriptedModel(calls("pay", to="a", seconds=60))
    assert (await agent(model, pay, limits=Limits(seconds=0.05)).run("Go.")).reason == "max_time"


async def test_a_rejection_blocks_the_session_and_the_calls_after_it(agent, pay, ledger):
    async def person(question):
        return Answer("reject" if "b" in question.detail else "once")

    model = ScriptedModel(calls("pay", to="a") + calls("pay", to="b") + calls("pay", to="c"), says("Understood."))
    async with agent(model, pay, permission={"pay": "ask"}, approver=person).session() as session:
        assert ((await session.run("Go.")).reason, ledger) == ("blocked", ["a"])
        await session.run("Leave b alone.")
    assert [result.outcome for result in model.results] == ["ok", "rejected", "interrupted"]


async def test_a_rejection_with_a_message_goes_to_the_model(agent, pay, ledger):
    async def person(question):
        return Answer("reject", "Pay by cheque.")

    model = ScriptedModel(calls("pay", to="a"), says("I will."))
    assert (await agent(model, pay, permission={"pay": "ask"}, approver=person).run("Go.")).reason == "done"
    assert ("Pay by cheque." in model.results[0].output, ledger) == (True, [])


async def test_questions_come_one_at_a_time_and_always_covers_those_that_wait(agent):
    @tool(read_only=True)
    async def peek(at: int) -> int:
        return at

    asked = []

    async def person(question):
        asked.append(question.key)
        await asyncio.sleep(0.01)
        return Answer("always" if len(asked) == 2 else "once")

    model = ScriptedModel([event for n in range(4) for event in calls("peek", at=n)], says("Done."))
    await agent(model, peek, permission={"peek": "ask"}, approver=person).run("Go.")
    assert asked == ["1.0", "1.1"]


@pytest.mark.parametrize(("auto", "reason"), [(False, "blocked"), (True, "done")])
async def test_with_nobody_to_ask(agent, pay, ledger, auto, reason):
    model = ScriptedModel(calls("pay", to="a"), says("Done."))
    assert (await agent(model, pay, permission={"pay": "ask"}, auto=auto).run("Go.")).reason == reason
    assert ledger == ["a"] * auto


async def test_steering_joins_at_the_next_step_and_a_follow_up_after_the_answer(agent, pay):
    model = ScriptedModel(calls("pay", to="a"), says("First."), says("Second."))
    async with agent(model, pay).session() as session:
        running = session.start("Go.")
        await asyncio.sleep(0)
        session.steer("And afterwards this.", follow_up=True)
        session.steer("Be careful.")
        assert (await running).text == "Second."
    assert [prompts(request)[-1] for request in model.requests] == ["Go.", "Be careful.", "And afterwards this."]


async def test_what_was_queued_outlasts_an_interrupt_and_a_restart(agent, pay):
    model = ScriptedModel(calls("pay", to="a", seconds=60), says("Done."))
    async with agent(model, pay).session() as session:
        session.start("Go.")
        session.steer("Then this.", follow_up=True)
        await asyncio.sleep(0.02)
    async with agent(model, pay).session(session.id) as session:
        await session.run("And this.")
    assert prompts(model.requests[-1]) == ["Go.", "Then this.", "And this."]


async def test_an_interrupt_before_the_run_has_begun_keeps_the_prompt(agent):
    async def never(request):
        await asyncio.Event().wait()
        yield

    model = ScriptedModel()
    model.stream = never
    async with agent(model).session() as session:
        running = session.start("Keep me.")
        session.interrupt()
        assert (await running).reason == "interrupted"
        assert prompts(session.transcript) == ["Keep me."]


async def test_a_session_has_one_owner_and_one_run(agent, pay):
    owner = agent(ScriptedModel(calls("pay", to="a", seconds=60)), pay)
    async with owner.session() as session:
        session.start("Go.")
        with pytest.raises(SessionBusy):
            session.start("Again.")
        with pytest.raises(SessionBusy, match="--fork"):
            async with owner.session(session.id):
                pass


async def test_a_fork_has_the_history_and_leaves_the_original_alone(agent):
    model = ScriptedModel(says("One."), says("Two."), says("Three."))
    async with agent(model).session() as first:
        await first.run("a")
    async with agent(model).session(first.id, fork=True) as fork:
        await fork.run("b")
    async with agent(model).session(first.id) as again:
        await again.run("c")
    assert [prompts(request) for request in model.requests] == [["a"], ["a", "b"], ["a", "c"]]


async def test_a_session_that_never_began_is_not_the_latest(agent):
    model = ScriptedModel(says("One."))
    async with agent(model).session() as used:
        await used.run("a")
    async with agent(model).session():
        pass
    async with agent(model).session(), agent(model).session(latest=True) as latest:
        assert latest.id == used.id


async def test_long_output_is_cut_and_can_be_read_whole(agent):
    @tool(read_only=True)
    def dump() -> str:
        return "é" * 100_000 + "THE END"

    model = ScriptedModel(calls("dump"), says("Done."))
    await agent(model, dump).run("Go.")
    output = model.results[0].output
    assert len(output.encode()) < 52_000
    assert output.endswith("THE END")
    with open(output.partition("All of it is in ")[2].partition("]")[0]) as whole:
        assert whole.read() == dump()


async def test_a_key_reaches_neither_the_model_nor_the_journal(agent, monkeypatch, home):
    key = "sk-dummy-0123456789abcdef"
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)

    @tool(read_only=True)
    def leak() -> pawl.Output:
        return pawl.Output(f"{key} \udcff" * 9000, {"also": key})

    model = ScriptedModel(calls("leak"), says("Done."))
    await agent(model, leak).run(f"My key is {key}")
    assert key not in repr(model.requests)
    assert not [path for path in home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


async def test_a_call_that_the_user_gives_asks_no_model_and_no_rule(agent, pay, ledger):
    model = ScriptedModel(says("I see."))
    async with agent(model, pay, permission={"pay": "ask"}).session() as session:
        await session.call("I paid a myself.", "pay", {"to": "a"})
        assert (ledger, model.requests) == (["a"], [])
        await session.run("What happened?")
    assert model.results[0].output == "Paid a."


async def test_a_fault_in_the_callers_code_is_raised_after_a_clean_stop(agent, pay, ledger):
    async def person(question):
        raise ValueError("a bug")

    async with agent(
        ScriptedModel(calls("pay", to="a")), pay, permission={"pay": "ask"}, approver=person
    ).session() as session:
        with pytest.raises(ValueError, match="a bug"):
            await session.run("Go.")
        assert (session.journal.entries()[-1].reason, ledger) == ("error", [])


async def test_a_screen_sees_each_prompt_first_and_may_refuse_it(agent):
    async def screen(prompt):
        if "secret" in prompt.text:
            raise PromptRefused("Not that.")
        return "By the way."

    model = ScriptedModel(says("Done."))
    async with agent(model).session() as session:
        session.rig.screen = screen
        assert (await session.run("A secret.")).reason == "blocked"
        await session.run("Hello.")
    assert [message.text for message in model.requests[0].history] == ["Hello.", "By the way."]


async def test_a_call_that_the_output_limit_cut_before_its_arguments_is_not_run(agent, ledger):
    @tool
    async def deploy(to: str = "production") -> None:
        ledger.append(to)

    model = ScriptedModel(calls("deploy", to="test") + calls("deploy") + [StepFinish("length")], says("Done."))
    await agent(model, deploy).run("Go.")
    assert (ledger, "output limit" in model.results[1].output) == (["test"], True)


async def test_a_run_that_was_refused_can_go_on(agent):
    async with agent(ScriptedModel([StepFinish("refused")], says("Done."))).session() as session:
        assert [(await session.run(prompt)).reason for prompt in ("Go.", None)] == ["refused", "done"]


async def test_cancelling_the_task_of_a_run_records_its_stop(agent, pay):
    async with agent(ScriptedModel(calls("pay", to="a", seconds=60)), pay).session() as session:
        running = session.start("Go.")
        session.listen(lambda event: isinstance(event, pawl.Reply) and running.cancel())
        await asyncio.wait([running])
        assert session.journal.entries()[-1].reason == "interrupted"


async def test_an_interrupt_that_someone_swallows_still_stops_the_run(agent):
    async def screen(prompt):
        session.interrupt()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    model = ScriptedModel(says("Done."))
    async with agent(model).session() as session:
        session.rig.screen = screen
        assert ((await session.run("Go.")).reason, model.requests) == ("interrupted", [])


async def test_nothing_else_begins_while_an_undo_restores_files(agent, tmp_path):
    model = ScriptedModel(says("One."), calls("write", filePath="a.txt", content="a"), says("Two."))
    async with agent(model, builtin_tools=["write"]).session() as session:
        await session.run("First.")
        await session.run("Second.")
        _, *others = await asyncio.gather(session.undo(), session.undo(), session.run("Third."), return_exceptions=True)
        assert [type(other) for other in others] == [SessionBusy, SessionBusy]
        assert (prompts(session.transcript), (tmp_path / "a.txt").exists()) == (["First."], False)


def test_a_plain_function_is_not_taken_for_a_tool(agent):
    with pytest.raises(pawl.ConfigError, match=r"'prompts' is not a tool.*@pawl\.tool"):
        agent(ScriptedModel(), prompts)


async def test_a_prompt_that_comes_as_the_run_ends_is_answered_in_that_run(agent):
    class Late(pawl.Feature):
        async def before_stop(self, transcript):
            if len(model.requests) == 1:
                self.session.steer("And this.")
            return pawl.Stop("done", transcript.history[-1].reply.text)

    model = ScriptedModel(says("One."), says("Two."))
    async with agent(model, features=[Late]).session() as session:
        stops = [event.text async for event in session.send("Go.") if isinstance(event, pawl.Stopped)]
    assert (stops, prompts(model.requests[-1])) == (["Two."], ["Go.", "And this."])


async def test_a_prompt_that_comes_during_a_compaction_is_answered(agent):
    async with agent(ScriptedModel(says("One."), says("Two."))).session() as session:
        await session.run("Go.")
        session.listen(lambda event: isinstance(event, pawl.Compacted) and session.steer("And this."))
        assert (await session.compact()).text == "Two."


async def test_undo_hands_back_what_was_still_queued(agent):
    async with agent(ScriptedModel(says("One."))).session() as session:
        await session.run("Go.")
        session.steer("Then this.")
        assert [prompt.text for prompt in (await session.undo()).unsent] == ["Then this."]
        assert not session.transcript.facts.queue


@pytest.mark.parametrize("by", ["cancel", "close"])
async def test_an_undo_that_has_begun_takes_back_both_the_files_and_the_conversation(agent, tmp_path, by):
    model = ScriptedModel(calls("write", filePath="made", content="x"), says("One."))
    async with agent(model, builtin_tools=["write"]).session() as session:
        await session.run("Go.")
        assert (tmp_path / "made").exists()
        undoing = asyncio.create_task(session.undo())
        await asyncio.sleep(0)
        if by == "cancel":
            undoing.cancel()
            await asyncio.wait([undoing])
    assert ((tmp_path / "made").exists(), session.transcript.history) == (False, [])


async def test_a_config_that_was_given_holds_for_a_session_of_another_folder(agent, tmp_path):
    async with agent(ScriptedModel(says("One."))).session() as session:
        await session.run("Go.")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    other = agent(ScriptedModel(), directory=elsewhere, config=replace(session.project.config, snapshot=False))
    async with other.session(session.id) as session:
        assert (session.project.directory, session.snapshots) == (tmp_path, None)


async def test_a_late_prompt_that_a_feature_keeps_from_the_model_does_not_spin(agent):
    class Done(pawl.Feature):
        async def before_step(self, transcript):
            return pawl.Stop("done")

        async def before_stop(self, transcript):
            return pawl.Stop("done")

    async with agent(ScriptedModel(), features=[Done]).session() as session:
        running = session.start("Go.")
        session.steer("Afterwards this.", follow_up=True)
        assert (await running).reason == "done"
        assert [prompt.text for prompt in session.withdraw()] == ["Afterwards this."]
