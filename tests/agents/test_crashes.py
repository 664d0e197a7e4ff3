"""The installed command is killed while its subagents work."""

import json
import time
from contextlib import closing

import pytest

from gauntlet.script import Call, Pause, Text, shell
from pawl import Changed
from pawl.app import sessions


def task(prompt):
    return Call("task", {"description": f"do {prompt}", "prompt": prompt, "subagent_type": "general"})


@pytest.fixture
def play(route):
    """A script for each session. A reply is chosen by the number of results so far, so a restart does not shift it."""

    def play(**scripts):
        def choose(request):
            name = request.texts("user")[0].split()[-1]
            replies = scripts[name][len(request.texts("result")) :]
            return replies[0] if replies else [Text(f"{name} is done")]

        route(choose)

    return play


def kill_when(pawl, condition, *args):
    process = pawl.start("run", *args)
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    process.kill()
    process.communicate()


def exists(pawl, *names):
    return lambda: all((pawl.project / name).exists() for name in names)


def hang(name):
    return [shell(f"echo {name} >> ledger; touch {name}.begun; sleep 600")]


@pytest.mark.parametrize("prompt", [[], ["Carry on"]])
def test_children_are_resumed_at_any_depth_with_no_effect_repeated(pawl, play, prompt):
    pawl.configure(subagent_depth=2)
    play(main=[[task("a"), task("b")]], a=[hang("a")], b=[[task("deep")]], deep=[hang("deep"), [shell("touch end")]])
    kill_when(pawl, exists(pawl, "a.begun", "deep.begun"), "main")
    assert "Going on with the task `do a`" in pawl("run", "-c", *prompt).stderr
    assert sorted((pawl.project / "ledger").read_text().split()) == ["a", "deep"]
    final = pawl.server.turns[-1]
    assert all("outcome is unknown" in result for result in final.texts("result"))
    assert all(f"{name} is done" in final.texts("user")[-1] for name in "ab")
    for _ in range(1 + len(prompt)):
        pawl("undo", "--all")
    assert [path.name for path in pawl.project.iterdir()] == ["package.json"]


def test_undo_covers_finished_and_killed_children_without_running_them(pawl, play):
    writes = {name: [Call("write", {"filePath": name, "content": "x"})] for name in "ab"}
    play(main=[[task("a"), task("b")]], a=[writes["a"]], b=[writes["b"], [Pause(600)]])

    def both_are_recorded():
        """A write's changes are recorded while the next request is in flight."""
        with closing(sessions.open_store()) as store:
            entries = (entry for id in sessions.family(store, store.sessions()[0].id) for entry in store.entries(id))
            return len({change.path for entry in entries if isinstance(entry, Changed) for change in entry.files}) == 2

    kill_when(pawl, lambda: len(pawl.server.turns) == 5 and both_are_recorded(), "main")
    pawl("undo")
    assert ([path.name for path in pawl.project.iterdir()], len(pawl.server.turns)) == (["package.json"], 5)


def test_a_second_kill_and_a_fork_repeat_nothing(pawl, play):
    play(main=[[task("a")]], a=[hang("one"), hang("two")])
    kill_when(pawl, exists(pawl, "one.begun"), "main")
    (session,) = json.loads(pawl("session", "list", "--format", "json").stdout)
    pawl("run", "-c", "--fork")
    assert (pawl.project / "ledger").read_text() == "one\n"
    kill_when(pawl, exists(pawl, "two.begun"), "-s", session["id"])
    pawl("run", "-s", session["id"])
    assert (pawl.project / "ledger").read_text() == "one\ntwo\n"
    assert "a is done" in pawl.server.turns[-1].texts("user")[-1]


def test_a_resumed_child_that_needs_a_person_ends_the_run_with_3(pawl, play):
    pawl.configure(permission={"bash": {"rm *": "ask"}})
    play(main=[[task("a")]], a=[hang("a"), [shell("rm ledger")]])
    kill_when(pawl, exists(pawl, "a.begun"), "main")
    assert "approval" in pawl("run", "-c", code=3).stderr
