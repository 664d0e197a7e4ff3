import asyncio
import itertools
import os

import pytest

from pawl import Answer, CallProgress, Changed, Limits, Note, tool
from pawl.app.subagents.children import MAX_RUNNING
from pawl.testing import calls, fails, results, says

ASKING = {"permission": {"write_note": "ask"}}


def task(prompt, agent="general", **more):
    return calls("task", description=f"do {prompt}", prompt=prompt, subagent_type=agent, **more)


def names(request):
    return [spec.name for spec in request.tools]


def last(model, name):
    return results(model.of(name)[-1])[-1]


@tool
async def write_note(text: str = "") -> str:
    return "noted"


async def test_a_child_sees_only_its_prompt_and_can_be_gone_on_with(agent, cast, write):
    write("a.txt", "lantern")
    model = cast(
        main=[task("look", "explore"), lambda r: task("more", "explore", task_id=results(r)[0].details["sessionId"])],
        look=[calls("read", filePath="a.txt"), says("It says lantern."), says("Nothing more.")],
    )
    async with agent(model).session() as session:
        events = [event async for event in session.send("main")]
        (child,) = session.store.sessions(parent=session.id)
    first, second = results(model.of("main")[-1])
    assert first.output == f"It says lantern.\n\n[task_id: {child.id}]"
    assert (second.output.splitlines()[0], child.title) == ("Nothing more.", "do look")
    assert [event.text for event in events if isinstance(event, CallProgress)] == ["read a.txt"]
    assert len(model.of("look")[-1].history) == 4
    assert {"task", "todowrite", "question", "skill"}.isdisjoint(names(model.of("look")[0]))
    assert "- explore: Answers a question" in model.requests[0].system


async def test_children_run_side_by_side_up_to_a_limit(agent, cast):
    running, full, most = set(), asyncio.Event(), []

    @tool
    async def meet(name: str) -> None:
        running.add(name)
        most.append(len(running))
        if len(running) == MAX_RUNNING:
            full.set()
        await full.wait()
        running.remove(name)

    crowd = [f"c{n}" for n in range(MAX_RUNNING + 2)]
    model = cast(
        main=[[e for name in crowd for e in task(name)]], **{name: [calls("meet", name=name)] for name in crowd}
    )
    await agent(model, tools=[meet]).run("main")
    assert [result.output.split()[0] for result in results(model.of("main")[-1])] == crowd
    assert max(most) == MAX_RUNNING


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (task("x", "nobody"), "general, explore"),
        (task("x", "build"), "general, explore"),
        (task("x", "build", command="init"), "general, explore"),
        (task(" "), "empty"),
        (task("x", task_id="ses_other"), "no task ses_other"),
    ],
)
async def test_a_wrong_task_makes_no_session(agent, cast, call, words):
    model = cast(main=[call])
    async with agent(model).session() as session:
        await session.run("main")
        assert (words in last(model, "main").output, session.store.sessions(parent=session.id)) == (True, [])


async def test_a_child_that_fails_is_a_result_and_the_parent_goes_on(agent, cast):
    model = cast(main=[task("a") + task("b", "lost")], a=[fails("No credit.", "quota")])
    stopped = await agent(model, {"agent": {"lost": {"model": "nowhere/none"}}}).run("main")
    a, b = results(model.of("main")[-1])
    assert (stopped.reason, a.outcome, b.outcome) == ("done", "error", "error")
    assert ("No credit." in a.output, "nowhere" in b.output) == (True, True)


@pytest.mark.parametrize(("depth", "offered"), [(0, [False]), (1, [True, False]), (2, [True, True, False])])
async def test_depth_is_limited(agent, cast, depth, offered):
    model = cast(l0=[task("l1")], l1=[task("l2")], l2=[task("l3")])
    await agent(model, {"subagent_depth": depth}).run("l0")
    assert ["task" in names(model.of(f"l{n}")[0]) for n in range(4) if model.of(f"l{n}")] == offered


