import asyncio
import itertools
from pathlib import Path

import pytest
from click import unstyle

from pawl.app import sessions
from pawl.app.account import Account
from pawl.app.config.editing import store_key
from pawl.core import entries as e
from pawl.core.messages import Prompt, Reply, Result
from pawl.core.parts import Call, Failure, Usage
from pawl.core.permissions import Answer
from pawl.core.stream import StepFinish
from pawl.core.verdict import Verdict
from pawl.core.window import Window
from pawl.faces.report.listing import listing
from pawl.testing import calls, fails, says

READ = calls("read", filePath="package.json")
RUNS = {
    "plain": [READ, says("Done.")],
    "retries": [fails(), fails(), READ, fails("No.", "fatal")],
    "nudges": [[], [*says("Half"), StepFinish("length")], [*says("…"), StepFinish("paused")], says("Done.")],
    "overflow": [READ, calls("bash", command="seq 3000"), READ, fails("Too long.", "overflow"), says("Done.")],
    "full": [*(calls("bash", command=f"seq {n} 2000") for n in range(8)), says("Done.")],
    "loop": [READ] * 9,
}


def bash(step, position=0):
    return Call(f"{step}.{position}", "id", "bash", "{}")


@pytest.mark.parametrize("name", RUNS)
async def test_the_verdicts_read_from_the_journal_are_those_that_the_loop_obeyed(desk, name):
    obeyed = []

    def hear(event):
        if isinstance(event, Reply | e.Failed | e.Compacted):
            obeyed.append(None)
        elif isinstance(event, Verdict) and obeyed and not obeyed[-1]:
            obeyed[-1] = (event.__struct_config__.tag, event.reason)

    async with desk.agent(*RUNS[name], model={"window": Window(16_000, 1_000)}, auto=True).session() as session:
        session.listen(hear)
        await session.run("Go")
    read = [line.verdict for line in Account(desk.store.entries(session.id)).lines if line.verdict]
    assert read == obeyed
    assert name not in ("full", "overflow") or ("compact", name) in read
    report = await desk.report()
    assert all(row.why for row in report.rows if row.verdict)
    assert sum(report.shares.values()) == pytest.approx(report.seconds, abs=0.001)


async def test_time_is_shared_out_once_and_the_users_absence_is_not_counted(desk):
    day = 86_400
    desk.keep(
        Prompt("Go", time=100),
        e.Failed(Failure("transient", "Busy."), started=100, time=101),
        Reply(1, "m", "", (bash(1), bash(1, 1), bash(1, 2)), started=105, time=108),
        Result("1.0", "ok", "", started=107, time=110),
        Result("1.1", "ok", "", started=107, time=112),
        Result("1.2", "ok", "", started=133, asked=(112, 132), time=135),
        e.Settled(1, time=135),
        e.Stopped("interrupted", time=140),
        Prompt("More", time=day),
        Reply(2, "m", "", (bash(2),), started=day, time=day + 1),
        e.Started("2.0", time=day + 1),
        Result("2.0", "interrupted", "Unknown.", started=day + 1, time=9 * day),
        e.Settled(2, time=9 * day),
        e.Stopped("interrupted", "The process ended during this run.", time=9 * day),
        e.Undone(time=10 * day),
    )
    report = await desk.report()
    assert (report.seconds, report.shares) == (41, {"person": 20, "model": 10, "retry": 4, "tools": 6, "other": 1})
    text = "\n".join(listing(report, 120))
    assert all(words in text for words in ("you took 20.0 s", "retry after 4.0 s", "More (undone)", "process ended"))


async def test_the_listing_has_each_step_and_one_step_has_its_diffs(desk, pawl, monkeypatch):
    key = "sk-ant-0123456789abcdef"
    pawl.env = {"ANTHROPIC_API_KEY": key}
    pawl.write("a.py", "x = 1\n")

    async def approve(question):
        return Answer("once")

    usage = StepFinish("done", Usage(1_000, 100, cache_read=9_000, context=10_000))
    agent = desk.agent(
        [*says("First \x1b]0;title\x07"), *calls("edit", filePath="a.py", oldString="1", newString="2"), usage],
        calls("bash", command=f"echo 'x = 3' > a.py; echo {key[:9]}''{key[9:]} > .key; printf '\\0' > bin; exit 3"),
        says("Done."),
        permission={"edit": "ask"},
        approver=approve,
    )
    await agent.run("Change it")
    text = pawl("show").stdout
    first = next(line for line in text.splitlines() if line.startswith("1 ")).split()
    assert first[3:] == ["10.0k", "90%", "100", "8%", "$0.0072", "continue"]
    assert all(words in text for words in ("you took", "+1 -1", "3 files +2 -1; exit code 3", "stop: done", "3 steps"))
    assert "\x1b" not in text
    step = pawl("show", "--step", "2").stdout
    assert all(words in step for words in ("-x = 2\n+x = 3", "+[key hidden]", "A binary file.", "[Exit code 3.]"))
    assert "no step 9" in pawl("show", "--step", "9", code=1).stderr
    assert "Cannot write" in pawl("show", "--html", "no/such/page.html", code=1).stderr
    assert "There is no session" in pawl("show", "ses_none", code=1).stderr


