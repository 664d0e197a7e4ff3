"""The loop guard, and the other ways in which a model gets stuck."""

import itertools

import pytest

from pawl import Answer, Note, ReasoningDelta, Result, StepFinish, TextDelta, ToolFailure, tool
from pawl.core.loops import Trail, fingerprint
from pawl.core.parts import Call
from pawl.testing import ScriptedModel, calls, says, thinks


@tool(read_only=True)
async def look(at: int = 0) -> str:
    return "the same as ever"


@tool
async def build() -> str:
    raise ToolFailure("It does not compile.")


def cycling(length, name="look"):
    return ScriptedModel(then=(says(f"Try {n}.") + calls(name, at=n % length) for n in itertools.count()))


@pytest.mark.parametrize("length", range(1, 9))
async def test_a_cycle_is_told_once_and_then_stopped(agent, length):
    model = cycling(length)
    stopped = await agent(model, look).run("Go.")
    assert stopped.reason == "loop"
    assert [result.outcome for result in model.results] == ["ok"] * 2 * length + ["repeated"]


@pytest.mark.parametrize("name", ["build", "no_such_tool"])
async def test_a_loop_of_failing_calls_is_a_loop(agent, name):
    model = ScriptedModel(then=itertools.repeat(calls(name)))
    assert (await agent(model, build).run("Go.")).reason == "loop"
    assert len(model.requests) == 4


async def test_a_model_that_heeds_the_warning_goes_on(agent):
    model = ScriptedModel(calls("look") * 4, calls("look", at=1), says("Done."))
    assert (await agent(model, look).run("Go.")).text == "Done."
    assert [result.outcome for result in model.results] == ["ok", "ok", "repeated", "repeated", "ok"]


async def test_honest_work_is_left_alone(agent):
    ticks = itertools.count()

    @tool(read_only=True)
    async def poll() -> int:
        return next(ticks)

    polling = [calls("poll")] * 10
    edit_and_test = [script for n in range(30) for script in (calls("look", at=n), calls("build"))]
    model = ScriptedModel(*polling, *edit_and_test, calls("poll") * 5, says("Done."))
    assert (await agent(model, look, build, poll).run("Go.")).reason == "done"
    assert {result.outcome for result in model.results} == {"ok", "error"}


@pytest.mark.parametrize(("seconds", "repeats"), [(4.9, 2), (5, 20)])
def test_a_call_that_really_waited_gets_twenty_repeats(seconds, repeats):
    call, result = Call("1.0", "id", "bash", "{}"), Result("1.0", "ok", "pending", started=100, time=100 + seconds)
    assert not Trail().after([(call, result)] * (repeats - 1)).cycle(fingerprint(call))
    assert Trail().after([(call, result)] * repeats).cycle(fingerprint(call))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"auto": True}, "loop"),
        ({"permission": {"*": "allow"}}, "loop"),
        ({"permission": {"doom_*": "allow"}}, "loop"),
        ({"permission": {"doom_loop": "deny"}}, "loop"),
        ({"permission": {"doom_loop": "allow"}}, "done"),
    ],
)
async def test_only_a_rule_that_names_doom_loop_allows_one(agent, options, reason):
    model = ScriptedModel(*[calls("look")] * 6, says("Done."))
    assert (await agent(model, look, **options).run("Go.")).reason == reason


@pytest.mark.parametrize(
    ("reply", "asked", "reason"), [("once", 2, "done"), ("always", 1, "done"), ("reject", 1, "loop")]
)
async def test_a_person_is_shown_the_cycle_and_decides(agent, reply, asked, reason):
    questions = []

    async def person(question):
        questions.append(question)
        return Answer(reply)

    model = ScriptedModel(*(calls("look", at=n % 2) for n in range(6)), says("Done."))
    assert (await agent(model, look, approver=person, auto=True).run("Go.")).reason == reason
    assert len(questions) == asked
    assert questions[0].ruling.permission == "doom_loop"
    assert questions[0].detail == 'look {"at":0}\nlook {"at":1}'


@pytest.mark.parametrize("delta", [TextDelta, ReasoningDelta])
@pytest.mark.parametrize("span", ["x", "I will now check the file. ", "".join(f"{n} " for n in range(900))])
async def test_a_reply_that_repeats_itself_is_cut_off_and_told_once(agent, delta, span):
    def babble(request):
        return itertools.chain([delta("Well. ")], itertools.repeat(delta(span)))

    model = ScriptedModel(babble, babble)
    assert (await agent(model).run("Go.")).reason == "loop"
    _, step, note = model.requests[-1].history
    assert step.reply.parts[0].text.startswith(f"Well. {span}")
    assert len(step.reply.parts[0].text) < 3 * len(span) + 20
    assert note.topic == "babbling"


async def test_repetition_is_measured_in_bytes(agent):
    model = ScriptedModel([TextDelta("我要继续。")] * 1_700, [TextDelta("好。")])
    assert (await agent(model).run("Go.")).text == "好。"
    assert len(model.requests[-1].history[1].reply.text) < 20


async def test_a_long_answer_is_not_babble(agent):
    rows = [TextDelta(f"| {n} | the same words in each row |\n") for n in range(5000)]
    assert len((await agent(ScriptedModel(rows)).run("Go.")).text) > 150_000


@pytest.mark.parametrize("nothing", [[], says("  \n"), thinks("Hm.")])
async def test_an_empty_reply_gets_one_nudge(agent, nothing):
    assert (await agent(ScriptedModel(nothing, says("Here."))).run("Go.")).text == "Here."
    model = ScriptedModel(nothing, nothing, says("Too late."))
    assert (await agent(model).run("Go.")).reason == "empty"
    assert len(model.requests) == 2


async def test_an_answer_that_the_output_limit_cut_is_continued(agent):
    model = ScriptedModel([*says("One, tw"), StepFinish("length")], says("o."))
    assert (await agent(model).run("Count.")).text == "One, two."


async def test_a_paused_turn_is_sent_back_as_it_is(agent):
    model = ScriptedModel([*says("Searching. "), StepFinish("paused")], says("Found."))
    assert (await agent(model).run("Go.")).text == "Searching. Found."
    assert not any(isinstance(message, Note) for message in model.requests[-1].history)


@pytest.mark.parametrize("finish", ["length", "paused"])
async def test_continuing_is_bounded(agent, finish):
    model = ScriptedModel(then=([*says(f"Part {n}."), StepFinish(finish)] for n in itertools.count()))
    assert (await agent(model).run("Go.")).reason == "output_limit"