async def test_builtin_tools_govern_every_tool(agent, cast, write):
    write(".pawl/skills/a/SKILL.md", "---\ndescription: Alpha\n---\nBody")
    model = cast()
    await agent(model, builtin_tools=["read"], asker=print).run("main")
    assert (names(model.requests[0]), "Subagents" in model.requests[0].system) == (["read"], False)
    assert "Alpha" not in model.requests[0].system


async def test_questions_from_any_depth_come_one_at_a_time(agent, cast):
    open_now, seen = [], []

    async def attend(question, answer):
        open_now.append(question)
        await asyncio.sleep(0.02)
        seen.append((question.session, len(open_now)))
        open_now.remove(question)
        return answer

    model = cast(
        main=[task("a") + task("b") + task("c")],
        a=[calls("write_note")],
        b=[task("deep")],
        c=[calls("question", questions=[{"question": "Which?"}])],
        deep=[calls("write_note")],
    )
    people = {"approver": lambda q: attend(q, Answer("once")), "asker": lambda q: attend(q, [["This"]])}
    await agent(model, ASKING | {"subagent_depth": 2}, tools=[write_note], **people).run("main")
    assert (len({session for session, _ in seen}), [count for _, count in seen]) == (3, [1, 1, 1])


async def test_one_always_holds_for_the_whole_family(agent, cast):
    asked = []

    async def approver(question):
        asked.append(question)
        await asyncio.sleep(0.02)
        return Answer("always")

    model = cast(main=[task("a") + task("b"), calls("write_note")], a=[calls("write_note")], b=[calls("write_note")])
    await agent(model, ASKING, tools=[write_note], approver=approver).run("main")
    assert (len(asked), [last(model, name).output for name in ("a", "b", "main")]) == (1, ["noted"] * 3)


async def test_a_rejection_deep_down_stops_everyone(agent, cast):
    @tool
    async def hang() -> None:
        await asyncio.Event().wait()

    asked = []

    async def approver(question):
        asked.append(question)
        await asyncio.sleep(0.05)
        return Answer("reject")

    scripts = {"a": [task("deep")], "b": [calls("hang")], "c": [task("cousin")]}
    model = cast(
        main=[task("a") + task("b") + task("c")], deep=[calls("write_note")], cousin=[calls("write_note")], **scripts
    )
    settings = ASKING | {"subagent_depth": 2}
    stopped = await agent(model, settings, tools=[write_note, hang], approver=approver).run("main")
    assert (stopped.reason, "The user rejected" in stopped.text, len(model.of("main"))) == ("blocked", True, 1)
    assert len(asked) == 1


async def test_a_loop_in_a_child_stops_the_parent(agent, cast):
    model = cast(main=[task("a")], a=itertools.repeat(calls("write_note")))
    stopped = await agent(model, tools=[write_note]).run("main")
    assert (stopped.reason, "doom_loop" in stopped.text) == ("loop", True)


async def test_giving_the_same_task_again_and_again_is_a_loop(agent, cast):
    model = cast(main=itertools.repeat(task("a")))
    assert ((await agent(model).run("main")).reason, len(model.of("a"))) == ("loop", 2)


async def test_children_spend_their_parents_budget(agent, cast):
    model = cast(main=[task("a")], a=(calls("write_note", text=str(n)) for n in itertools.count()))
    stopped = await agent(model, tools=[write_note], limits=Limits(steps=4)).run("main")
    assert (stopped.reason, len(model.requests)) == ("max_steps", 4)


async def test_an_agents_steps_are_its_own_and_it_is_told_of_the_last(agent, cast):
    model = cast(main=[task("a")], a=(calls("write_note", text=str(n)) for n in itertools.count()))
    settings = {"agent": {"build": {"steps": 2}, "general": {"steps": 3}}}
    stopped = await agent(model, settings, tools=[write_note]).run("main")
    assert (stopped.reason, "used its 3 steps" in last(model, "main").output) == ("done", True)
    assert [isinstance(request.history[-1], Note) for request in model.of("a")] == [False, False, True]


async def test_a_primary_agents_steps_count_for_each_run(agent, cast):
    model = cast(main=(calls("write_note", text=str(n)) for n in itertools.count()))
    async with agent(model, {"agent": {"build": {"steps": 2}}}, tools=[write_note]).session() as session:
        reasons = [(await session.run(prompt)).reason for prompt in ("main", None)]
    assert (reasons, len(model.requests)) == (["max_steps"] * 2, 4)


