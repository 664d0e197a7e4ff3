"""Which tools a program's agent has, and functions as tools."""

import functools
import threading

import pytest

from pawl import CallProgress, ConfigError, Context, Output, tool
from pawl.testing import ScriptedModel, calls, says


@pytest.mark.parametrize(
    ("model", "named", "editors"),
    [
        ("anthropic/claude-sonnet-4-5", None, ["edit", "write"]),
        ("openai/gpt-5", None, ["apply_patch"]),
        ("anthropic/claude-sonnet-4-5", ["apply_patch"], ["apply_patch"]),
        ("openai/gpt-5", ["read", "edit"], ["edit"]),
    ],
)
async def test_the_editing_tools_suit_the_model_unless_they_are_named(agent, model, named, editors):
    await agent(scripted := ScriptedModel(says("Done."), name=model), builtin_tools=named).run("Go.")
    assert [
        spec.name for spec in scripted.requests[0].tools if spec.name in ("edit", "write", "apply_patch")
    ] == editors


@pytest.mark.parametrize("named", [["read", "shell"], "read"])
async def test_an_unknown_built_in_tool_is_refused(agent, named):
    with pytest.raises(ConfigError, match="is a list of: apply_patch, bash"):
        await agent(ScriptedModel(), builtin_tools=named).run("Go.")


async def test_an_async_function_behind_a_plain_decorator_is_awaited(agent):
    async def deploy(service: str) -> str:
        return f"{service} is live."

    logged = functools.wraps(deploy)(lambda **arguments: deploy(**arguments))
    await agent(model := ScriptedModel(calls("deploy", service="api"), says("Done.")), tool(logged)).run("Go.")
    assert model.results[0].output == "api is live."


async def test_progress_from_a_thread_reaches_listeners_on_the_loop(agent):
    @tool
    def build(context: Context) -> None:
        context.progress("Half way.")

    heard = []
    async with agent(ScriptedModel(calls("build"), says("Done.")), build).session() as session:
        session.listen(lambda event: isinstance(event, CallProgress) and heard.append(threading.current_thread()))
        await session.run("Go.")
    assert heard == [threading.current_thread()]


async def test_an_id_that_is_new_each_time_hides_no_loop(agent):
    tickets = []

    @tool
    async def file_ticket() -> Output:
        tickets.append(id := f"T-{len(tickets)}")
        return Output(f"Filed as {id}.", unique=id)

    stopped = await agent(ScriptedModel(*[calls("file_ticket")] * 9), file_ticket).run("Go.")
    assert (stopped.reason, tickets) == ("loop", ["T-0", "T-1"])


def yields():
    yield


def takes_a_thread(thread: threading.Thread):
    pass


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda: None, "refuse the tool name `<lambda>`"), (yields, "not yield"), (takes_a_thread, "has no schema")],
)
def test_a_function_that_cannot_be_a_tool_is_refused_where_it_is_defined(function, message):
    with pytest.raises(TypeError, match=message):
        tool(function)
