import re
from pathlib import Path

import pytest

import pawl
from pawl import Compacted, Context, Failure, Note, Prompt, Step, StreamError, Window, tool
from pawl.app.config import Config
from pawl.app.config.schema import CompactionConfig
from pawl.core.compaction import render
from pawl.core.entries import Changed, FileChange, Planned, Todo
from pawl.core.parts import Reasoning
from pawl.core.window import weigh
from pawl.testing import ScriptedModel, calls, fails, results, says

SMALL = Window(20_000, 2_000)


@tool(read_only=True)
async def page(number: int, size: int = 6000) -> str:
    return f"<page {number}>".ljust(size, ".")


@tool
async def plan(context: Context) -> None:
    context.record(Planned((Todo("Paint the shed"),)))


def reading(pages, size=6000):
    return [*(calls("page", number=n, size=size) for n in range(pages)), says("All read.")]


def tokens(request):
    return (len(request.system) + sum(map(weigh, request.history))) // 4


def is_summary(request):
    return getattr(request.history[-1], "topic", "") == "summary_request"


def saved_text(home):
    return "".join(path.read_text() for path in home.rglob("*.txt"))


@pytest.mark.parametrize("context", [8_000, 32_000, 200_000, 2_000_000])
async def test_work_of_three_windows_finishes_and_no_request_is_too_long(agent, context):
    size = min(context // 3, 50_000)
    model = ScriptedModel(*reading(12 * context // size, size), window=Window(context, 8_000))
    assert (await agent(model, page).run("Read it all. Code word HERON.")).text == "All read."
    assert max(map(tokens, model.requests[-100:])) < context * 7 // 8
    assert any(map(is_summary, model.requests))
    assert all(request.history[0].text == "Read it all. Code word HERON." for request in model.requests)


async def test_nothing_goes_before_60_percent_and_the_newest_steps_stay_whole(agent):
    model = ScriptedModel(*reading(120), window=Window(200_000, 32_000))
    await agent(model, page).run("Go.")
    at = next(n for n, request in enumerate(model.requests) if is_summary(request))
    last, summary, following = model.requests[at - 1 : at + 2]
    assert tokens(summary) > 120_000
    assert (summary.system, summary.tools) == (last.system, last.tools)
    assert list(summary.history[: len(last.history)]) == list(last.history)
    kept = [message for message in following.history if isinstance(message, Step)]
    assert kept == list(summary.history[-1 - len(kept) : -1])
    assert sum(map(weigh, kept)) / 4 >= 30_000


async def test_what_compaction_keeps(agent, tmp_path, home):
    first = [calls("write", filePath="log.txt", content="one line\n"), says("The line is there.")]
    model = ScriptedModel(*first, calls("plan"), *reading(20), window=SMALL, summary=says("MY NOTES"))
    async with agent(model, page, plan, builtin_tools=["write"]).session() as session:
        await session.run("Add a line.")
        await session.run("Now read, but never on a Sunday.")
    request_1, answer, request_2, note, *_ = model.requests[-1].history
    assert (request_1.text, answer.reply.text) == ("Add a line.", "The line is there.")
    assert request_2.text == "Now read, but never on a Sunday."
    assert all(text in note.text for text in ("MY NOTES", "Paint the shed", str(tmp_path / "log.txt")))
    assert "<page 0>" not in render(model.requests[-1].history)
    assert "<page 0>" in saved_text(home)


async def test_past_their_budget_the_oldest_messages_go_to_a_file(agent):
    messages = [f"Message {n}: " + "mind this. " * 300 for n in range(30)]
    model = ScriptedModel(*[says("Noted.")] * 30, window=SMALL)
    async with agent(model).session() as session:
        for message in messages:
            await session.run(message)
    seen = render(model.requests[-1].history)
    filed = "".join(Path(path).read_text() for path in re.findall(r"^/.*\.txt$", seen, re.MULTILINE))
    assert messages[0] not in seen
    assert all(message in seen or message in filed for message in messages)


@pytest.mark.parametrize(
    "summary",
    [[], fails(), fails(kind="overflow"), says("I'm sorry, I can't help."), calls("page", number=999)],
    ids=["empty", "error", "too long", "refusal", "a call"],
)
async def test_without_a_summary_old_output_becomes_stubs_that_can_be_read(agent, summary):
    model = ScriptedModel(*reading(12), window=SMALL, summary=summary)
    assert (await agent(model, page).run("Go.")).reason == "done"
    assert len(model.results) == 12
    assert Path(re.search(r"/.*\.txt", model.results[0].output)[0]).read_text().startswith("<page 0>")
    assert model.results[-1].output.startswith("<page 11>")


async def test_without_a_summary_even_stubs_give_way_in_the_end(agent):
    model = ScriptedModel(*reading(300, 500), window=Window(8_000, 1_000), summary=fails(kind="fatal"))
    assert (await agent(model, page).run("Go.")).reason == "done"
    assert max(map(tokens, model.requests)) < 8_000


async def test_one_step_that_overflows_keeps_its_first_results(agent):
    model = ScriptedModel([event for script in reading(40)[:-1] for event in script], says("Done."), window=SMALL)
    assert (await agent(model, page).run("Go.")).reason == "done"
    assert model.results[0].output.startswith("<page 0>")
    assert "Read it in" in model.results[-1].output


@pytest.mark.parametrize("stated", [20_000, None])
async def test_a_refusal_teaches_the_real_window(agent, stated):
    script, refused = iter(reading(60)), []

    def reply(request):
        if tokens(request) <= 20_000:
            return next(script)
        refused.append(request)
        return [StreamError(Failure("overflow", "Too long.", limit=stated))]

    model = ScriptedModel(*[reply] * 70)
    assert (await agent(model, page).run("Go.")).reason == "done"
    assert len(refused) == 1


async def test_what_can_never_fit_says_so_and_does_not_poison_the_session(agent):
    model = ScriptedModel(says("That fits."), window=SMALL)
    async with agent(model).session() as session:
        for prompt in ("word " * 100_000, None):
            stopped = await session.run(prompt)
            assert (stopped.reason, "shorter message" in stopped.text, model.requests) == ("too_long", True, [])
        assert (await session.run("Never mind.")).text == "That fits."


async def test_a_provider_that_refuses_every_size_is_not_asked_the_same_twice(agent):
    model = ScriptedModel(*reading(6)[:-1], *[fails("No.", "overflow")] * 20)
    assert (await agent(model, page).run("Go.")).reason == "too_long"
    sizes = [tokens(request) for request in model.requests[6:] if not is_summary(request)]
    assert sizes == sorted(set(sizes), reverse=True)


async def test_signed_reasoning_goes_and_the_unsigned_stays(agent):
    def thought(signed):
        return [pawl.ReasoningDelta(f"signed={signed}"), pawl.ReasoningEnd(signed=signed)]

    model = ScriptedModel(*(thought(True) + thought(False) + script for script in reading(12)), window=SMALL)
    await agent(model, page).run("Go.")
    after = next(request for request in model.requests if any(isinstance(m, Note) for m in request.history[:-1]))
    parts = [part for step in after.history if isinstance(step, Step) for part in step.reply.parts]
    assert {part.text for part in parts if isinstance(part, Reasoning)} == {"signed=False"}


async def test_a_compacted_session_opens_without_its_past_and_can_undo_across_it(agent):
    model = ScriptedModel(says("Hello."), *reading(20), window=SMALL)
    async with agent(model, page).session() as session:
        await session.run("Hi.")
        await session.run("Read.")
    async with agent(model, page).session(session.id) as again:
        assert isinstance(again.journal.recent()[0], Compacted)
        assert (again.transcript.history, again.transcript.facts) == (
            session.transcript.history,
            session.transcript.facts,
        )
        await again.undo()
        assert render(again.transcript.history) == "## User\nHi.\n\n## Assistant\nHello."
        await again.redo()
        assert again.transcript.history == session.transcript.history


async def test_pruning_clears_in_batches_and_spares_the_ten_newest(agent):
    model = ScriptedModel(*reading(80), window=Window(1_000_000))
    config = Config(compaction=CompactionConfig(prune=True), agent=agent(model).project.config.agent)
    await agent(model, page, config=config).run("Go.")
    assert all(result.output.startswith("<page") for request in model.requests for result in results(request)[-10:])
    cleared = {sum("Cleared" in result.output for result in results(request)) for request in model.requests}
    assert 2 < len(cleared) < 10


async def test_compaction_on_request(agent):
    model = ScriptedModel(*reading(5), summary=says("MY NOTES"))
    async with agent(model, page).session() as session:
        await session.run(Prompt("Go."))
        before = session.transcript.tokens
        await session.compact()
        assert session.transcript.tokens < before * 0.6
        assert "MY NOTES" in render(session.transcript.history)


async def test_compaction_on_request_keeps_the_messages_of_a_short_session(agent):
    messages = [f"Message {n}: " + "mind this. " * 20 for n in range(5)]
    async with agent(ScriptedModel(*[says("Noted.")] * 5)).session() as session:
        for message in messages:
            await session.run(message)
        await session.compact()
    assert [message.text for message in session.transcript.history if isinstance(message, Prompt)] == messages


def reachable(text):
    """The text, with that of the files which it names, and of those which they list."""
    for _ in range(2):
        text += "".join(Path(path).read_text() for path in set(re.findall(r"/\S+/output/\S+\.txt", text)))
    return text


async def test_however_many_files_of_old_messages_there_are_the_model_is_led_to_all(agent):
    messages = [f"Message {n}: " + "mind this. " * 300 for n in range(120)]
    model = ScriptedModel(*[says("Noted.")] * 120, window=Window(8_000, 1_000))
    async with agent(model).session() as session:
        for message in messages:
            await session.run(message)
    known = reachable(render(model.requests[-1].history))
    assert all(message in known for message in messages)


async def test_a_long_list_of_changed_files_leaves_room_and_can_be_read_whole(agent):
    paths = [f"/project/src/main/java/com/example/service/CustomerAccountService{n}.java" for n in range(300)]

    @tool
    async def generate(context: Context) -> None:
        context.record(Changed(context.key, tuple(FileChange(path, None, "new") for path in paths)))

    model = ScriptedModel(calls("generate"), *reading(12, 3_000), window=Window(8_000, 1_000))
    assert (await agent(model, page, generate).run("Go.")).reason == "done"
    note = next(message.text for message in model.requests[-1].history if isinstance(message, Note))
    assert (len(note) < 3_000, paths[-1] in note) == (True, True)
    assert all(path in reachable(note) for path in paths)


async def test_where_instructions_take_most_of_the_window_each_result_is_still_seen(agent):
    model = ScriptedModel(*reading(8, 50_000), window=Window(16_000, 2_000))
    await agent(model, page, instructions="Mind this. " * 3_700).run("Go.")
    newest = [results(request)[-1].output for request in model.requests[1:] if not is_summary(request)]
    assert [output[:8] for output in newest] == [f"<page {n}>" for n in range(8)]


async def test_a_window_that_was_only_guessed_ends_with_the_run(agent):
    model = ScriptedModel(fails("Bad request.", "overflow"), *reading(1, 40_000))
    async with agent(model, page).session() as session:
        assert (await session.run("Go.")).reason == "too_long"
        await session.run("Try again.")
    assert len(model.results[0].output) == 40_000


async def test_when_compaction_frees_too_little_resuming_does_not_go_round_again(agent):
    model = ScriptedModel(*reading(6)[:-1], *[fails("No.", "overflow")] * 20)
    async with agent(model, page).session() as session:
        await session.run("Go.")
        asked = len(model.requests)
        assert (await session.run()).reason == "too_long"
    assert len([request for request in model.requests[asked:] if not is_summary(request)]) <= 2
