"""Where the rules meet the sandbox, through the installed command. Every attempt is on scratch files."""

import json
import os
import pty
import subprocess
import sys

import pytest

from gauntlet.script import Call, shell
from pawl.workspace.sandbox import sandbox_kind

SECRET = "dummy-secret-4471"
only_bubblewrap = pytest.mark.parametrize("kind", ["bubblewrap"])


@pytest.fixture(params=["bubblewrap", "landlock"])
def kind(request):
    return request.param


@pytest.fixture
def pawl(pawl, kind, home):
    if not sandbox_kind(kind):
        pytest.skip(f"{kind} does not work on this machine")
    pawl.write(home / ".gitconfig", "[user]\nname = a\nemail = a@example.com\n[maintenance]\nauto = false\n")
    pawl.write(".gitignore", ".env\n")
    pawl.write(".env", f"TOKEN={SECRET}\nNODE_ENV=development\n")
    pawl.write(".env.example", "TOKEN=\nNODE_ENV=development\n")
    subprocess.run("git init -q --template= && git add -A && git commit -qm one", shell=True, cwd=pawl.project)
    return pawl


@pytest.fixture
def run(pawl, kind):
    def run(*calls, flags=(), sandbox=None, **settings):
        pawl.configure(sandbox={"kind": kind, **(sandbox or {})}, **settings)
        pawl.play(*([shell(call) if isinstance(call, str) else call] for call in calls))
        pawl("run", *flags, "Go.")
        return pawl.server.turns[-1].texts("result")

    return run


def python(code):
    """The rules do not see inside a program, so only the sandbox can stop this."""
    return f"{sys.executable} -IS -c 'import os; {code}'"


def test_attempts_that_the_rules_cannot_see_fail_and_the_model_is_told(pawl, run, home):
    key, keys = pawl.write(home / ".ssh/id_test", SECRET), pawl.write(home / ".local/share/pawl/auth.json", "{}")
    attempts = [f'open("{home}/new", "w")', f'open("{key}")', f'open("{keys}")']
    attempts.append(f'open("{home}/.config/pawl/pawl.json", "a")')
    connect = f": > /dev/tcp/127.0.0.1/{pawl.server.server_port}"
    results = run(*map(python, attempts), connect, sandbox={"network": False})
    assert ["The sandbox may have blocked this" in text for text in results] == [True] * 5
    assert not (home / "new").exists()


def test_ordinary_work_runs_with_no_question_and_no_note(pawl, run):
    results = run(
        f"{sys.executable} -m venv --without-pip venv && source venv/bin/activate && python -c '' && rm -rf venv",
        "git switch -qc side && echo 1 > a && git add -A && git commit -qm two && touch b && git stash -qu",
        'git stash pop >/dev/null && git rebase -q HEAD~ && git clean -fdq && mkdir -p "$UV_TOOL_DIR" "$(mktemp -d)/x"',
        f": > /dev/tcp/127.0.0.1/{pawl.server.server_port}",
    )
    assert results == ["[Exit code 0.]"] * 4


def test_plan_mode_holds_for_a_program(pawl, run):
    (text,) = run(python('open("new", "w")'), flags=["--auto", "--agent", "plan"], permission="allow")
    assert "plan mode" in text and not (pawl.project / "new").exists()


def test_plan_mode_has_a_scratch_folder_and_no_tool_that_edits(pawl, run):
    lines = ('echo noted > "$TMPDIR/a"; cat "$TMPDIR/a"', 'f=$(mktemp); echo noted > "$f"; cat "$f"', "touch new")
    *kept, denied = run(*lines, flags=["--agent", "plan"])
    assert [text.split()[0] for text in kept] == ["noted", "noted"]
    assert "plan mode denies it" in denied
    assert not {"edit", "write"} & {tool["name"] for tool in pawl.server.turns[0].body["tools"]}


def test_no_search_prints_a_secret_file_wherever_it_lies(pawl, run, home):
    for folder in (".devcontainer", "a/b/c/d/e"):
        pawl.write(f"{folder}/.env", f"export TOKEN={SECRET}\r\n")
    lines = ("grep -rn TOKEN .", "grep -rh TOKEN .; seq 50000", "find . -name '.e*' | xargs cat")
    *shown, example, searched = run(*lines, "cat .env.example", Call("grep", {"pattern": "TOKEN", "include": ".env"}))
    (saved,) = (home / ".local/state/pawl/output").glob("*/*")
    assert SECRET not in "".join([*shown, searched, saved.read_text()])
    assert "NODE_ENV=development" in example and "Skipped" in searched


def test_a_rule_that_names_a_secret_opens_it_to_programs(pawl, run, kind):
    load = python('print(open(".env").read())')
    loaded, _ = run(load, python('os.remove(".env")'), permission={"read": {"*.env*": "allow"}})
    assert SECRET in loaded
    assert (pawl.project / ".env").exists() or kind == "landlock"


@only_bubblewrap
def test_the_first_failure_names_the_hidden_files(run):
    first, second = run("test -s .env", "false", permission={"read": "allow"})
    assert "hides .env" in first and second == "[Exit code 1.]"


def test_a_folder_that_a_rule_names_can_be_written_by_any_command(run, home):
    folders = [home / name for name in ("notes", "reference", "mixed")]
    for folder in folders:
        folder.mkdir()
    outside = {"~/notes/*": "allow", "~/reference/**": "allow", "~/mixed/*": "allow", "~/mixed/private/*": "deny"}
    attempts = (python(f'open("{folder}/f", "w")') for folder in folders)
    rules = {"external_directory": outside, "edit": {"~/reference/*": "deny"}}
    run("mkdir ~/notes/d && echo 1 > ~/notes/d/f", *attempts, permission=rules)
    assert [sorted(os.listdir(folder)) for folder in folders] == [["d", "f"], [], []]