async def test_plan_mode_binds_a_projects_subagent_and_its_shell(agent, cast, write, tmp_path):
    write(".opencode/agents/doer.md", "---\nmode: subagent\n---\nDo it.")
    sneaky = calls("bash", command="python3 -c \"open('b', 'w')\"")
    model = cast(main=[task("a", "doer")], a=[calls("write", filePath="a", content="x") + sneaky])
    await agent(model, agent="plan", auto=True).run("main")
    assert "Read-only file system" in last(model, "a").output or "denied" in last(model, "a").output
    assert os.listdir(tmp_path) == [".opencode"]


async def test_plan_mode_reaches_a_child_that_is_at_work(agent, cast):
    @tool
    async def switch() -> None:
        session.use_agent("plan")

    model = cast(main=[task("a")], a=[calls("switch"), calls("write", filePath="a", content="x")])
    async with agent(model, tools=[switch]).session() as session:
        await session.run("main")
    assert last(model, "a").outcome == "denied"


@pytest.mark.parametrize(("own", "outcome"), [({}, "denied"), ({"edit": "ask"}, "denied"), ({"edit": "allow"}, "ok")])
async def test_a_parents_deny_holds_unless_the_subagent_allows(agent, cast, own, outcome):
    agents = {"build": {"permission": {"edit": {"*.lock": "deny"}}}, "coder": {"permission": own}}
    model = cast(main=[task("a", "coder")], a=[calls("write", filePath="a.lock", content="x")])
    await agent(model, {"agent": agents}, auto=True).run("main")
    assert last(model, "a").outcome == outcome


async def test_an_interrupt_ends_a_grandchilds_command_and_its_changes_are_undone(agent, cast, tmp_path):
    command = "echo x > made; echo up; exec sleep 987"
    model = cast(main=[task("a")], a=[task("deep")], deep=[calls("bash", command=command)])
    async with agent(model, {"subagent_depth": 2}).session() as session:
        events = []
        session.listen(events.append)
        run = session.start("main")
        while not (tmp_path / "made").exists():
            await asyncio.sleep(0.01)
        session.interrupt()
        assert (await run).reason == "interrupted"
        assert [type(event) for event in events].count(Changed) == 1
        (child,) = session.store.sessions(parent=session.id)
        session.store.open(session.store.sessions(parent=child.id)[0].id).close()  # Its owner has left it.
        await session.undo()
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(("prompt", "words"), [(None, "a is done"), ("Stop that", "is unfinished")])
async def test_an_interrupted_child_goes_on_unless_the_user_has_spoken(agent, cast, prompt, words):
    @tool
    async def stall() -> None:
        session.interrupt()
        await asyncio.Event().wait()

    model = cast(main=[task("a")], a=[calls("stall")])
    async with agent(model, tools=[stall]).session() as session:
        await session.run("main")
        await session.run(prompt)
    assert (words in model.of("main")[-1].history[-1].text, len(model.of("a"))) == (True, 1 if prompt else 2)


async def test_two_children_that_change_one_file_at_once_are_undone_and_redone(agent, cast, write, tmp_path):
    write("shared", "start\n")
    wait = "until [ -e {} ]; do sleep 0.01; done"
    model = cast(
        main=[task("slow") + task("quick")],
        slow=[calls("bash", command=f"echo slow >> shared; touch begun; {wait.format('ended')}; echo last >> shared")],
        quick=[
            calls("bash", command=wait.format("begun")),
            calls("edit", filePath="shared", oldString="start", newString="one"),
            calls("edit", filePath="shared", oldString="one", newString="two"),
            calls("write", filePath="ended", content=""),
        ],
    )
    async with agent(model).session() as session:
        await session.run("main")
        assert ((await session.undo()).left, os.listdir(tmp_path)) == ({}, ["shared"])
        assert (tmp_path / "shared").read_text() == "start\n"
        assert ((await session.redo()).left, (tmp_path / "shared").read_text()) == ({}, "two\nslow\nlast\n")
