import asyncio
import os
import shlex
import sys
from pathlib import Path

import pytest

from gauntlet.script import Pause, read
from pawl.app.checkup.links import check_language_servers
from pawl.app.features.formatters import toolchain_of
from pawl.app.project import Project
from pawl.core.entries import FileChange
from pawl.links.lsp import server
from pawl.links.lsp.table import NAMES
from pawl.links.lsp.watching import Watchers
from pawl.links.toolchain import Program
from pawl.testing import calls

BIN = Path(sys.executable).parent
ADDED = "This change added errors:"


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine is no fault of a server's."""
    monkeypatch.setattr(server, "FIRST_SECONDS", 40)
    monkeypatch.setattr(server, "SECONDS", 40)


def edit(old, new, path="a.py"):
    return calls("edit", filePath=path, oldString=old, newString=new)


def errors(output):
    return output.partition(f"{ADDED}\n")[2].splitlines()


def ours(bench, *arguments):
    return {"ours": {"command": bench.command("language", *arguments), "extensions": [".x"]}}


@pytest.mark.parametrize("command", [["ty", "server"], ["pylsp"]], ids=["pulls", "pushes"])
async def test_a_real_server_reports_only_what_an_edit_added(bench, command):
    bench.configure(lsp={"pyright": {"command": [str(BIN / command[0]), *command[1:]]}})
    bench.write("é a.py", "x = 1\nprint(old_mistake)\n")
    moved, broken, mended, created = await bench.run(
        edit("x = 1", "y = 2\nx = 1", "é a.py"),
        edit("x = 1", "x = new_mistake", "é a.py"),
        edit("new_mistake", "y", "é a.py"),
        calls("write", filePath="b.py", content="print(nothing)\n"),
    )
    (error,) = errors(broken)
    assert error.startswith("é a.py:2:5: ") and "new_mistake" in error
    assert ADDED not in moved + mended and "nothing" in errors(created)[0]
    assert list(bench.model.results[1].details["diagnostics"]) == [str(bench.folder / "é a.py")]
    assert (bench.notices, bench.processes()) == ([], [])


