"""The processor alone, on a stream that no adapter of ours made."""

import asyncio
import itertools

import pytest

import pawl
from pawl import CallMoved, Continue, Failure, Processor, Stop, tool
from pawl.core.calls import NEXT
from pawl.core.parts import ProviderCall, ProviderResult, Reasoning, Text
from pawl.testing import calls, fails, says

FINISH = [pawl.StepFinish()]


async def stream(*scripts):
    for item in scripts:
        if callable(item):
            await item()
        else:
            for event in item:
                yield event


class Bench:
    """A read and a write that log when they begin and end."""

    def __init__(self):
        self.log, self.events = [], []

        @tool(read_only=True)
        async def look(name: str, seconds: float = 0) -> str:
            return await self.work(name, seconds)

        @tool
        async def change(name: str, context: pawl.Context, seconds: float = 0) -> str:
            context.progress("half way")
            return await self.work(name, seconds)

        self.processor = Processor([look, change])
        self.processor.recorder.listen(self.events.append)

    async def work(self, name, seconds):
        self.log.append(f"+{name}")
        await asyncio.sleep(seconds)
        self.log.append(f"-{name}")
        return name

    def reached(self, line):
        async def wait():
            while line not in self.log:
                await asyncio.sleep(0.001)

        return wait

    async def interrupt(self, events, when):
        task = asyncio.create_task(self.processor.process(events))
        await when()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    @property
    def step(self):
        return self.processor.history[-1]


@pytest.fixture
def bench():
    return Bench()


async def test_an_answer_stops_and_a_call_continues(bench):
    assert await bench.processor.process(stream(calls("look", name="a"), FINISH)) == Continue()
    assert await bench.processor.process(stream(says("Hello."), FINISH)) == Stop("done", "Hello.")


async def test_a_call_goes_through_its_states(bench):
    await bench.processor.process(stream(calls("change", name="a"), calls("nothing"), FINISH))
    states = [(event.key, event.state) for event in bench.events if isinstance(event, CallMoved)]
    assert [state for key, state in states if key == "1.0"] == ["pending", "running", "completed", "settled"]
    assert [state for key, state in states if key == "1.1"] == ["pending", "failed", "settled"]


@pytest.mark.parametrize(("start", "end"), list(itertools.product(NEXT, NEXT)))
def test_only_the_listed_transitions_are_possible(start, end):
    call = CallMoved("1.0", "look", start)
    if end in NEXT[start]:
        assert call.to(end).state == end
    else:
        with pytest.raises(ValueError, match="cannot go"):
            call.to(end)


async def test_reads_run_together_while_the_reply_streams(bench):
    reads = calls("look", name="a", seconds=0.02) + calls("look", name="b", seconds=0.02)
    await bench.processor.process(stream(reads, bench.reached("-b"), FINISH))
    assert bench.log == ["+a", "+b", "-a", "-b"]


async def test_a_write_waits_for_earlier_calls_and_later_calls_wait_for_it(bench):
    script = calls("look", name="a", seconds=0.02) + calls("change", name="b", seconds=0.01)
    await bench.processor.process(stream(script + calls("change", name="c") + calls("look", name="d"), FINISH))
    assert bench.log == ["+a", "-a", "+b", "-b", "+c", "-c", "+d", "-d"]


@pytest.mark.parametrize("ending", [fails(), [], FINISH + fails()], ids=["error", "cut", "error after the finish"])
async def test_a_failed_attempt_starts_no_write_and_leaves_no_trace(bench, ending):
    events = stream(says("I will pay."), calls("change", name="pay"), lambda: asyncio.sleep(0.02), ending)
    assert await bench.processor.process(events) == Continue("retry")
    assert bench.log == []
    assert bench.processor.history == []


async def test_a_stream_that_raises_is_a_failure(bench):
    async def reset():
        raise ConnectionResetError("by peer")

    assert await bench.processor.process(stream(says("Hel"), reset)) == Continue("retry")
    assert bench.processor.recorder.transcript.facts.run.failure == Failure(
        "transient", "ConnectionResetError: by peer"
    )


async def test_a_refused_reply_runs_nothing(bench):
    verdict = await bench.processor.process(stream(calls("change", name="a"), [pawl.StepFinish("refused")]))
    assert (verdict.reason, bench.log) == ("refused", [])
    assert "never started" in bench.step.results[0].output


async def test_a_call_that_the_provider_ran_is_recorded_once_and_not_run(bench):
    call = pawl.ToolCall("srv_1", "change", '{"name": "a"}', by_provider=True)
    verdict = await bench.processor.process(
        stream([call, call, pawl.ToolResult("srv_1", "hit")], says("Found."), FINISH)
    )
    assert verdict == Stop("done", "Found.")
    assert [type(part) for part in bench.step.reply.parts] == [ProviderCall, ProviderResult, Text]
    assert bench.log == []