@pytest.mark.parametrize("broken", ["pawl.json", "~/.config/pawl/pawl.json"])
async def test_a_broken_config_stops_no_report_and_stored_keys_stay_hidden(desk, pawl, broken):
    key = "sk-stored-0123456789abcdef"
    await desk.agent(calls("bash", command=f"echo {key[:9]}''{key[9:]} > .key"), says("Done."), auto=True).run("Go")
    store_key("openai", key)
    pawl.write(Path(broken).expanduser(), "{ oops")
    shown = pawl("show", "--step", "1")
    assert "+[key hidden]" in shown.stdout and "pawl.json" in shown.stderr
    assert "1 session, 1 prompt, 2 steps" in pawl("stats").stdout


@pytest.mark.parametrize("width", [50, 60, 70, 80])
async def test_the_steps_fit_a_narrow_terminal(desk, width):
    await desk.agent(says("Words. " * 40) + calls("bash", command=f"exit 3 # {'long ' * 40}"), says("Done.")).run("Go")
    steps = unstyle("\n".join(listing(await desk.report(), width))).split("\n\n")[1]
    assert max(map(len, steps.split("\n"))) <= width and "→ bash exit 3" in steps and "(exit code 3)" in steps


async def test_a_session_at_work_is_read_with_its_subagents(desk):
    task = calls("task", description="Dig", prompt="Dig here", subagent_type="general")
    waits = calls("bash", command="touch begun; until [ -e go ]; do sleep 0.01; done")
    async with desk.agent(task, READ, waits, says("Dug."), says("Done."), auto=True).session() as session:
        run = session.start("Delegate")
        await desk.until((desk.folder / "begun").exists)
        report = await desk.report()
        assert [(row.label, [call.outcome for call in row.calls]) for row in report.rows if row.label] == [
            ("1", ["unfinished"]),
            ("1.1", ["ok"]),
            ("1.2", ["unfinished"]),
        ]
        assert report.ending == "unfinished"
        (desk.folder / "go").touch()
        await run
        fork = sessions.fork(desk.store, session.id)
        fork.close()
        await session.undo()
    for id, undone in ((session.id, True), (fork.id, False)):
        report = await desk.report(id)
        steps = [row for row in report.rows if row.label]
        assert [(row.label, row.undone) for row in steps] == list(
            zip(["1", "1.1", "1.2", "1.3", "2"], itertools.repeat(undone))
        )
        assert report.cost == pytest.approx(sum(row.cost for row in steps))
        assert [file.path for row in steps for call in row.calls for file in call.files].count("begun") == 1


async def test_a_subagent_that_goes_on_after_a_crash_does_not_count_the_days_between(desk):
    parent = desk.keep(
        Prompt("Go", time=10),
        Reply(1, "m", "", (Call("1.0", "id", "task", "{}"),), started=10, time=11),
        e.Started("1.0", time=11),
        e.Stopped("interrupted", "The process ended during this run.", time=9_000),
        Reply(2, "m", "", (), started=9_003, time=9_004),
        e.Stopped("done", time=9_004),
    )
    desk.keep(
        Prompt("Dig", time=11),
        Reply(1, "m", "", (), started=11, time=15),
        e.Stopped("interrupted", "The process ended during this run.", time=9_000),
        Reply(2, "m", "", (), started=9_001, time=9_003),
        e.Stopped("done", time=9_003),
        parent=parent,
    )
    report = await desk.report(parent)
    assert (report.seconds, [row.label for row in report.rows if row.label]) == (8, ["1", "1.1", "1.2", "2"])


def test_a_session_with_no_entries_or_no_folder_is_still_shown(desk):
    report = asyncio.run(desk.report(desk.keep(directory="/no/such/folder")))
    assert "0 steps" in "\n".join(listing(report, 80))


async def test_a_loop_is_marked_also_when_a_person_let_it_go_on(desk):
    async def approve(question):
        return Answer("once")

    for approver in (None, approve):
        await desk.agent(*[READ] * 3, says("Done."), approver=approver).run("Go")
        assert [row.label for row in (await desk.report()).rows if row.mark == "loop"] == ["3"]


async def test_a_command_that_changes_very_many_files_has_diffs_of_the_first(desk):
    await desk.agent(calls("bash", command="for n in $(seq 130); do echo > f$n; done"), says("Done."), auto=True).run(
        "Go"
    )
    assert "100 files +100 -0, and 30 more" in "\n".join(listing(await desk.report(), 120))