async def test_a_server_in_the_projects_venv_is_found_and_hears_of_the_shells_changes(bench, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    (bench.folder / ".venv/bin").mkdir(parents=True)
    (bench.folder / ".venv/bin/ty").symlink_to(BIN / "ty")
    bench.configure(lsp=True)
    bench.write("a.py", "import lib\nprint(lib.one)\n")
    bench.write("lib.py", "one = 1\n")
    wrong, _, right = await bench.run(
        edit("lib.one", "lib.two"), calls("bash", command="echo three = 3 >> lib.py"), edit("lib.two", "lib.three")
    )
    assert "two" in errors(wrong)[0] and ADDED not in right


async def test_a_second_error_in_the_same_words_is_the_new_one(bench):
    bench.configure(lsp=ours(bench))
    bench.write("a.x", "one\nBAD old\nlast\n")
    added, reworded = await bench.run(edit("one", "BAD new", "a.x"), edit("BAD old", "BAD older", "a.x"))
    assert errors(added) == ["a.x:1:1: bad"] and ADDED not in reworded


async def test_silence_about_a_clean_file_is_no_fault(bench, monkeypatch):
    monkeypatch.setattr(server, "SECONDS", 1.5)
    bench.configure(lsp=ours(bench, "taciturn"))
    bench.write("a.x", "0\n")
    *clean, broken = await bench.run(edit("0", "1", "a.x"), edit("1", "2", "a.x"), edit("2", "BAD", "a.x"))
    assert ADDED not in "".join(clean) and errors(broken) == ["a.x:1:1: bad"] and not bench.notices


async def test_a_late_answer_lengthens_the_wait_for_a_taciturn_server(bench, monkeypatch):
    monkeypatch.setattr(server, "SILENCE", 0.05)
    path = str(bench.write("a.x", "0\n"))
    program = Program("ours", bench.command("language", "taciturn", "slow"))
    slow = server.LanguageServer(program, sys.executable, bench.folder, toolchain_of(Project(bench.folder)))
    try:
        await slow.reports([path])
        slow._taciturn = True
        bench.write("a.x", "BAD\n")
        while not (await slow.reports([path]))[path].errors:
            await asyncio.sleep(0.02)
    finally:
        await slow.close()
    assert slow._pace >= 0.5


async def test_some_servers_say_nothing_even_of_a_clean_file_that_is_opened(bench, monkeypatch):
    monkeypatch.setattr(server, "SECONDS", 1.5)
    monkeypatch.setattr(server, "SILENCE", 1.5)
    bench.configure(lsp={"lua-ls": {"command": bench.command("language", "silent")}})
    bench.write("b.lua", "0\n")
    _, broken = await bench.run(calls("write", filePath="a.lua", content="BAD"), edit("0", "BAD", "b.lua"))
    assert errors(broken) == ["b.lua:1:1: bad"] and not bench.notices


async def test_a_server_that_is_still_loading_is_asked_again_and_columns_count_characters(bench):
    bench.configure(lsp=ours(bench, "loading"))
    bench.write("a.x", "😀 0\n")
    (broken,) = await bench.run(edit("0", "BAD", "a.x"))
    assert errors(broken) == ["a.x:1:3: bad"]


def test_a_server_hears_only_of_the_files_that_it_watches():
    watchers, paths = Watchers(), ["/p/gleam.toml", "/p/src/a.gleam", "/p/go.mod"]
    changes = [FileChange(path, None, "new") for path in paths]
    assert len(watchers.events(changes)) == 3
    globs = [{"globPattern": "**/gleam.toml"}, {"globPattern": {"baseUri": "file:///p", "pattern": "**/*.{go,mod}"}}]
    watchers.register([{"method": "workspace/didChangeWatchedFiles", "registerOptions": {"watchers": globs}}])
    assert watchers.events(changes) == [{"uri": f"file://{path}", "type": 1} for path in paths[::2]]


async def test_a_server_that_refuses_to_start_is_quoted(bench):
    bench.configure(lsp=ours(bench, "unfit"))
    await bench.run(calls("write", filePath="a.x", content="BAD"))
    assert "refused to start: No compiler found. Edits go on" in bench.notices[0]


@pytest.mark.parametrize(
    ("dependency", "command"),
    [("@typescript/typescript-linux-x64", "tsc --lsp"), ("@types/node", "typescript-language-server")],
)
async def test_typescript_7_is_its_own_server(bench, dependency, command):
    for name in ("tsc", "typescript-language-server"):
        bench.write(f"node_modules/.bin/{name}", f'#!/bin/sh\necho {name} "$@" > ran\n', 0o755)
    bench.write("node_modules/typescript/package.json", f'{{"optionalDependencies": {{"{dependency}": "*"}}}}')
    bench.configure(lsp=True)
    await bench.run(calls("write", filePath="a.ts", content="1"))
    assert bench.text("ran") == f"{command} --stdio\n"


async def test_a_server_that_never_starts_is_waited_for_once(bench, monkeypatch):
    monkeypatch.setattr(server, "FIRST_SECONDS", 0.5)
    bench.configure(lsp=ours(bench, "mute"))
    bench.write("a.x", "0\n")
    await bench.run(*(edit(str(n), str(n + 1), "a.x") for n in range(5)))
    assert bench.text("a.x") == "5\n" and len(bench.logged("start")) <= 1
    assert len(bench.notices) == 1 and "no answer within 0.5 s" in bench.notices[0] and not bench.processes()


async def test_a_server_that_crashes_is_restarted_a_few_times(bench):
    bench.configure(lsp=ours(bench))
    contents = ("CRASH", "BAD", "CRASH", "CRASH", "BAD")
    outputs = await bench.run(*(calls("write", filePath=f"{n}.x", content=text) for n, text in enumerate(contents)))
    assert [ADDED in output for output in outputs] == [False, True, False, False, False]
    assert len(bench.logged("start")) == 3 and "a bug" in bench.notices[0] and not bench.processes()


async def test_sessions_share_a_server(bench):
    bench.configure(lsp=ours(bench))
    async with bench.session(calls("write", filePath="first.x", content="BAD")) as first:
        await first.run("Go.")
        await asyncio.gather(*(bench.run(calls("write", filePath=f"{n}.x", content="BAD")) for n in range(2)))
    assert len(bench.logged("start")) == 1 and not bench.processes()


@pytest.mark.parametrize(("manner", "farewell", "exits"), [("polite", 40, 1), ("stubborn", 0.01, 0)])
async def test_a_server_is_asked_to_leave_before_it_is_ended(bench, monkeypatch, manner, farewell, exits):
    monkeypatch.setattr(server, "FAREWELL", farewell)
    bench.configure(lsp=ours(bench, manner))
    await bench.run(calls("write", filePath="a.x", content="BAD"))
    assert (len(bench.logged("exit")), bench.processes(), bench.notices) == (exits, [], [])


async def test_doctor_starts_only_the_server_that_would_serve(bench):
    bench.write("node_modules/typescript/package.json", '{"optionalDependencies": {"@typescript/typescript-x": "7"}}')
    bench.write("node_modules/.bin/tsc", f"#!/bin/sh\nexec {shlex.join(bench.command('language'))}\n", 0o755)
    bench.write("node_modules/.bin/typescript-language-server", "#!/bin/sh\nexit 1\n", 0o755)
    bench.configure(lsp={name: {"disabled": True} for name in NAMES - {"tsc", "typescript"}})
    assert [finding.subject for finding in await check_language_servers(Project(bench.folder))] == ["lsp tsc"]


async def test_a_missing_server_is_named_and_not_fetched(bench):
    bench.configure(lsp={"gone": {"command": ["no-such-server"], "extensions": [".x"]}})
    assert await bench.run(calls("write", filePath="a.x", content="BAD")) == ["Created a.x (+1 -0)."]
    assert "gone is not installed" in bench.notices[0]


@pytest.mark.parametrize(
    ("settings", "runs"),
    [
        ({}, False),
        ({"lsp": True}, True),
        ({"lsp": True, "sandbox": {"kind": "landlock"}}, True),
        ({"lsp": True, "sandbox": False}, False),
    ],
    ids=["off when absent", "sandboxed", "under Landlock", "no sandbox"],
)
async def test_a_projects_own_program_runs_only_in_the_sandbox(bench, home, settings, runs):
    script = f"#!/bin/sh\nenv > ran\ntouch {home}/outside\n"
    bench.write("node_modules/.bin/typescript-language-server", script, 0o755)
    bench.configure(**settings)
    await bench.run(calls("write", filePath="a.ts", content="1"))
    assert bool(bench.text("ran")) == runs and bench.key not in bench.text("ran") and not (home / "outside").exists()


def test_a_kill_leaves_no_server(bench, pawl):
    bench.configure(lsp=ours(bench, "mute"))
    bench.write("a.x", "text")
    pawl.play([read("a.x")], [Pause(60)])
    process = pawl.start("run", "Go.")
    bench.until(lambda: bench.logged("start"))
    process.kill()
    process.communicate()
    bench.until(lambda: not bench.processes())