async def test_empty_and_reused_ids_are_made_unique(bench):
    for number in range(2):
        script = [pawl.ToolCall(id, "look", f'{{"name": "{number}{at}"}}') for at, id in enumerate(["x", "x", ""])]
        await bench.processor.process(stream(script, FINISH))
    ids = [call.id for step in bench.processor.history for call in step.reply.calls]
    assert ids[0] == "x"
    assert len(set(filter(None, ids))) == 6


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [('{"name": ls"}', "whole JSON"), ("[1]", "whole JSON"), ("[" * 9999, "whole JSON"), ('{"nme": "a"}', "nme")],
)
async def test_bad_arguments_run_nothing_and_say_what_to_do(bench, arguments, advice):
    assert await bench.processor.process(stream([pawl.ToolCall("1", "change", arguments)], FINISH)) == Continue()
    assert advice in bench.step.results[0].output
    assert bench.log == []


async def test_an_interrupt_tells_the_truth_about_each_call(bench):
    script = calls("change", name="a") + calls("change", name="b", seconds=60) + calls("change", name="c")
    await bench.interrupt(stream(script, FINISH), bench.reached("+b"))
    done, unknown, never = bench.step.results
    assert (done.outcome, unknown.outcome, never.outcome) == ("ok", "interrupted", "interrupted")
    assert "outcome is unknown" in unknown.output
    assert "half way" in unknown.output
    assert "never started" in never.output
    assert bench.log == ["+a", "-a", "+b"]


async def test_a_call_that_is_nearly_done_gets_to_finish_but_the_next_does_not_start(bench):
    script = calls("change", name="a", seconds=0.01) + calls("change", name="b")
    await bench.interrupt(stream(script, FINISH), bench.reached("+a"))
    assert [result.outcome for result in bench.step.results] == ["ok", "interrupted"]
    assert bench.log == ["+a", "-a"]


async def test_an_interrupt_closes_open_text_and_keeps_it(bench):
    script = [pawl.ReasoningDelta("Hm"), pawl.TextDelta("So far"), *calls("look", name="a"), *calls("change", name="b")]
    await bench.interrupt(stream(script, asyncio.Event().wait), bench.reached("-a"))
    assert bench.step.reply.parts[:2] == (Reasoning("Hm"), Text("So far"))
    assert (bench.step.reply.finish, bench.step.reply.time > 0) == ("interrupted", True)
    assert pawl.TextEnd() in bench.events
    assert pawl.ReasoningEnd() in bench.events
    assert bench.log == ["+a", "-a"]


async def test_a_tool_that_raises_or_hangs_fails_only_its_own_call():
    @tool(read_only=True)
    def broken() -> str:
        raise KeyError("port")

    @tool(timeout=0.01)
    async def stuck() -> None:
        await asyncio.Event().wait()

    @tool(read_only=True)
    def fine() -> dict[str, int]:
        return {"a": 1}

    processor = Processor([broken, stuck, fine])
    await processor.process(stream(calls("broken") + calls("stuck") + calls("Fine"), FINISH))
    first, second, third = (result.output for result in processor.history[-1].results)
    assert "KeyError: 'port'" in first
    assert "outcome is unknown" in second
    assert third == '{"a":1}'


async def test_a_broken_listener_costs_nothing(bench):
    reports = []
    asyncio.get_running_loop().set_exception_handler(lambda loop, report: reports.append(report))
    bench.processor.recorder.listen(lambda event: 1 / 0)
    assert await bench.processor.process(stream(says("Hello."), FINISH)) == Stop("done", "Hello.")
    assert isinstance(reports[0]["exception"], ZeroDivisionError)


async def test_a_tool_that_exits_or_cancels_itself_or_returns_odd_details_stops_nothing():
    @tool
    def leaves() -> None:
        raise SystemExit(2)

    @tool
    async def gives_up() -> None:
        raise asyncio.CancelledError

    @tool
    def odd() -> pawl.Output:
        return pawl.Output("Fine.", {"name": "caf\udce9", "kind": int})

    processor = Processor([leaves, gives_up, odd])
    assert await processor.process(stream(calls("leaves") + calls("gives_up") + calls("odd"), FINISH)) == Continue()
    assert [result.outcome for result in processor.history[-1].results] == ["error", "error", "ok"]
    assert processor.history[-1].results[2].details == {"name": "caf?", "kind": "<class 'int'>"}