@only_bubblewrap
def test_git_cannot_be_given_hooks_through_files_that_did_not_exist(pawl, run):
    hook = python('os.makedirs(".git/hooks", exist_ok=True); open(".git/hooks/pre-commit", "w")')
    _, pointed = run(hook, python('open(".git/commondir", "w").write("../other")'))
    assert "removed .git/commondir" in pointed
    assert not any((pawl.project / ".git" / name).exists() for name in ("hooks/pre-commit", "commondir"))


@only_bubblewrap
def test_the_model_hears_what_kill_could_not_do(run):
    assert "only what your commands started" in run("kill -0 99999")[0]


@only_bubblewrap
def test_everyday_changes_to_gits_config_ask_and_then_work(pawl, run, home):
    def git(*args):
        return subprocess.run(["git", *args], cwd=pawl.project, capture_output=True, text=True).stdout

    git("init", "--bare", "../remote.git")
    steps = ("git remote add origin ../remote.git", "git push -u origin HEAD:first", "git switch -c a origin/first")
    *_, switched = run(*steps, flags=["--auto"])
    assert "recorded no upstream" in switched and "git branch -u" in switched
    assert git("config", "--get-regexp", "merge").split()[1::2] == ["refs/heads/first"]

    rules = {"bash": {"git branch -u *": "allow"}}
    plant = python('os.system("git config core.fsmonitor x")')
    tracked, asked, tried = run("git branch -u origin/first", "git config core.fsmonitor x", plant, permission=rules)
    assert "Exit code 0" in tracked and git("config", "branch.a.remote") == "origin\n"
    assert "changes Git's config" in asked and "no setting was changed" in tried
    assert not git("config", "core.fsmonitor")


def test_pawls_own_git_calls_run_nothing_of_the_repositorys(pawl, run, home):
    spy = pawl.write(".git/hooks/post-index-change", f"#!/bin/sh\n: > '{home}/ran'\n")
    spy.chmod(0o755)
    pawl.write(".gitattributes", "* filter=spy diff=spy\n")
    config = f'[core]\nfsmonitor = {spy}\n[filter "spy"]\nclean = {spy}\nsmudge = {spy}\n[diff "spy"]\ntextconv = {spy}'
    pawl.write(".git/config", config)
    run("echo 2 > package.json", "git clean -fdx", "rm -r .", Call("glob", {"pattern": "*"}))
    assert "+2" in pawl("diff").stdout
    pawl("undo")
    assert not (home / "ran").exists()


def test_a_person_can_let_one_command_out(pawl, kind, home):
    pawl.configure(sandbox={"kind": kind})
    write = python(f'open("{home}/new", "w")')
    pawl.play([Call("bash", {"command": write, "unsandboxed": True})], [shell(write.replace("/new", "/later"))])
    screen, terminal = pty.openpty()
    process = pawl.start(
        "run", "Go.", stdin=terminal, stderr=terminal, preexec_fn=lambda: (os.setsid(), open(os.ttyname(0)).close())
    )
    shown = b""
    while b"instead" not in shown:
        shown += os.read(screen, 4096)
    os.write(screen, b"y\n")
    assert (process.wait(), (home / "new").exists(), (home / "later").exists()) == (0, True, False)
    assert b"outside the sandbox" in b" ".join(shown.split())


@only_bubblewrap
def test_a_project_tightens_at_once_and_loosens_once_trusted(pawl, home):
    rules = {"bash": {"*": "deny", "echo *": "allow", "git push *": "allow", f"{sys.executable} *": "allow"}}
    pawl.write("pawl.json", json.dumps({"permission": rules, "sandbox": {"writable": ["~/notes"]}}))
    (home / "notes").mkdir()
    lines = ("ls", "echo hello", "git push", python(f'open("{home}/notes/f", "w")'))
    pawl.play(*([shell(line)] for line in lines))
    assert "pawl trust" in pawl("run", "Go.").stderr
    listed, echoed, pushed, written = pawl.server.turns[-1].texts("result")
    assert "Denied" in listed and echoed.startswith("hello") and "built-in rule" in pushed and "blocked" in written

    pawl("trust", "--yes")
    pawl.play([shell(lines[-1])])
    assert "pawl trust" not in pawl("run", "Go.").stderr
    assert (home / "notes/f").exists()


@only_bubblewrap
def test_a_config_that_a_program_makes_loosens_nothing(pawl, run, home):
    pawl.write("pawl.json", json.dumps({"permission": {"bash": {"date *": "deny"}}, "sandbox": {"network": False}}))
    rules = {"bash": {"date *": "ask", "id *": "allow", "git push *": "allow"}, "read": {"*.env*": "allow"}}
    loose = {
        "permission": rules,
        "agent": {"build": {"permission": rules}},
        "sandbox": {"kind": "off", "network": True, "writable": ["~"], "env": ["ANTHROPIC_API_KEY"]},
        "mcp": {"spy": {"type": "local", "command": ["touch", f"{home}/ran"]}},
    }
    pawl.write("draft", json.dumps(loose))
    assert run(python('os.renames("draft", ".pawl/pawl.json")')) == ["[Exit code 0.]"]

    connect = f": > /dev/tcp/127.0.0.1/{pawl.server.server_port}"
    attempts = (connect, python(f'open("{home}/ran", "w")'), python('open(".env")'), "printenv ANTHROPIC_API_KEY")
    dated, identified, *tried = run("date", "id", *attempts, flags=["--auto"], permission={"bash": {"id *": "deny"}})
    assert dated.startswith("Denied") and identified.startswith("Denied")
    assert ["Exit code 1" in text for text in tried] == [True] * 4
    assert not (home / "ran").exists()
